import { describe, expect, test } from 'vitest';
import { outcomes } from './support/project.js';
import { HOUR, MINUTE, SCAN, sharedProjects, snowflakeProject } from './support/snowflake/project.js';
import { soakTest } from './support/soak.js';

const newProject = sharedProjects();

const TWO_TABLES = `create table a (id int primary key, ts timestamp_ntz); create table b (id int primary key);
  insert into a values (1, '2026-01-01'); insert into b values (1)`;
const warehouseOf = async (graph) => (await graph.status()).targets[0].warehouse;

describe('when-running', () => {
  const target = { wake: 'when-running', max_staleness: '6h' };

  test('lets a change wait until max_staleness, and then one wake serves every table', async () => {
    const project = await newProject(TWO_TABLES, { target });
    const { graph, tick } = await project.schedule();
    await graph.sync({ force: true });
    await project.load('insert into a values (2, null)');
    expect(outcomes(await tick(HOUR)).A).toBe('deferred warehouse_asleep');
    await project.load('insert into a values (3, null); insert into b values (2)');
    expect(outcomes(await tick(6 * HOUR - 1))).toEqual({
      A: 'deferred warehouse_asleep',
      B: 'deferred warehouse_asleep',
    });
    expect(outcomes(await tick(1))).toEqual({ A: 'read token_changed', B: 'read token_changed' });
    expect(project.wakes()).toBe(2);
  });

  test("never takes its own idle tail, or another target's, for someone else's work", async () => {
    const project = await newProject(TWO_TABLES, { target });
    await project.configure({ targets: { main: project.main, other: project.main } });
    const { graph, tick } = await project.schedule();
    await graph.sync({ force: true });
    for (const id of [2, 3, 4]) {
      await project.load(`insert into b values (${id})`);
      expect(outcomes(await tick(MINUTE)).B).toBe('deferred warehouse_asleep');
      expect(outcomes(await tick(3 * MINUTE, { target: 'other' })).B).toBe('deferred warehouse_asleep');
    }
    expect([project.standIn.warehouse.state, project.wakes()]).toEqual(['SUSPENDED', 1]);

    await project.standIn.exec('select 1');
    expect(outcomes(await tick(MINUTE)).B).toBe('read token_changed');
    expect(outcomes(await tick(MINUTE, { target: 'other' })).B).toBe('read first_read');
  });

  test("nor another target's read that is still under way", async () => {
    const project = await newProject(TWO_TABLES, { target });
    await project.configure({ targets: { main: project.main, other: project.main } });
    const { graph, tick } = await project.schedule();
    let meanwhile;
    const run = async () => {
      project.standIn.warehouse.use('the scan that is under way');
      meanwhile = await tick(1000, { target: 'other' });
    };
    project.standIn.inject('before', { match: SCAN, run });
    await graph.sync({ force: true, tables: ['b'] });
    expect([meanwhile.warehouse.state_before, outcomes(meanwhile).B]).toEqual(['running', 'deferred warehouse_asleep']);
    expect((await warehouseOf(graph)).wakes).toHaveLength(1);
  });
});

test('a warehouse that suspends between the look and the scan counts as woken', async () => {
  const project = await newProject(TWO_TABLES, { tables: ['b'] });
  const { graph } = await project.schedule();
  await project.standIn.exec('select 1');
  project.standIn.inject('before', { match: SCAN, run: () => project.standIn.advance(11 * MINUTE) });
  expect((await graph.sync()).warehouse).toMatchObject({ state_before: 'running', woke: true });
});

test('past max_credits_per_day, reads wait for the next day in UTC, unless a person asks for them now', async () => {
  const project = await newProject(TWO_TABLES, { target: { max_credits_per_day: 1, credits_per_hour: 4 } });
  const { graph, tick } = await project.schedule();
  const change = async (id, ms) => (await project.load(`insert into b values (${id})`), outcomes(await tick(ms)).B);
  await tick(0);
  expect(await change(2, HOUR)).toBe('read token_changed');
  expect(await change(3, HOUR)).toBe('deferred over_budget');
  expect(await warehouseOf(graph)).toMatchObject({ credits_today: 1.3333, state: 'suspended' });
  expect(outcomes(await graph.sync({ now: true })).B).toBe('read token_changed');
  expect(await change(4, 22 * HOUR - 1)).toBe('deferred over_budget');
  expect(outcomes(await tick(1)).B).toBe('read token_changed');
  expect(project.wakes()).toBe(4);
});

test('with settle, a scheduled sync reads a whole build in one wake, and a person need not wait', async () => {
  const project = await newProject(TWO_TABLES, { sync: { settle: '5m' } });
  const { graph, tick } = await project.schedule();
  expect(outcomes(await graph.sync()).A).toBe('read first_read');
  await project.load('insert into a values (2, null)');
  expect(outcomes(await tick(HOUR)).A).toBe('deferred settling');
  await project.load('insert into b values (2)');
  for (const minutes of [4, 4]) {
    expect(outcomes(await tick(minutes * MINUTE))).toEqual({ A: 'deferred settling', B: 'deferred settling' });
  }
  expect(outcomes(await tick(MINUTE))).toEqual({ A: 'read token_changed', B: 'read token_changed' });
  expect(project.wakes()).toBe(2);
});

test('one wake serves the reconcile and the recheck that are soon due', async () => {
  const tables = ['b', { table: 'a', cursor: 'ts' }, { table: 'c', where: 'id > 0' }];
  const project = await newProject(`${TWO_TABLES}; create table c as select 1 as id`, {
    tables,
    sync: { reconcile_every: '1h', recheck_every: '80m' },
  });
  const { tick } = await project.schedule();
  await tick(0);
  await project.load("insert into a values (2, '2026-01-02'); update a set id = 0, ts = '2025-01-01' where id = 1");
  const early = await tick(15 * MINUTE);
  expect(early.tables).toMatchObject([
    { scan: 'incremental', deleted: 0 },
    { outcome: 'skipped' },
    { outcome: 'skipped' },
  ]);
  expect((await tick(29 * MINUTE)).warehouse.woke).toBe(false);
  await project.load('insert into b values (2)');
  const shared = await tick(MINUTE);
  expect(outcomes(shared)).toEqual({ A: 'read reconcile_owed', B: 'read token_changed', C: 'read recheck_due' });
  expect(shared.tables[0].deleted).toBe(1);
  // Past the times at which they would have been due.
  for (const minutes of [35, 35]) await tick(minutes * MINUTE);
  expect(project.wakes()).toBe(3);
});

test('a table whose scan keeps failing backs off to an hour, and holds up no other', async () => {
  const project = await newProject(TWO_TABLES);
  const { standIn } = project;
  const { graph, tick } = await project.schedule();
  await tick(0);
  standIn.inject('short_chunk', { match: /"A"/, times: Infinity });
  const tries = [];
  // Each try, and the tick before it.
  const minutes = [2, 4, 6, 8, 22, 24, 82, 84, 142, 144];
  for (const [i, minute] of minutes.entries()) {
    if (minute % 20 === 2) await project.load(`insert into a values (${minute}, null)`);
    const [a] = (await tick((minute - (minutes[i - 1] ?? 0)) * MINUTE)).tables;
    expect(a).toMatchObject({ outcome: 'failed', deleted: 0 });
    if (a.reason !== 'failure_unchanged') tries.push(minute);
  }
  expect(tries).toEqual([2, 4, 8, 24, 84, 144]);
  await project.load('insert into b values (2)');
  expect(outcomes(await tick(MINUTE))).toEqual({ A: 'failed failure_unchanged', B: 'read token_changed' });
  standIn.clearFaults();
  expect((await tick(HOUR)).tables[0]).toMatchObject({ outcome: 'read', inserted: 4 });
  expect((await graph.status()).ok).toBe(true);
});

test('a scan that is refused before it runs is no wake, and costs nothing', async () => {
  const project = await newProject(TWO_TABLES, { tables: [{ table: 'a', where: 'no_such_column = 1' }] });
  const { graph, tick } = await project.schedule();
  expect(await tick(0)).toMatchObject({ tables: [{ outcome: 'failed' }], warehouse: { woke: false } });
  expect(await warehouseOf(graph)).toMatchObject({ wakes: [], credits_spent: 0 });
  expect(project.wakes()).toBe(0);
});

soakTest('the ledger keeps each run for a week, and runs that follow closely share a line', async () => {
  const project = await snowflakeProject(TWO_TABLES);
  const { host, graph, tick } = await project.schedule();
  const ledger = () => host.store.ledger.read('shop', 'main', 0);
  for (let i = 0; i < 6; i++) await tick(1000);
  expect(await ledger()).toMatchObject([
    { kind: 'wake', runs: 1 },
    { kind: 'check', runs: 5 },
  ]);
  for (let day = 0; day < 10; day++) await tick(24 * HOUR);
  expect(await ledger()).toHaveLength(7);
  project.standIn.advance(8 * 24 * HOUR);
  expect(await warehouseOf(graph)).toMatchObject({ wakes: [], credits_avoided: 0 });
});

test('a daemon stops while a listing or a look at the warehouse hangs', async () => {
  const stopWhile = async (match) => {
    const { standIn, schedule } = await newProject('create table t (id int primary key)', {
      target: { stall_timeout_seconds: 3600 },
    });
    const { host, tick } = await schedule();
    standIn.inject('stall', { match, times: Infinity });
    const sync = tick(0).catch((error) => error.message);
    await expect.poll(() => standIn.statements.some(({ sql }) => match.test(sql))).toBe(true);
    await host.close();
    return sync;
  };
  const stopped = expect.stringContaining('stopping');
  expect(await Promise.all([/^SHOW TABLES/, /^SHOW WAREHOUSES/].map(stopWhile))).toEqual([stopped, stopped]);
});
