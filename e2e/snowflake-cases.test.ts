import { expect, test } from 'vitest';
import { skipPauses } from './support/clock.js';
import { outcomes } from './support/project.js';
import { Replica, brief } from './support/replica.js';
import { HOUR, MINUTE, SCAN, TOKENS, sharedProjects } from './support/snowflake/project.js';

const newProject = sharedProjects();

const ONE_ROW = 'create table t (id int primary key); insert into t values (1)';
const TWO_TABLES = `${ONE_ROW}; create table u (id int primary key); insert into u values (1)`;

/** A project after its first sync, with a reader that has caught up. */
async function synced(sql, config) {
  const project = await newProject(sql, config);
  const location = await project.open();
  const replica = new Replica();
  const first = await location.sync();
  await replica.catchUp(location);
  const syncAfter = (ms) => (project.standIn.advance(ms), location.sync());
  return {
    ...project,
    location,
    replica,
    first,
    syncAfter,
    changes: async () => (await replica.catchUp(location)).map(brief),
  };
}

test('NULL, the word NULL and the empty string stay apart', async () => {
  const { replica } = await synced(`create table t (id int primary key, n number(6,1), v text);
    insert into t values (1, null, null), (2, 0, 'NULL'), (3, 1.5, '')`);
  expect(replica.toJSON().T).toEqual({
    1: { ID: '1', N: null, V: null },
    2: { ID: '2', N: '0.0', V: 'NULL' },
    3: { ID: '3', N: '1.5', V: '' },
  });
});

test('names in lower case in the config find their upper-case table, key and cursor', async () => {
  const world = await synced("create table t (id int, ts timestamp_ntz); insert into t values (1, '2026-01-01')", {
    tables: [{ table: 't', key: ['id'], cursor: 'ts' }],
  });
  await world.load("insert into t values (2, '2026-01-02')");
  expect((await world.syncAfter(MINUTE)).tables).toMatchObject([{ type: 'T', scan: 'incremental' }]);
  expect(await world.changes()).toEqual(['insert T 2']);
});

test('a session that has expired needs no restart', async () => {
  const world = await synced(ONE_ROW);
  const lastScan = () => world.standIn.statements.findLast(({ sql }) => SCAN.test(sql));
  const { parameters } = lastScan();
  for (const [how, id] of Object.entries({ token: 2, master: 3, gone: 4 })) {
    world.standIn.expireSessions(how);
    await world.load(`insert into t values (${id})`);
    await world.syncAfter(MINUTE);
    expect([await world.changes(), lastScan().parameters], how).toEqual([[`insert T ${id}`], parameters]);
  }
});

test('a comment costs no read, and a new column one, though neither moves the commit time', async () => {
  const world = await synced(ONE_ROW);
  await world.load("alter table t set comment = 'of note'");
  expect(await world.syncAfter(HOUR)).toMatchObject({ commit: null, warehouse: { woke: false } });
  await world.load('alter table t add column c text');
  expect(outcomes(await world.syncAfter(HOUR))).toEqual({ T: 'read shape_changed' });
  expect([await world.changes(), world.wakes()]).toEqual([['update T 1'], 2]);
});

test('a lasting fault of the download or the service fails the table clearly and deletes nothing', async () => {
  const faults = {
    BROKEN_CHUNK: /damaged/,
    SHORT_CHUNK: /sent 599 of 600 rows/,
    UNAVAILABLE: /status\.snowflake\.com/,
  };
  const tables = Object.keys(faults);
  // That is two chunks, of which the first arrives whole.
  const fill = (table) => `create table ${table} (id int primary key);
    insert into ${table} select seq4() from table(generator(rowcount => 600))`;
  const world = await synced(tables.map(fill).join(';'));
  skipPauses();
  for (const table of tables) {
    await world.load(`update ${table} set id = -1 where id = 0`);
    world.standIn.inject(table.toLowerCase(), { match: new RegExp(`^WITH[^]*"${table}"`), times: Infinity });
  }
  expect(await world.syncAfter(MINUTE)).toMatchObject({
    ok: false,
    commit: null,
    tables: tables.map((type) => ({ type, error: expect.stringMatching(faults[type]) })),
  });
  world.standIn.clearFaults();
  world.standIn.inject('unavailable', { match: SCAN });
  await world.syncAfter(MINUTE);
  expect((await world.changes()).sort()).toEqual(
    tables.flatMap((table) => [`delete ${table} 0`, `insert ${table} -1`]).sort(),
  );
});

test('a table whose token keeps erroring is read each time, and the others are still skipped', async () => {
  const world = await synced(TWO_TABLES);
  const refusal = { code: '002140', sqlState: '42601', message: 'Not supported for this table.' };
  world.standIn.inject('error', { match: /COMMIT_TIME\([^)]*"U"/, times: Infinity, ...refusal });
  for (const id of [2, 3]) {
    await world.load(`insert into u values (${id})`);
    expect(outcomes(await world.syncAfter(HOUR))).toEqual({ T: 'skipped token_unchanged', U: 'read token_error' });
    expect(await world.changes()).toEqual([`insert U ${id}`]);
  }
  const { ok, checks } = await world.location.doctor();
  expect([ok, checks.find(({ result }) => result === 'failed').detail]).toEqual([
    false,
    expect.stringMatching(/U: .*Not supported/),
  ]);
});

test('when a whole batch of tokens fails, every table is read', async () => {
  const world = await synced(TWO_TABLES);
  world.standIn.inject('error', { match: TOKENS, code: '000603', sqlState: 'XX000', message: 'Internal error.' });
  await world.load('delete from u');
  expect(outcomes(await world.syncAfter(HOUR))).toEqual({ T: 'read token_error', U: 'read token_error' });
  expect(await world.changes()).toEqual(['delete U 1']);
  await world.syncAfter(MINUTE);
  expect((await world.syncAfter(HOUR)).warehouse.woke).toBe(false);
  expect(world.wakes()).toBe(2);
});

test('a table that is dropped between the listing and its token wakes nothing', async () => {
  const world = await synced(TWO_TABLES);
  world.standIn.inject('before', { match: TOKENS, run: () => world.load('drop table u') });
  expect(outcomes(await world.syncAfter(HOUR))).toEqual({ T: 'skipped token_unchanged', U: 'missing' });
  expect([await world.changes(), world.wakes()]).toEqual([[], 1]);
});

test.each([
  ['is not read by default', {}, 'deferred too_large'],
  ['is read when named', { tables: ['*', 'v'] }, 'read first_read'],
  ['is read with views: true', { views: true }, 'read first_read'],
  ["is read with the target's views: true", { target: { views: true } }, 'read first_read'],
])('a view %s', async (_, config, outcome) => {
  const world = await synced(`${ONE_ROW}; create view v as select * from t`, config);
  expect(outcomes(world.first)).toEqual({ T: 'read first_read', V: outcome });
  expect(world.reads()).toHaveLength(outcome.startsWith('read') ? 2 : 1);
  expect(await world.syncAfter(HOUR)).toMatchObject({ ok: true, warehouse: { woke: false } });
});

test('a named table that is missing fails the sync, status and doctor, and wakes nothing', async () => {
  const world = await synced(ONE_ROW, { tables: ['t', 'lost'] });
  const report = await world.syncAfter(HOUR);
  expect(outcomes(report)).toEqual({ T: 'skipped token_unchanged', lost: 'missing' });
  const { location } = world;
  expect([report.ok, (await location.status()).ok, (await location.doctor()).ok]).toEqual([false, false, false]);
  expect(world.wakes()).toBe(1);
});

test('verify wakes the warehouse, and the ledger says so', async () => {
  const { location, standIn } = await synced(ONE_ROW);
  standIn.advance(HOUR);
  expect((await location.verify()).ok).toBe(true);
  expect((await location.status()).targets[0].warehouse.wakes[0].causes).toEqual([{ type: 'T', reason: 'verify' }]);
});

test('doctor prices a wake, and warns of a policy under which changes can wait for ever', async () => {
  const project = await newProject(ONE_ROW, { target: { wake: 'when-running' }, sync: { settle: '15m' } });
  const { ok, checks } = await (await project.open()).doctor();
  expect([ok, project.wakes()]).toEqual([true, 0]);
  expect(checks.map(({ detail }) => detail).join('\n')).toMatch(
    /about 0\.167 credits.*\n.*no max_staleness.*\n.*settle below/,
  );
});
