import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, test, vi } from 'vitest';
import { Snapshot } from '../../adapters/duckdb/connection.js';
import { ageFiles, skipAhead } from '../support/clock.js';
import { createProject, outcomes } from '../support/project.js';
import { FOREVER, SHOP, blocksOf, holdNext, serveShop, serveUnsynced } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const scheduled = (sync, options) => serveUnsynced({ sync }, SHOP, options);
const firstCommit = async (shop) => (await shop.poll({ start: 'beginning', wait: FOREVER })).body;

test('`every` syncs once at start', async () => {
  const { blocks } = await firstCommit(await scheduled({ every: '1h' }));
  expect(blocks).toMatchObject([{ cause: { actor_id: 'schedule' }, changes: { length: 4 } }]);
});

test.for([{ every: '100ms' }, { cron: '* * * * * *', timezone: 'Asia/Tokyo' }])('%o finds a change', async (sync) => {
  const shop = await scheduled(sync);
  const { cursor } = await firstCommit(shop);
  await shop.project.sql('delete from orders where id = 1');
  expect(blocksOf((await shop.poll({ cursor, wait: FOREVER })).body)).toEqual([['delete orders 1']]);
});

test('`every: off` syncs on request only', async () => {
  const shop = await scheduled({ every: 'off' });
  expect((await shop.poll({ start: 'beginning', wait: 0.3 })).body.blocks).toEqual([]);
  expect(outcomes((await shop.post('sync')).body)).toEqual({ customers: 'read first_read', orders: 'read first_read' });
  expect(await shop.metric('syncs_total')).toBe(1);
});

test('an idle daemon opens no source and makes no commit', async () => {
  ageFiles();
  const shop = await scheduled({ every: '50ms' });
  const { cursor } = await firstCommit(shop);
  const opens = vi.spyOn(Snapshot, 'take').mockClear();
  for (const path of ['/status', '/readyz', '/healthz', 'snapshot']) await shop.get(path);
  await shop.afterRuns(3);
  expect(opens).not.toHaveBeenCalled();
  expect(await shop.head()).toBe(cursor);
  await shop.commit('delete from orders');
  expect(opens).toHaveBeenCalled();
});

test('`settle` holds a scheduled sync until tokens stand still, and never one on request', async () => {
  let now = Date.now();
  const shop = await scheduled({ every: '50ms', settle: '10m' }, { now: () => now });
  expect((await shop.post('sync')).status).toBe(200);
  const { cursor } = await firstCommit(shop);
  for (const id of [1, 2]) {
    await shop.project.sql(`delete from orders where id = ${id}`);
    await shop.afterRuns(2);
    now += 6 * 60_000;
    await shop.afterRuns(2);
    expect(await shop.head()).toBe(cursor);
  }
  expect(await shop.metric('tables_total', 'settling')).toBeGreaterThan(0);
  expect(await shop.metric('staleness_seconds')).toBe(720);
  now += 6 * 60_000;
  expect(blocksOf((await shop.poll({ cursor, wait: FOREVER })).body)).toMatchObject([{ length: 2 }]);
});

test('runs never overlap, and requests during a run share one that starts after them', async () => {
  const shop = await serveShop();
  await shop.project.sql('update orders set total = 1 where id = 1');
  const publish = holdNext(shop.store, 'publish');
  const first = shop.post('sync');
  await publish.reached;
  await shop.project.sql('update orders set total = 2 where id = 1');
  const asked = vi.spyOn(shop.graph, 'sync');
  const started = vi.spyOn(shop.store, 'readState');
  const later = Array.from({ length: 10 }, () => shop.post('sync', {}));
  await expect.poll(() => asked.mock.calls.length).toBe(10);
  await sleep(100);
  expect(started).not.toHaveBeenCalled();
  publish.release();
  const commits = (await Promise.all([first, ...later])).map(({ body }) => body.commit);
  expect(started).toHaveBeenCalledTimes(1);
  const { blocks } = (await shop.poll({ start: `after:${shop.first}` })).body;
  expect(blocks.map(({ changes }) => changes[0].after.properties.total)).toEqual([1, 2]);
  expect([...new Set(commits)]).toEqual(blocks.map(({ cause }) => cause.graph_commit_id));
});

test('a sick location backs off, complains once and recovers, and a healthy one never notices', async () => {
  ageFiles();
  const sync = { every: '50ms' };
  const sick = await createProject({ name: 'sick', sync });
  const broken = await createProject();
  await writeFile(join(broken.dir, 'tiptoe.yaml'), 'targets: [');
  const startedAt = Date.now();
  const shop = await serveUnsynced({ sync, locations: [sick.dir, broken.dir] });
  expect((await firstCommit(shop)).blocks).toHaveLength(1);
  await expect.poll(() => shop.runsOf({ graph: 'sick' })).toBeGreaterThanOrEqual(1);
  skipAhead(1000);
  await expect.poll(() => shop.runsOf({ graph: 'sick' })).toBeGreaterThanOrEqual(2);
  await shop.afterRuns(3, { graph: 'shop' });
  expect(await shop.metric('syncs_total', '"shop"', 'failed')).toBe(0);
  const failures = await shop.metric('syncs_total', '"sick"', 'failed');
  expect(failures).toBeGreaterThanOrEqual(2);
  // The pauses are 1, 2, 4 seconds and so on.
  expect(failures).toBeLessThanOrEqual(1 + Math.log2(1 + (Date.now() - startedAt) / 1000));
  expect(shop.logs.filter(({ graph }) => graph === 'sick')).toMatchObject([{ level: 'warn' }]);
  expect(shop.logs.filter(({ level }) => level === 'error')).toMatchObject([
    { message: expect.stringContaining(broken.dir) },
  ]);
  const { targets } = (await shop.get('/status')).body;
  expect(targets.map(({ graph, ok }) => [graph, ok])).toEqual([
    ['shop', true],
    ['sick', false],
  ]);

  await sick.sql(SHOP);
  skipAhead(60_000);
  const { body } = await shop.get('/graphs/sick/changes', { start: 'beginning', wait: FOREVER });
  expect(body.blocks).toHaveLength(1);
});
