import { beforeEach, expect, test } from 'vitest';
import { sharedMirrors } from '../support/mirror.js';
import { outcomes } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const openMirror = sharedMirrors();

/** What the last commit says of the schema, as `change column`, with `!` for a boundary. */
async function lastSchemaChanges({ location }) {
  const { schema_changes } = (await location.commits()).commits.at(-1);
  return schema_changes.map(
    ({ change, column, boundary }) => [change, column].filter(Boolean).join(' ') + (boundary ? '!' : ''),
  );
}

test('each change of shape forces a full read, and losing the cursor column fails the table with no deletes', async () => {
  const mirror = await openMirror(
    "create table t (id int, v int, ts timestamp); insert into t values (1, 5, '2023-01-01'), (2, 6, '2023-09-01')",
    { tables: [{ table: 't', key: 'id', cursor: 'ts' }] },
  );
  await mirror.sync();
  await mirror.sql('alter table t add column c int default 9');
  expect((await mirror.sync()).table).toMatchObject({ reason: 'shape_changed', scan: 'reconciling', updated: 2 });
  expect([mirror.rows()[1].c, await lastSchemaChanges(mirror)]).toEqual([9, ['column_added c']]);
  await mirror.sql('alter table t alter column v type text; alter table t drop column c');
  await mirror.sync();
  expect([mirror.rows()[1].v, await lastSchemaChanges(mirror)]).toEqual([
    '5',
    ['column_retyped v!', 'column_dropped c!'],
  ]);
  await mirror.sql('alter table t drop column ts');
  expect(await mirror.sync()).toMatchObject({
    commit: null,
    table: { outcome: 'failed', error: expect.stringContaining('t has no column ts') },
  });
});

test('a new key, and any column change in a keyless table, is a boundary', async () => {
  const mirror = await openMirror('create table t as select 1 a');
  await mirror.sync();
  await mirror.sql('alter table t add column b int default 2');
  await mirror.sync();
  expect(await lastSchemaChanges(mirror)).toEqual(['column_added b!']);
  await mirror.configure({ tables: [{ table: 't', key: 'b' }] });
  await mirror.sync();
  expect([Object.keys(mirror.rows()), await lastSchemaChanges(mirror)]).toEqual([['2'], ['key_changed!']]);
});

test('an empty table is a type too, and a real truncate deletes', async () => {
  const mirror = await openMirror('create table t (id int primary key)');
  await mirror.sync();
  expect(await lastSchemaChanges(mirror)).toEqual(['type_added']);
  await mirror.sql('insert into t from range(100)');
  await mirror.sync();
  await mirror.sql('truncate t');
  expect((await mirror.sync()).table.deleted).toBe(100);
});

test('a table that vanishes or leaves the config is missing and keeps its rows, until it is pruned by name', async () => {
  const create = 'create table t (id int primary key); insert into t values (1);';
  const mirror = await openMirror(`${create} create table u as from t`);
  await mirror.sync();
  await mirror.sql('drop table t');
  expect(await mirror.sync()).toMatchObject({ ok: false, commit: null, table: { outcome: 'missing' } });
  await mirror.sql(create);
  expect((await mirror.sync()).table.outcome).toBe('skipped');

  await mirror.sql('drop table t');
  await mirror.configure({ tables: ['T'] });
  const report = await mirror.sync();
  expect([report.ok, report.commit, outcomes(report)]).toEqual([false, null, { t: 'missing', u: 'missing' }]);
  await expect(mirror.sync({ prune: true })).rejects.toThrow(/--table/);
  expect((await mirror.sync({ prune: true, tables: ['t'], dry_run: true })).changes).toEqual([]);
  expect(await mirror.sync({ prune: true, tables: ['t'] })).toMatchObject({
    ok: true,
    table: { deleted: 1 },
    changes: ['delete t 1'],
  });
  expect(await lastSchemaChanges(mirror)).toEqual(['type_removed!']);
  expect((await mirror.location.snapshot()).types).toMatchObject([{ name: 'u', count: 1 }]);
});

test('pruning leaves a table that is there alone', async () => {
  const mirror = await openMirror('create table t as select 1 id');
  await mirror.sync();
  expect(await mirror.sync({ prune: true, tables: ['t'] })).toMatchObject({
    commit: null,
    table: { outcome: 'skipped' },
  });
});
