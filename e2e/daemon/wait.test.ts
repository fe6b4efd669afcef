import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import {
  FOREVER,
  blocksOf,
  holdNext,
  postgresStore,
  serveHere,
  serveShop,
  serveUnsynced,
  verdict,
} from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const NO_PROBES = { probe_every: '1h' };
const times = (count, make) => Array.from({ length: count }, make);

test('a wait that times out takes the whole wait and answers as a poll does', async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  const startedAt = performance.now();
  const waited = await shop.poll({ cursor, wait: 0.6 });
  expect(performance.now() - startedAt).toBeGreaterThanOrEqual(600);
  expect(waited.body).toEqual({ blocks: [], cursor, caught_up: true });
  expect(waited.text).toBe((await shop.poll({ cursor })).text);
  expect((await shop.poll({ cursor, wait: 0 })).text).toBe(waited.text);
  expect((await shop.poll({ start: 'now', wait: 0.01 })).text).toBe(waited.text);
});

test("a commit ends a wait with a poll's body, also one that the filters empty", async () => {
  const shop = await serveShop({ server: NO_PROBES });
  const queries = [
    { cursor: await shop.head() },
    { cursor: await shop.head({ type: 'customers' }), type: 'customers' },
  ];
  const waits = [...queries, { start: 'now' }].map((query) => shop.poll({ ...query, wait: FOREVER }));
  await shop.parked(3);
  await shop.commit('insert into orders values (3, 1, 30)');
  const [all, filtered, fromNow] = await Promise.all(waits);
  expect(blocksOf(all.body)).toEqual([['insert orders 3']]);
  expect(blocksOf(filtered.body)).toEqual([[]]);
  expect(all.text).toBe((await shop.poll(queries[0])).text);
  expect(filtered.text).toBe((await shop.poll(queries[1])).text);
  expect(fromNow.text).toBe(all.text);
  expect((await shop.poll({ ...queries[0], wait: FOREVER })).text).toBe(all.text);
});

test('a commit between the check and the park is not missed', async () => {
  const shop = await serveShop({ server: NO_PROBES });
  const cursor = await shop.head();
  const check = holdNext(shop.store, 'findBranch', 'after');
  const wait = shop.poll({ cursor, wait: FOREVER });
  await check.reached;
  await shop.commit('insert into orders values (3, 1, 30)');
  check.release();
  expect(blocksOf((await wait).body)).toEqual([['insert orders 3']]);
});

test('many waiters share one probe an interval, which stops when they leave', async () => {
  const shop = await serveUnsynced({ server: { probe_every: '50ms' } });
  const cursor = await shop.head();
  const leave = new AbortController();
  const waits = times(50, () => shop.poll({ cursor, wait: FOREVER }, { signal: AbortSignal.any([leave.signal]) }));
  const left = Promise.allSettled(waits);
  await shop.parked(50);
  const reads = vi.spyOn(shop.store, 'findBranch');
  const startedAt = performance.now();
  await expect.poll(() => reads.mock.calls.length).toBeGreaterThanOrEqual(5);
  expect(reads.mock.calls.length).toBeLessThanOrEqual((performance.now() - startedAt) / 49 + 2);
  leave.abort();
  await left;
  await shop.parked(0);
  reads.mockClear();
  await sleep(250);
  expect(reads).not.toHaveBeenCalled();
});

test('a commit leaves the waiters of another branch parked', async () => {
  const shop = await serveUnsynced();
  await shop.post('branches', { name: 'b' });
  const [onMain, onFork] = ['main', 'b'].map((branch) => shop.poll({ branch, wait: FOREVER }));
  await shop.parked(2);
  await shop.graph.sync();
  expect(blocksOf((await onMain).body)).toMatchObject([{ length: 4 }]);
  expect(shop.graph.heads.stats.waiters).toBe(1);
  await shop.stop();
  expect((await onFork).body).toMatchObject({ blocks: [], caught_up: true });
});

test('a woken crowd shares one read for each page, and meets no 429', async () => {
  const shop = await serveShop({ server: { max_reads: 1 } });
  const cursor = await shop.head();
  const waits = times(40, () => shop.poll({ cursor, wait: FOREVER }));
  await shop.parked(40);
  const firstReads = vi.spyOn(shop.store, 'readChanges');
  await shop.commit('insert into orders select i, 1, 0 from range(3, 1503) r(i)');
  const firsts = await Promise.all(waits);
  expect(new Set(firsts.map(({ text }) => text)).size).toBe(1);
  expect(firstReads).toHaveBeenCalledTimes(1);
  firstReads.mockRestore();

  const read = holdNext(shop.store, 'readChanges');
  const polls = vi.spyOn(shop.graph.changes, 'poll');
  const seconds = firsts.map(({ body }) => shop.poll({ page_token: body.next_page_token }));
  await expect.poll(() => polls.mock.calls.length, { timeout: 20_000 }).toBe(40);
  const other = await shop.get('snapshot');
  expect([verdict(other), other.headers.get('retry-after')]).toEqual(['429 too_many_requests', '1']);
  read.release();
  expect((await Promise.all(seconds)).map(({ body }) => body.blocks[0].changes.length)).toEqual(times(40, () => 500));
  expect(read.spy).toHaveBeenCalledTimes(1);
});

test('past the budget a wait is a 429 with no probe, reads go on, and a disconnect frees its slot', async () => {
  const shop = await serveUnsynced({ server: { ...NO_PROBES, max_waiters: 2, max_reads: 1 } });
  const leave = new AbortController();
  const leaver = shop.poll({ wait: FOREVER }, { signal: leave.signal }).catch((error) => error.name);
  const stayer = shop.poll({ wait: FOREVER });
  await shop.parked(2);
  const reads = vi.spyOn(shop.store, 'findBranch');
  const refused = await shop.poll({ wait: 1 });
  expect([verdict(refused), refused.headers.get('retry-after')]).toEqual(['429 too_many_requests', '600']);
  expect(reads).not.toHaveBeenCalled();
  expect((await shop.get('commits', { wait: 1 })).status).toBe(429);
  expect((await shop.poll({ start: 'beginning' })).status).toBe(200);
  expect((await shop.poll({ wait: 0 })).status).toBe(200);

  leave.abort();
  expect(await leaver).toBe('AbortError');
  await shop.parked(1);
  expect((await shop.poll({ wait: 0.01 })).status).toBe(200);
  await shop.stop();
  expect((await stayer).status).toBe(200);
});

test("one actor's waiters leave room for another's", async () => {
  const actors = { a: { token: 'token-a', allow: 'read' }, b: { token: 'token-b', allow: 'read' } };
  const shop = await serveUnsynced({ server: { actors, max_waiters_per_actor: 1 } });
  const held = shop.as('token-a').poll({ wait: FOREVER });
  await shop.parked(1);
  expect((await shop.as('token-a').poll({ wait: 0.01 })).status).toBe(429);
  expect((await shop.as('token-b').poll({ wait: 0.01 })).status).toBe(200);
  await shop.stop();
  await held;
});

test('a wait above max_wait, negative, not a number, or with a page token is a 400', async () => {
  const shop = await serveShop();
  const { next_page_token: page_token } = (await shop.poll({ start: 'beginning', limit: 1 })).body;
  const waits = [600.001, -1, 'soon', '', 'NaN', 'Infinity', '1e999', '5s', [1, 1]];
  for (const query of [...waits.map((wait) => ({ wait })), { page_token, wait: 1 }, { start: 'beginning', wait: 601 }])
    expect(verdict(await shop.poll(query)), JSON.stringify(query)).toBe('400 bad_request');
});

test('a branch deleted during a wait is a 404, even if it is back before anyone looks', async () => {
  const deleter = await serveUnsynced({ store: await postgresStore(), server: { ...NO_PROBES, notify: false } });
  const deaf = await serveHere(deleter.project);
  await deleter.post('branches', { name: 'b' });
  const hinted = deleter.poll({ branch: 'b', wait: FOREVER });
  const unhinted = deaf.poll({ branch: 'b', wait: FOREVER });
  await Promise.all([deleter.parked(1), deaf.parked(1)]);
  await deleter.delete('branches/b');
  await deleter.post('branches', { name: 'b' });
  await deaf.stop();
  for (const { status, body } of await Promise.all([hinted, unhinted]))
    expect([status, body]).toEqual([404, { code: 'not_found', error: expect.any(String) }]);
});

test("a schema boundary during a wait is the poll's 409", async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  const wait = shop.poll({ cursor, wait: FOREVER });
  await shop.parked(1);
  await shop.commit('alter table orders drop column total');
  expect(verdict(await wait)).toBe('409 conflict');
  expect((await wait).body).not.toHaveProperty('blocks');
  expect((await wait).text).toBe((await shop.poll({ cursor })).text);
});

test('200 aborted waits leave no waiter, timer or listener, and the next still wakes', async () => {
  const shop = await serveUnsynced({ server: { max_waiters: 200 } });
  const cursor = await shop.head();
  const polls = vi.spyOn(shop.graph.changes, 'poll');
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
  const before = timers();
  const leavers = times(200, () => new AbortController());
  onTestFinished(() => leavers.forEach((leaver) => leaver.abort()));
  const waits = Promise.allSettled(leavers.map(({ signal }) => shop.poll({ cursor, wait: FOREVER }, { signal })));
  await shop.parked(200);
  expect(timers()).toBeGreaterThan(before + 190);
  for (const leaver of leavers) leaver.abort();
  await waits;
  await shop.parked(0);
  expect(polls.mock.calls.flatMap(([, signal]) => getEventListeners(signal, 'abort'))).toEqual([]);
  // The test runner has a few of its own.
  expect(timers()).toBeLessThan(before + 10);

  const live = shop.poll({ cursor, wait: FOREVER });
  await shop.parked(1);
  await shop.graph.sync();
  expect(blocksOf((await live).body)).toMatchObject([{ length: 4 }]);
  expect(shop.logs.filter(({ level }) => level === 'error')).toEqual([]);
});
