import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { STORES } from '../support/mirror.js';
import { query } from '../support/postgres.js';
import { createProject, outcomes } from '../support/project.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { DAY, HOUR, MINUTE, coded, iso, openWorld, sharedWorlds } from './support.js';

const newWorld = sharedWorlds();

describe.each(quickOrSoak(['embedded'], Object.keys(STORES)))('on the %s store', (store) => {
  test('a target that was never synced is listed, and it or an old check is a problem for main alone', async () => {
    const world = await openWorld({ store });
    const both = async (options) => [(await world.status(options)).brief, (await world.status(options, 'pr')).brief];
    expect((await world.graph.status()).targets.map(({ branch, ok }) => [branch, ok])).toEqual([
      ['main', false],
      ['pr', true],
    ]);
    for (const target of ['main', 'pr']) await world.sync({ target });
    world.now += HOUR;
    expect(await both()).toEqual([[], []]);
    expect(await both({ max_age: '15m' })).toEqual([['staleness main'], ['staleness pr']]);
    // Later than the ledger remembers.
    world.now += 500 * DAY;
    await world.sync({ tables: ['u'] });
    expect([await both(), (await world.status()).last_check_at]).toEqual([[['staleness main'], []], iso(0)]);
    await expect(world.status({ max_age: '15' })).rejects.toMatchObject({ code: 'bad_request' });
  });

  test('a run whose clock was a day ahead hides no later failure, and is forgotten at the next check', async () => {
    const world = await openWorld({ store });
    await world.tick(DAY);
    world.error = new Error('The source has vanished.');
    for (const ms of [-DAY, MINUTE]) await expect(world.tick(ms)).rejects.toThrow();
    expect(await world.status()).toMatchObject({
      ok: false,
      error: world.error.message,
      problems: [{ subject: 'sync', since: iso(0), message: expect.stringContaining('vanished') }],
    });
    world.error = undefined;
    await world.tick(MINUTE);
    expect(await world.status()).toMatchObject({
      ok: true,
      table: { last_check_at: iso(2 * MINUTE), current_at: iso(2 * MINUTE) },
    });
  });
});

test('what a source says is wrong with it is a problem until it stops saying so', async () => {
  const world = await newWorld();
  world.problems = [{ name: 'replica', message: 'Replay is paused.' }];
  await world.sync();
  await world.tick(HOUR);
  expect(await world.status()).toMatchObject({
    ok: false,
    problems: [{ subject: 'sync', name: 'replica', since: iso(0) }],
  });
  expect((await world.graph.doctor()).ok).toBe(false);
  world.problems = [];
  expect((await world.tick(0), await world.status()).ok).toBe(true);
});

test('a wake counts all its tables, however few it names', async () => {
  const world = await newWorld({ warehouse: true });
  for (let i = 0; i < 10; i++) world.tables[`t${i}`] = { rows: [] };
  const state = { id: 'w', name: 'W', size: 'XS', creditsPerHour: 1, autoSuspendSeconds: 60, resumedAt: null };
  world.onWarehouse = async () => ({ ...state, state: world.scans.length > 0 ? 'running' : 'suspended' });
  await world.sync();
  const [{ table_count, causes }] = (await world.status()).warehouse.wakes;
  expect([table_count, causes.length]).toEqual([12, 10]);
});

test('a store that is removed while open takes no commit, is not ok, and can be made again', async () => {
  const world = await openWorld({ store: 'embedded' });
  await world.sync();
  const folder = join(world.project.dir, '.tiptoe');
  world.tables.t.rows = [[2]];
  world.tables.u.rows = [[2]];
  world.onScan = (name) => name === 'u' && rm(join(folder, 'store.duckdb'));
  await expect(world.sync()).rejects.toThrow(/was removed or replaced/);
  await rm(folder, { recursive: true });
  world.onScan = undefined;
  for (const write of [() => world.sync(), () => world.graph.createBranch({ name: 'b' })])
    await expect(write()).rejects.toMatchObject({ code: 'unavailable' });
  expect([(await world.status()).brief, existsSync(folder)]).toEqual([['sync store'], false]);
  await world.configure({});
  expect(outcomes(await world.sync()).t).toBe('read first_read');
});

test('on a shared store a rival waits for the lease, so a long read is done once', async () => {
  const world = await newWorld();
  await world.sync();
  const rival = await world.openGraph();
  world.tables.t.rows = [[2]];
  world.scans.length = 0;
  let rivalsRun;
  world.onScan = async (name) => {
    if (name !== 't') return;
    world.tables.u.rows = [[2]];
    await new Promise((resolve) => {
      rivalsRun = rival.sync({ tables: ['u'] }, { onProgress: ({ step }) => step === 'waiting' && resolve() });
    });
    expect((await rival.status('main')).targets[0].running_since).not.toBeNull();
  };
  expect([outcomes(await world.sync()).t, outcomes(await rivalsRun).u]).toEqual([
    'read token_changed',
    'read token_changed',
  ]);
  expect(world.scans).toEqual(['t', 'u']);
});

test.each(['SIGKILL', 'SIGSTOP'])("a holder's lease ends after %s", async (signal) => {
  warmSources();
  const { store } = await STORES.Postgres();
  const project = await createProject({ store }, 'create table t as select 1 id');
  const location = await project.open();
  const script = `import('./dist/src/store/postgres/index.js').then(async ({ openPostgresStore }) => {
    const store = await openPostgresStore(process.argv[1], { notify: false });
    await store.lease('["sync","shop","main"]', {});
    console.log('held');
  })`;
  const holder = project.start([script, store], { bin: '-e', cwd: '.' });
  await holder.printed(/held/);
  const onProgress = async ({ step }) => {
    if (step !== 'waiting') return;
    holder.child.kill(signal);
    if (signal === 'SIGKILL') return;
    const [{ seconds }] = await query(
      store,
      'select extract(epoch from max(expires_at) - now())::int as seconds from tiptoe.leases',
    );
    expect(seconds).toBeLessThanOrEqual(8);
    await query(store, "update tiptoe.leases set expires_at = expires_at - interval '8 s' where ticket = 1");
  };
  expect((await location.sync({}, { onProgress })).ok).toBe(true);
});

test('verify, doctor and a dry run start over when the source asks for it, as a sync does', async () => {
  const world = await newWorld();
  await world.sync();
  for (const job of [() => world.graph.verify(), () => world.graph.doctor(), () => world.sync({ dry_run: true })]) {
    const errors = [coded('stale_run'), coded('stale_run')];
    Object.defineProperty(world.tables.t, 'tokenError', { get: () => errors.pop(), configurable: true });
    expect([(await job()).ok, errors]).toEqual([true, []]);
  }
});
