import { beforeEach, expect, test } from 'vitest';
import { sharedMirrors } from '../support/mirror.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const openMirror = sharedMirrors();

const WITH_CURSOR = { tables: [{ table: 't', key: 'id', cursor: 'ts' }] };

test('rows that tie with the watermark are not lost, and not repeated', async () => {
  const mirror = await openMirror(
    "create table t (id int, v text, ts date); insert into t values (1, 'a', '2023-11-05')",
    { ...WITH_CURSOR, sync: { overlap: '0s' } },
  );
  await mirror.sync();
  await mirror.sql("insert into t values (2, 'b', '2023-11-05'); update t set v = 'A' where id = 1");
  expect(await mirror.sync()).toMatchObject({ table: { scan: 'incremental' }, changes: ['insert t 2', 'update t 1'] });
  const { cursor } = mirror.replica;
  expect((await mirror.sync()).changes).toEqual([]);
  expect(mirror.replica.cursor).toBe(cursor);
});

test('a late row comes within the overlap, and a later one at once too, unless a delete hides it from the count', async () => {
  let now = Date.now();
  const mirror = await openMirror(
    "create table t (id int, ts timestamp); insert into t values (1, '2023-11-05 12:00')",
    WITH_CURSOR,
    { now: () => now },
  );
  await mirror.sync();
  await mirror.sql("insert into t values (2, '2023-11-05 11:56'), (3, '2023-11-05 09:00')");
  expect(await mirror.sync()).toMatchObject({ table: { scan: 'reconciling' }, changes: ['insert t 2', 'insert t 3'] });
  await mirror.sql("update t set id = 4 where id = 3; insert into t values (5, '2023-11-05 11:57')");
  expect(await mirror.sync()).toMatchObject({ table: { scan: 'incremental' }, changes: ['insert t 5'] });
  now += 3_600_000;
  expect(await mirror.sync()).toMatchObject({
    table: { reason: 'reconcile_owed' },
    changes: ['delete t 3', 'insert t 4'],
  });
  now += 3_600_000;
  expect((await mirror.sync()).table.outcome).toBe('skipped');
});

test('rows with a NULL cursor are always read, and NULL never becomes the watermark', async () => {
  const mirror = await openMirror(
    "create table t (id int, ts timestamp); insert into t values (1, null), (2, '2023-11-05')",
    WITH_CURSOR,
  );
  await mirror.sync();
  await mirror.sql('insert into t values (3, null); update t set ts = null');
  expect((await mirror.sync()).changes).toEqual(['insert t 3', 'update t 2']);
  await mirror.sql("insert into t values (4, '2023-11-06')");
  expect(await mirror.sync()).toMatchObject({ table: { scan: 'incremental' }, changes: ['insert t 4'] });
});

test('a cursor in the future does not hide the rows that come after it', async () => {
  const mirror = await openMirror(
    "create table t (id int, ts timestamptz); insert into t values (1, now()), (2, '3025-01-01'), (3, 'infinity')",
    WITH_CURSOR,
  );
  expect((await mirror.sync()).changes).toHaveLength(3);
  await mirror.sql('insert into t values (4, now())');
  expect(await mirror.sync()).toMatchObject({ table: { scan: 'incremental' }, changes: ['insert t 4'] });
});

test('a filter makes the token weak, so the table is checked again after recheck_every', async () => {
  let now = Date.now();
  const mirror = await openMirror(
    'create table t as select 1 id',
    { tables: [{ table: 't', where: 'id > 0' }] },
    { now: () => now },
  );
  await mirror.sync();
  expect((await mirror.sync()).table.outcome).toBe('skipped');
  now += 86_400_000;
  expect((await mirror.sync()).table.reason).toBe('recheck_due');
});
