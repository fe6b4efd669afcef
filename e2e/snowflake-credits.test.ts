import { describe, expect, test, vi } from 'vitest';
import { billLines } from '../src/cli/commands/credits.js';
import { STORES } from './support/mirror.js';
import { outcomes } from './support/project.js';
import { serveHere } from './support/server.js';
import { DAY, HOUR, MINUTE, SCAN, sharedProjects, snowflakeProject } from './support/snowflake/project.js';
import { quickOrSoak } from './support/soak.js';

const newProject = sharedProjects();

const SHOP = `create table runs (id int primary key, ts timestamp_ntz); create table mart (id int primary key);
  insert into runs values (1, '2026-01-01'), (2, '2026-01-02'); insert into mart values (1)`;
const RUNS = { table: 'runs', cursor: 'ts' };
const append = (id) => `insert into runs values (${id}, sysdate())`;
const iso = (time) => new Date(time).toISOString();
const mainOf = async (location) => (await location.status()).targets[0];

test('a budget binds a plain sync after each build, which says so, and status stays ok', async () => {
  const project = await newProject(SHOP, { target: { max_credits_per_day: 0.3 } });
  const location = await project.open();
  let report;
  for (let build = 2; build < 5; build++) {
    await project.load(`insert into mart values (${build})`);
    project.standIn.advance(HOUR);
    report = await location.sync();
  }
  expect([project.wakes(), outcomes(report).MART, report.warnings]).toEqual([
    2,
    'deferred over_budget',
    [expect.stringContaining('sync --now')],
  ]);
  expect(await mainOf(location)).toMatchObject({
    ok: true,
    problems: [{ subject: 'budget' }],
    tables: [{ state: 'waiting', next_try_at: '2026-01-06T00:00:00.000Z' }, { state: 'current' }],
  });
  project.standIn.advance(DAY);
  expect((await mainOf(location)).problems).toEqual([]);
});

describe('a table with a cursor', () => {
  async function appendedTwice(options) {
    const project = await newProject(SHOP, { tables: [RUNS, 'mart'], ...options });
    const { graph, tick } = await project.schedule();
    await tick(0);
    for (const id of [3, 4]) {
      await project.load(append(id));
      expect((await tick(12 * MINUTE)).tables[1]).toMatchObject({ scan: 'incremental', inserted: 1 });
    }
    return { ...project, graph, tick };
  }

  test('owes a reconcile after appends, which starts no wake for recheck_every and is not late meanwhile', async () => {
    const { graph, tick, wakes, standIn } = await appendedTwice({ target: { max_staleness: '1h' } });
    const due = iso(standIn.now() + DAY);
    for (const ms of [MINUTE, HOUR, 22 * HOUR]) expect(outcomes(await tick(ms)).RUNS).toBe('deferred reconcile_owed');
    expect(outcomes(await tick(0, { now: true })).RUNS).toBe('deferred reconcile_owed');
    expect(await mainOf(graph)).toMatchObject({ ok: true, tables: [{}, { state: 'waiting', next_try_at: due }] });
    expect(wakes()).toBe(3);
    expect(outcomes(await tick(HOUR)).RUNS).toBe('read reconcile_owed');
    expect([outcomes(await tick(5 * DAY)).RUNS, wakes()]).toEqual(['skipped token_unchanged', 4]);
  });

  test("makes that reconcile with another table's wake, someone else's work or --reconcile", async () => {
    const { graph, tick, load, standIn } = await appendedTwice();
    const ways = [
      [() => load('insert into mart values (2)'), {}, ['MART'], ['RUNS']],
      [() => standIn.exec('select 1'), {}, undefined],
      [() => undefined, { reconcile: true }, ['RUNS'], []],
    ];
    for (const [i, [happen, request, tables, joined]] of ways.entries()) {
      if (i > 0) await load(append(4 + i)).then(() => tick(12 * MINUTE));
      const known = (await graph.credits()).resumes.length;
      standIn.advance(HOUR);
      await happen();
      expect(outcomes(await tick(MINUTE, request)).RUNS).toBe('read reconcile_owed');
      const resumes = (await graph.credits()).resumes.slice(known);
      expect(resumes.map((resume) => [resume.tables, resume.joined])).toEqual([[tables, joined]]);
    }
  });

  test('finds a delete, one beside an append, and a row stamped before the overlap, each in the same wake', async () => {
    const { load, tick, wakes } = await appendedTwice();
    for (const [sql, counts] of [
      ['delete from runs where id = 1', { deleted: 1 }],
      [`delete from runs where id = 2; ${append(5)}`, { deleted: 1, inserted: 1 }],
      ["insert into runs values (9, '2020-01-01')", { inserted: 1 }],
    ]) {
      await load(sql);
      expect((await tick(MINUTE)).tables[1]).toMatchObject({ scan: 'reconciling', ...counts });
    }
    expect([outcomes(await tick(2 * DAY)).RUNS, wakes()]).toEqual(['skipped token_unchanged', 3]);
  });
});

test("a table's every limits the reads that it starts, and it joins those of others", async () => {
  const tables = ['runs', { table: 'mart', every: '1h' }];
  const project = await newProject(SHOP, { tables, target: { max_staleness: '10m' } });
  const { graph, tick } = await project.schedule();
  await tick(0);
  const seen = [];
  for (let i = 2; i <= 7; i++) {
    await project.load(`insert into mart values (${i})`);
    seen.push((await tick(15 * MINUTE)).tables[0].reason);
  }
  expect(seen).toEqual(['too_soon', 'too_soon', 'too_soon', 'token_changed', 'too_soon', 'too_soon']);
  expect(await mainOf(graph)).toMatchObject({
    ok: true,
    tables: [{ state: 'waiting', next_try_at: '2026-01-05T02:00:00.000Z' }, {}],
  });
  await project.load(append(3));
  expect(outcomes(await tick(MINUTE))).toEqual({ MART: 'read token_changed', RUNS: 'read token_changed' });
  expect((await graph.credits()).resumes.map(({ tables }) => tables)).toEqual([['MART', 'RUNS'], ['MART'], ['RUNS']]);
  await project.load('insert into mart values (8)');
  expect(outcomes(await tick(MINUTE, { now: true })).MART).toBe('read token_changed');
});

test('from cron, --scheduled settles, and pauses after a sync that used the warehouse and then failed', async () => {
  const project = await newProject(SHOP, { sync: { settle: '5m' } });
  expect(outcomes(await project.cron(0)).MART).toBe('deferred settling');
  const { host, graph } = await project.schedule();
  const cron = (ms, more) => (project.standIn.advance(ms), graph.sync({ scheduled: true, ...more }));
  vi.spyOn(host.store, 'publish').mockRejectedValue(new Error('the store is full'));
  const tries = [];
  const start = project.standIn.now();
  const minutes = quickOrSoak([5, 19, 20, 49, 50], [5, 19, 20, 49, 50, 109, 110]);
  for (const minute of minutes) {
    const before = project.reads().length;
    await expect(cron(start + minute * MINUTE - project.standIn.now())).rejects.toThrow('the store is full');
    if (project.reads().length > before) tries.push(minute);
  }
  expect(tries).toEqual(minutes.filter((_, i) => i % 2 === 0));
  host.store.publish.mockRestore();
  expect((await cron(0, { now: true })).ok).toBe(true);
});

test.each(quickOrSoak(['embedded'], Object.keys(STORES)))(
  'on the %s store, the bill keeps days, tables and resumes for 400 days',
  async (store) => {
    const project = await snowflakeProject(SHOP, await STORES[store]());
    const { graph, tick } = await project.schedule();
    await tick(0);
    await project.load(append(3));
    await tick(3 * MINUTE);
    await project.load('create or replace table mart (id int primary key); insert into mart values (1)');
    await tick(3 * HOUR - 3 * MINUTE);
    project.standIn.advance(DAY);
    await project.standIn.exec('select 1');
    await tick(2 * HOUR);
    const january = {
      spent: expect.closeTo(23 / 60, 5),
      days: [
        { day: '2026-01-05', wakes: 2 },
        { day: '2026-01-06', spent: 0, wakes: 0, avoided: expect.closeTo(1 / 6, 5) },
      ],
      tables: [
        { type: 'MART', wakes: 2, credits: 0.25 },
        { type: 'RUNS', wakes: 1, credits: expect.closeTo(8 / 60, 5) },
      ],
      resumes: [
        { at: '2026-01-05T00:00:00.000Z', by: 'tiptoe', tables: ['MART', 'RUNS'], changes: 3 },
        { at: '2026-01-05T03:00:00.000Z', by: 'tiptoe', tables: ['MART'], changes: 0 },
        { at: '2026-01-06T03:00:00.000Z', by: 'other' },
      ],
      advice: { setting: 'AUTO_SUSPEND', saves: 0.3 },
    };
    const statements = project.standIn.statements.length;
    expect(await graph.credits()).toMatchObject(january);
    expect((await graph.credits({ since: '2026-01-05T04:00+02:00', until: '2026-01-06' })).resumes).toHaveLength(1);
    expect((await graph.credits({ since: '3h' })).resumes).toEqual([january.resumes[2]]);
    // No sync ran within an hour of this period.
    const night = { since: '2026-01-06T02:00Z', until: '2026-01-06T03:00:01Z', branch: 'main' };
    expect(billLines(await graph.credits(night)).at(-1)).toMatch(/^2026-01-06 03:00 +someone else/);
    for (const query of [{ since: '2026-02-30' }, { until: '2026-01-05T00:00:00' }, { since: '1d', until: '2d' }])
      await expect(graph.credits(query)).rejects.toMatchObject({ code: 'bad_request' });
    await expect(graph.credits({ branch: 'mian' })).rejects.toMatchObject({ code: 'not_found' });
    expect(project.standIn.statements).toHaveLength(statements);

    await tick(398 * DAY);
    expect(await graph.credits({ until: '2026-02-01' })).toMatchObject(january);
    expect(await graph.credits()).toMatchObject({ spent: 0, resumes: [], advice: null });
    await tick(8 * DAY);
    expect(await graph.credits({ until: '2026-02-01' })).toMatchObject({ days: [], resumes: [] });
  },
);

test('the bill reads as one, and names the table that keeps the warehouse up', async () => {
  const project = await newProject(SHOP);
  const { graph, tick } = await project.schedule();
  await tick(0);
  project.standIn.advance(2 * DAY);
  for (let id = 3; id < 9; id++) await project.load(append(id)).then(() => tick(8 * MINUTE));
  expect(billLines(await graph.credits()).join('\n')).toMatchInlineSnapshot(`
    "From 2026-01-01 00:00 to 2026-01-07 00:48 UTC, tiptoe spent about 1.000 credits in 2 wakes.

    DAY         WAKES  CREDITS
    2026-01-05      1    0.167  ██████
    2026-01-06      0    0.000
    2026-01-07      1    0.833  ██████████████████████████████

    TABLE  WAKES  CREDITS
    RUNS       2    0.917
    MART       1    0.083

    RESUMED           BY      FOR         FOUND
    2026-01-05 00:00  tiptoe  MART, RUNS  3 changes
    2026-01-07 00:08  tiptoe  RUNS        1 change

    To save about 0.667 credits: RUNS is read many times an hour. Give its entry under \`tables\` \`every: 1h\`."
  `);
});

test('each wake is logged and counted, also one that finds nothing, and a daemon serves the bill', async () => {
  const project = await snowflakeProject(SHOP, { live: true, sync: { every: 'off' } });
  const daemon = await serveHere(project);
  await project.json('sync');
  await project.load('alter warehouse sync_wh suspend; update mart set id = id');
  expect(await project.json('sync', '--scheduled')).toMatchObject({ commit: null, warehouse: { woke: true } });
  const bill = await project.json('credits', '--since', '1h');
  expect(bill.resumes).toMatchObject([{ changes: 3 }, { tables: ['MART'], changes: 0 }]);
  expect(await daemon.metric('credits_total')).toBeCloseTo(bill.spent, 4);
  expect(daemon.logs.filter(({ message }) => message === 'woke the warehouse')).toMatchObject(
    Array(2).fill({ level: 'info' }),
  );
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'credits', arguments: { since: '1h' } } };
  const { result } = (await daemon.post('/mcp', call, { headers: { accept: 'application/json, text/event-stream' } }))
    .body;
  expect(JSON.parse(result.content[0].text).resumes).toEqual(bill.resumes);
});

describe('asleep since', () => {
  test.each([
    ['the warehouse says when it suspended', true, Infinity],
    ['only syncs saw it run', false, 5],
    ['one sync found it asleep', false, 185],
  ])("is after someone else's three hours, where %s", async (_, showsUpdates, syncEveryMinutes) => {
    const project = await newProject(SHOP);
    const { standIn } = project;
    const { graph, tick } = await project.schedule();
    standIn.warehouse.showsUpdates = showsUpdates;
    await tick(0);
    standIn.advance(HOUR);
    for (let minute = 5; minute <= 200; minute += 5) {
      if (minute <= 180) standIn.warehouse.use("someone else's query");
      standIn.advance(5 * MINUTE);
      if (minute % syncEveryMinutes === 0 && minute > quickOrSoak(175, 0) && minute < quickOrSoak(200, Infinity))
        await tick(0);
    }
    standIn.advance(DAY);
    expect((await mainOf(graph)).warehouse).toMatchObject({ state: 'suspended', since: '2026-01-05T04:05:00.000Z' });
  });

  test('does not follow the clock, after a suspend by hand or after work that no sync saw', async () => {
    const project = await newProject(SHOP);
    const { standIn } = project;
    const { graph, tick } = await project.schedule();
    const sinceAfter = async (ms) => (standIn.advance(ms), (await mainOf(graph)).warehouse.since);
    standIn.warehouse.showsUpdates = false;
    await tick(0);
    standIn.warehouse.suspend();
    expect([await sinceAfter(MINUTE), await sinceAfter(MINUTE)]).toEqual([null, null]);
    await tick(0);
    expect(await sinceAfter(HOUR)).toBe('2026-01-05T00:02:00.000Z');
    await standIn.exec('select 1');
    expect(await sinceAfter(HOUR)).toBe(null);
  });
});

test('a Gen2 warehouse is priced as one, so its budget holds', async () => {
  const project = await newProject(`${SHOP}; alter warehouse sync_wh set generation = '2'`, {
    target: { max_credits_per_day: 0.2 },
  });
  const { graph, tick } = await project.schedule();
  await tick(0);
  await project.load(append(3));
  expect(outcomes(await tick(HOUR)).RUNS).toBe('deferred over_budget');
  expect((await graph.credits()).spent).toBeCloseTo(project.standIn.warehouse.credits, 5);
});

test("a read within a wake's first minute is not charged twice under a short AUTO_SUSPEND", async () => {
  const project = await newProject(`${SHOP}; alter warehouse sync_wh set auto_suspend = 30`);
  const { graph, tick } = await project.schedule();
  for (let id = 3; id < 7; id++) await project.load(append(id)).then(() => tick(20_000));
  project.standIn.advance(HOUR);
  expect((await graph.credits()).spent).toBeCloseTo(project.standIn.warehouse.credits, 5);
});

test('an adaptive warehouse gets no estimate and no free reads, and a budget or wake policy for it is refused', async () => {
  const project = await newProject(`${SHOP}; create adaptive warehouse auto`, { target: { warehouse: 'auto' } });
  const { main } = project;
  await project.configure({
    targets: { main, thrifty: { ...main, max_credits_per_day: 1 }, patient: { ...main, wake: 'when-running' } },
  });
  const { graph, tick } = await project.schedule();
  expect(await tick(0)).toMatchObject({ ok: true, warehouse: { state_before: 'unknown', woke: false } });
  const reads = project.reads().length;
  await tick(8 * DAY);
  expect((await mainOf(graph)).warehouse).toMatchObject({ state: 'unknown', size: 'Adaptive', credits_spent: null });
  expect(await graph.credits()).toMatchObject({ spent: null, avoided: null, resumes: [] });
  for (const [target, setting] of Object.entries({ thrifty: 'max_credits_per_day', patient: 'when-running' })) {
    await expect(tick(0, { target })).rejects.toMatchObject({
      code: 'bad_config',
      message: expect.stringContaining(setting),
    });
    expect((await graph.doctor(target)).checks.find(({ name }) => name === 'credits').result).toBe('failed');
  }
  expect(project.reads()).toHaveLength(reads);
});

test('a small view that only a pattern selects is not called too large', async () => {
  const project = await newProject(`${SHOP}; create view v as select * from runs`, { live: true });
  const { stdout, stderr } = await project.run('sync');
  expect(stdout + stderr).toMatch(/not read unless it is named[^]*views: true/);
  expect(stdout + stderr).not.toMatch(/large/);
  expect(project.reads().filter((sql) => SCAN.test(sql))).toHaveLength(2);
});

test("status tells tiptoe's own idle time from someone else's work, and a spent budget before any read waits", async () => {
  const project = await newProject(SHOP, { target: { max_credits_per_day: 0.1 } });
  const { standIn } = project;
  const { graph, tick } = await project.schedule();
  const warehouse = async () => (await mainOf(graph)).warehouse;
  await tick(0);
  expect(await warehouse()).toMatchObject({ state: 'running', runs_anyway: false, budget_spent: true });
  standIn.advance(DAY);
  await standIn.exec('select 1');
  expect(await warehouse()).toMatchObject({ state: 'running', runs_anyway: true, budget_spent: false });
});
