import { expect, test } from 'vitest';
import { execBlocking, seeded } from '../../e2e/support/postgres-source.js';

const TABLE = 'create table t (id int, secret int); insert into t values (1, 0), (2, 0);';
const RELOAD = 'truncate t; insert into t values (3, 0)';
const SWAP = 'insert into spare values (3, 0); alter table t rename to old; alter table spare rename to t';
const WAITING = "wait_event_type = 'Lock'";

test.for([
  ['a table', 't', RELOAD],
  ['a view', 'w', RELOAD],
  ['a view that reads through a function', 'hidden', RELOAD],
  ['a materialized view', 'm', `${RELOAD}; refresh materialized view m`],
  ['a table with column grants', 't', RELOAD, 'columns'],
  ['a swapped table with column grants', 't', SWAP, 'columns'],
  ['a recreated table', 't', 'drop table t cascade; create table t as select 3 as id'],
])('a reload that races the scan of %s never reads as empty', async ([, name, reload, grants]) => {
  const { database, probe, begin, sessions } = await seeded(`${TABLE}
    create table spare (like t); create view w as table t; create materialized view m as table t;
    create function ids() returns setof int stable language plpgsql as 'begin return query select id from t; end';
    create view hidden as select ids() as id`);
  const { reader } = database;
  if (grants)
    await database.exec(`revoke select on t, spare from ${reader}; grant select (id) on t, spare to ${reader}`);
  const selection = await probe.select(name, { columns: ['id'] });
  const writer = await begin(reload);
  const scanning = probe.scan(selection).catch((error) => error);
  await expect.poll(() => sessions(WAITING), { interval: 10 }).toHaveLength(1);
  await writer.query('commit');
  expect(await scanning).toMatchObject({ code: 'stale_run' });
  expect(await probe.scan(selection)).toMatchObject({ ids: ['3'], token: (await probe.tokens(selection))[0] });
});

test('checksums, token and rows come from one snapshot', async () => {
  const { database, probe } = await seeded(TABLE);
  const selection = await probe.select('t');
  const before = await probe.scan(selection, { bucketCount: 4 });
  // `choose` is synchronous, so only another process can commit between the two passes.
  const choose = () => (execBlocking(database.url, 'update t set secret = 1'), null);
  expect(await probe.scan(selection, { bucketCount: 4, choose })).toEqual(before);
  expect((await probe.scan(selection)).token).not.toEqual(before.token);
});

test('a table read by parallel workers arrives whole, and agrees with its checksums', async () => {
  const { database, probe } = await seeded(`
    create table t with (parallel_workers = 2) as select g as id, md5(g::text) as v from generate_series(1, 20000) g`);
  await database.exec(`alter role ${database.reader} set parallel_setup_cost = 0`);
  const selection = await probe.select('t');
  const { ids, token } = await probe.scan(selection, { bucketCount: 256 });
  expect(new Set(ids).size).toBe(20000);
  expect([token]).toEqual(await probe.tokens(selection));
});

test('rows that differ from read to read get no token, and checksums that match nothing', async () => {
  const { probe } = await seeded('create view w as select 1 as id, random()');
  const { rows, token, checksums } = await probe.scan(await probe.select('w'), { bucketCount: 2 });
  expect({ rows, token }).toEqual({ rows: 1, token: null });
  expect(checksums).toMatchObject([{ rows: 1, checksum: expect.not.stringMatching(/^-?\d+$/) }]);
});

test('a table that stays locked is busy', async () => {
  const { probe, begin } = await seeded(TABLE);
  await begin('lock t');
  await expect(probe.read('t')).rejects.toMatchObject({ code: 'source_busy' });
});

test.for(['select on t', 'usage on schema public'])('without %s a table is listed, and not_found', async (grant) => {
  const { database, probe } = await seeded(TABLE);
  const selection = await probe.select('t');
  await database.exec(`revoke ${grant} from ${database.reader}, public`);
  const error = { code: 'not_found', message: expect.stringContaining('SELECT on "public"."t"') };
  await expect(probe.select('t')).rejects.toMatchObject(error);
  await expect(probe.scan(selection)).rejects.toMatchObject(error);
  await expect(probe.source.countRows(selection, 9)).rejects.toMatchObject(error);
});

test('row security is an error until the role may bypass it', async () => {
  const { database, probe } = await seeded(`${TABLE} alter table t enable row level security`);
  const selection = await probe.select('t');
  const error = { code: 'source_failed', message: expect.stringContaining('BYPASSRLS') };
  await expect(probe.scan(selection)).rejects.toMatchObject(error);
  expect(await probe.tokens(selection)).toMatchObject([error]);
  await database.exec(`alter role ${database.reader} bypassrls`);
  expect((await probe.scan(selection)).rows).toBe(2);
});

test('an unpopulated materialized view is an error', async () => {
  const { probe } = await seeded('create materialized view m as select 1 as id with no data');
  await expect(probe.read('m')).rejects.toThrow('REFRESH MATERIALIZED VIEW');
});

test.for(['alter secret type int8', 'drop secret'])('after "%s" an older description is refused', async (change) => {
  const { database, probe } = await seeded(TABLE);
  const selection = await probe.select('t');
  await database.exec(`alter table t ${change}`);
  await expect(probe.scan(selection)).rejects.toMatchObject({ code: 'source_busy' });
  expect((await probe.read('t')).rows).toBe(2);
});

test('a view that fails midway fails the scan', async () => {
  const { probe } = await seeded('create view w as select 9 / (50000 - g) as id from generate_series(1, 60000) g');
  await expect(probe.read('w')).rejects.toThrow('division by zero');
});

test('a wrong where or cursor is bad config, and a where can neither write nor add a statement', async () => {
  const { database, probe } = await seeded(`${TABLE}
    create view w as select 1 as id, true as flag;
    create function wipe() returns bool security definer language sql as 'delete from t returning true'`);
  for (const where of [
    'nope = 1',
    'id in (table nope)',
    "id = 'x'",
    'true)) t; commit; select from (select where (true',
  ]) {
    await expect(probe.read('t', { where })).rejects.toMatchObject({ code: 'bad_config' });
  }
  await expect(probe.read('w', { cursor: 'flag' })).rejects.toMatchObject({ code: 'bad_config' });
  await expect(probe.read('t', { where: 'wipe()' })).rejects.toThrow('read-only');
  expect(await database.query('table t')).toHaveLength(2);
});

test.for([
  ['timestamptz', ['2024-05-01 09:00+02', '2024-05-01 09:56+02', '2024-05-01 10:00+02', 'infinity']],
  ['date', ['2024-04-29', '2024-04-30', '2024-05-01', '2924-01-01']],
  ['numeric', ['1', '2.5', '2.5', 'NaN']],
  ['text', ['a', "b'\\", "b'\\", null]],
])('a %s cursor resumes at the highest value that later rows can pass', async ([type, values]) => {
  const { database, probe } = await seeded(`create table t (id int, c ${type})`);
  await database.query(`insert into t select n, c from unnest($1::${type}[]) with ordinality u(c, n)`, [values]);
  const selection = await probe.select('t', { cursor: 'c' });
  const { watermark } = await probe.scan(selection, { bucketCount: 8 });
  expect((await probe.scan(selection, { since: { watermark, overlapMs: 300_000 } })).ids).toEqual(['2', '3', '4']);
});
