import { beforeEach, expect, test } from 'vitest';
import { openMirror, sharedMirrors } from '../support/mirror.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const openShared = sharedMirrors();

test('a composite id is a JSON array of texts', async () => {
  const mirror = await openShared(
    "create table t (a int, b text, primary key (b, a)); insert into t values (4, '56'), (45, '6')",
  );
  expect((await mirror.sync()).changes).toEqual(['insert t ["56","4"]', 'insert t ["6","45"]']);
});

test('a NULL in the key fails the table by name, and without a key every row is kept', async () => {
  const mirror = await openMirror(
    "create table t (a int, b text); insert into t values (7, null), (7, ''), (7, 'null'), (null, 'x')",
    { tables: [{ table: 't', key: ['a', 'b'] }] },
  );
  expect(await mirror.sync()).toMatchObject({
    ok: false,
    commit: null,
    table: { outcome: 'failed', error: expect.stringContaining('The key (a, b) of t is NULL') },
  });
  expect((await mirror.sync()).table.reason).toBe('failure_unchanged');
  await mirror.project.configure({ tables: ['t'] });
  expect((await mirror.sync()).changes).toHaveLength(4);
  expect((await mirror.sync({ force: true })).changes).toEqual([]);
});

test('a repeated key fails its table alone, keeps the last good state, and is not read again until it changes', async () => {
  const mirror = await openShared(
    "create table t (id int, v text); insert into t values (1, 'a'), (2, 'b'); create table u as select 1 id",
    { tables: [{ table: '*', key: 'id' }] },
  );
  await mirror.sync();
  await mirror.sql("insert into t values (2, 'twin'); delete from t where id = 1; insert into u values (2)");
  const error = expect.stringContaining('The key (id) of t is repeated: "2"');
  expect(await mirror.sync()).toMatchObject({
    ok: false,
    table: { outcome: 'failed', rows_read: 2, error },
    changes: ['insert u 2'],
  });
  expect((await mirror.sync()).table).toMatchObject({
    outcome: 'failed',
    reason: 'failure_unchanged',
    rows_read: 0,
    error,
  });
  expect((await mirror.location.status()).ok).toBe(false);
  await mirror.sql("delete from t where v = 'twin'");
  expect(await mirror.sync()).toMatchObject({ ok: true, changes: ['delete t 1'] });
  expect((await mirror.location.status()).ok).toBe(true);
});

test('a keyless table keeps repeated rows, and an edit is a delete and an insert', async () => {
  const mirror = await openShared("create table t (v text); insert into t values ('z'), ('z'), ('z'), (null), ('')");
  expect((await mirror.sync()).table.inserted).toBe(5);
  await mirror.sql("delete from t where v = 'z'; insert into t values ('z'), ('z')");
  expect((await mirror.sync()).table).toMatchObject({ inserted: 0, updated: 0, deleted: 1 });
  await mirror.sql("update t set v = 'y' where v = ''");
  expect((await mirror.sync()).table).toMatchObject({ inserted: 1, updated: 0, deleted: 1 });
});
