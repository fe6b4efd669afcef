import { beforeEach, expect, test } from 'vitest';
import { ageFiles } from '../support/clock.js';
import { sharedMirrors } from '../support/mirror.js';
import { outcomes } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const openMirror = sharedMirrors();

const SQL = `create schema staging; create schema other;
  create table "Orders" as select 1 id, 'paid' status, 'c' card, 't' _loaded union all select 2, 'draft', 'c', 't';
  create view totals as select count(*) n from "Orders";
  create table a_scratch as select 1 id; create table "Orders__dbt_tmp" as select 1 id;
  create table staging.raw as select 1 id, 't' _loaded; create table staging.b_scratch as select 1 id;
  create table other.x as select 1 id`;

const types = ({ tables }) => tables.map(({ type }) => type);

test("by default, the tables and views of the target's schema, without dbt's scratch tables", async () => {
  expect(types(await (await openMirror(SQL)).sync())).toEqual(['Orders', 'a_scratch', 'totals']);
});

test('every entry selects, later settings add to earlier ones, and names match in other letter case', async () => {
  const mirror = await openMirror(SQL, {
    exclude: ['*_SCRATCH', 'totals'],
    tables: [
      'staging.*',
      { table: '*', exclude: ['_loaded', 'absent*'], cursor: 'absent' },
      { table: 'orders', key: 'ID', exclude: ['Card'], where: "status <> 'draft' -- not yet real" },
      { table: 'main.orders', where: 'id < 9' },
    ],
  });
  expect(types(await mirror.sync())).toEqual(['Orders', 'staging.raw']);
  expect(mirror.rows('Orders')).toEqual({ 1: { id: 1, status: 'paid' } });
  await mirror.sql(`update "Orders" set card = 'other'`);
  expect(outcomes(await mirror.sync()).Orders).toBe('skipped token_unchanged');
  await mirror.sql(`update "Orders" set status = 'draft'`);
  expect((await mirror.sync()).changes).toEqual(['delete Orders 1']);
});

test('columns keeps only those, and a table that an entry names is not lost to a pattern under exclude', async () => {
  const mirror = await openMirror(SQL, {
    exclude: ['*_scratch'],
    tables: ['a_scratch', { table: 'Orders', key: 'id', columns: ['status', 'id'] }],
  });
  expect(types(await mirror.sync())).toEqual(['Orders', 'a_scratch']);
  expect(mirror.rows('Orders')[2]).toEqual({ id: 2, status: 'draft' });
});

test.each([
  [{ columns: ['crad'] }, /Orders has no column crad. The nearest is card/],
  [{ key: 'id', exclude: ['id'] }, /id of Orders is left out, but it is needed for the key/],
  [{ cursor: 'id' }, /has a cursor but no key/],
  [{ key: 'id', cursor: '_loaded', columns: ['id'] }, /needed for the cursor/],
  [{ columns: [] }, /No column of Orders is left/],
  [{ where: 'nonsense = 1' }, /nonsense/],
])('a setting that does not fit fails that table alone: %j', async (settings, error) => {
  const mirror = await openMirror(SQL, { tables: ['totals', { table: 'Orders', ...settings }] });
  expect((await mirror.sync()).tables).toMatchObject([
    { outcome: 'failed', error: expect.stringMatching(error) },
    { outcome: 'read' },
  ]);
});

test('a table or view above max_rows is read only when named, and goes on syncing once it is mirrored', async () => {
  const mirror = await openMirror(
    'create table big as from range(11); create view wide as from big; create table t as from range(10)',
    { max_rows: 10 },
  );
  const report = await mirror.sync();
  expect([report.ok, outcomes(report)]).toEqual([
    true,
    { big: 'deferred too_large', t: 'read first_read', wide: 'deferred too_large' },
  ]);
  expect((await mirror.sync({ tables: ['big'] })).table.inserted).toBe(11);
  await mirror.sql('insert into t values (99)');
  expect(await mirror.sync()).toMatchObject({ changes: [expect.anything()], tables: [{}, { outcome: 'read' }, {}] });
  await mirror.configure({ tables: ['*', 't', 'wide'] });
  expect((await mirror.sync()).changes).toHaveLength(11);
});

test('a dry run gives decisions and sizes, and changes nothing', async () => {
  const mirror = await openMirror(SQL, { tables: ['Orders'] });
  const expected = {
    commit: null,
    changes: [],
    table: { outcome: 'read', reason: 'first_read', rows_read: 0, estimated_rows: 2 },
  };
  expect(await mirror.sync({ dry_run: true })).toMatchObject(expected);
  expect((await mirror.location.status()).targets).toMatchObject([{ tables: [], timeline: [] }]);
});

test('a view over a file is read when the file changes, its columns too, though the database stands still', async () => {
  const mirror = await openMirror('select 1');
  const file = `${mirror.project.dir}/rows.csv`;
  const write = (select) => mirror.sql(`copy (${select}) to '${file}'`, 'elsewhere.duckdb');
  await write('select 1 id');
  await mirror.sql(`create view t as from '${file}'`);
  ageFiles();
  await mirror.sync();
  expect((await mirror.sync()).table.outcome).toBe('skipped');
  await write('select 2 id');
  expect((await mirror.sync()).table).toMatchObject({ inserted: 1, deleted: 1 });
  await write('select 2 id, 3 more');
  expect((await mirror.sync()).table.reason).toBe('shape_changed');
});
