import { beforeEach, expect, test, vi } from 'vitest';
import { Replica, brief } from '../support/replica.js';
import { SHOP, WITH_EDGE, blocksOf, postgresStore, serveShop, verdict } from '../support/server.js';
import { quickOrSoak, soakTest } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const MIB = 2 ** 20;
const changesOf = (pages) => pages.flatMap(({ blocks }) => blocks.flatMap(({ changes }) => changes));

test('a page has the wire shape of the contract', async () => {
  const shop = await serveShop(WITH_EDGE);
  const cursor = await shop.head();
  const commit = await shop.commit('update orders set customer = 2 where id = 1');
  const { body, headers } = await shop.poll({ cursor });
  const type = (name) => ({ id: expect.any(String), name });
  const order = (customer) => ({ properties: { id: 1, customer, total: 10 } });
  const edge = (to) => ({ properties: {}, endpoints: { from: '1', to } });
  expect(body).toEqual({
    blocks: [
      {
        cause: {
          graph_commit_id: commit,
          parent_commit_id: shop.first,
          authored_branch: 'main',
          actor_id: 'local',
          authored_at: expect.any(Number),
        },
        changes: [
          { kind: 'node', type: type('orders'), id: '1', op: 'update', before: order(1), after: order(2) },
          { kind: 'edge', type: type('by'), id: '1', op: 'update', before: edge('1'), after: edge('2') },
        ],
      },
    ],
    cursor: expect.any(String),
    caught_up: true,
  });
  expect(body.blocks[0].cause.authored_at / 1e6).toBeCloseTo(Date.now() / 1000, -3);
  expect(headers.get('cache-control')).toBe('no-store');
  expect((await shop.poll({ start: `after:${shop.first}` })).body).toEqual(body);
});

test.for(['embedded', 'postgres'])('every limit gives the same changes in the same order (%s)', async (kind) => {
  const shop = await serveShop({ ...WITH_EDGE, ...(kind === 'postgres' && { store: await postgresStore() }) });
  await shop.commit(
    'insert into orders values (3, 1, 30); delete from orders where id = 1; update orders set total = 0',
  );
  await shop.commit("update customers set name = 'Cy' where id = 2");
  const withCauses = (pages) =>
    pages.flatMap(({ blocks }) => blocks.flatMap(({ cause, changes }) => changes.map((change) => ({ cause, change }))));
  for (const filters of [{}, { type: 'orders' }, { op: ['delete', 'update'] }]) {
    const whole = await shop.pages({ start: 'beginning', ...filters });
    const count = changesOf(whole).length;
    const every = Array.from({ length: count + 1 }, (_, i) => i + 1);
    for (const limit of quickOrSoak([1, 2, count - 1, count, count + 1], every)) {
      const pages = await shop.pages({ start: 'beginning', limit, ...filters });
      expect(withCauses(pages)).toEqual(withCauses(whole));
      expect(pages).toHaveLength(Math.ceil(count / limit));
      for (const page of pages.slice(0, -1)) expect(Object.keys(page)).toEqual(['blocks', 'next_page_token']);
      expect(pages.at(-1)).toEqual({ blocks: expect.any(Array), cursor: whole[0].cursor, caught_up: true });
    }
  }
});

test('limit is 1,000 by default, and from 1 to 8,192', async () => {
  const shop = await serveShop({}, 'create table t(id int primary key); insert into t from range(8193)');
  const sizeAt = async (limit) => changesOf([(await shop.poll({ start: 'beginning', limit })).body]).length;
  expect([await sizeAt(undefined), await sizeAt(8192)]).toEqual([1000, 8192]);
  for (const limit of [0, -1, 1.5, 'x', '']) expect(verdict(await shop.poll({ limit }))).toBe('400 bad_request');
  for (const limit of [8193, '9'.repeat(30)]) expect(verdict(await shop.poll({ limit }))).toBe('413 too_large');
});

test('a page stops near 4 MiB, yet holds one change however large', async () => {
  const shop = await serveShop(
    {},
    "create table t(id int primary key, v text); insert into t select i, repeat('é', 50000) from range(90) r(i)",
  );
  const pages = await shop.pages({ start: 'beginning' });
  const sizes = pages.map((page) => Buffer.byteLength(JSON.stringify(page)) / MIB);
  expect(sizes).toHaveLength(3);
  for (const size of sizes.slice(0, -1)) expect(Math.abs(size - 4)).toBeLessThan(0.2);
  expect(new Set(changesOf(pages).map(({ id }) => id)).size).toBe(90);

  for (const [table, size] of Object.entries({ huge: 5 * MIB, small: 1 })) {
    const sql = `create table ${table}(id int primary key, v text); insert into ${table} values (1, repeat('x', ${size}))`;
    await shop.commit(sql, { tables: [table] });
  }
  const huge = await shop.pages({ cursor: pages.at(-1).cursor });
  expect(huge.map(blocksOf)).toEqual([[['insert huge 1']], [['insert small 1']]]);
  expect(changesOf(huge)[0].after.properties.v).toHaveLength(5 * MIB);
});

test('a poll sees the head that it first found', async () => {
  const shop = await serveShop();
  const { next_page_token } = (await shop.poll({ start: 'beginning', limit: 3 })).body;
  await shop.commit('insert into orders values (3, 1, 30)');
  const [last, ...more] = await shop.pages({ page_token: next_page_token });
  expect([changesOf([last]).length, last.caught_up, more]).toEqual([1, true, []]);
  expect(blocksOf((await shop.poll({ cursor: last.cursor })).body)).toEqual([['insert orders 3']]);
});

soakTest('more than 1,000 commits come in pages, each commit once', async () => {
  const shop = await serveShop({ store: await postgresStore() });
  // Commits with no rows, straight to the store: a thousand syncs would take minutes.
  const schemaChanges = [{ kind: 'node', type: 'other', change: 'type_added', boundary: false }];
  const nothing = { before: [], liveRows: new Map(), records: [], removed: [], loads: [], rebuiltEdges: [] };
  for (let i = 0; i < 1001; i++) {
    const branch = await shop.store.findBranch('shop', 'main');
    await shop.store.publish({ ...nothing, branch, actor: 'test', at: Date.now(), schemaChanges });
  }
  const last = await shop.commit('insert into orders values (3, 1, 30)');

  const pages = await shop.pages({ start: 'beginning', type: 'orders' });
  expect(pages.map(({ blocks }) => blocks.length)).toEqual([1000, 3]);
  const causes = pages.flatMap(({ blocks }) => blocks.map(({ cause }) => cause));
  const ids = causes.map(({ graph_commit_id }) => graph_commit_id);
  expect(causes.map(({ parent_commit_id }) => parent_commit_id)).toEqual([null, ...ids.slice(0, -1)]);
  expect(changesOf(pages).map(brief).at(-1)).toBe('insert orders 3');
  const listed = async (query) =>
    (await shop.pages(query, 'commits')).flatMap(({ commits }) => commits.map((commit) => commit.graph_commit_id));
  expect(await listed({ limit: 8192 })).toEqual(ids);
  expect(await listed({ after: shop.first, type: 'orders' })).toEqual([last]);
});

test('filters pick by kind, type and op, and a commit that they empty is an empty block', async () => {
  const shop = await serveShop(
    WITH_EDGE,
    `${SHOP}; delete from orders where id = 2; delete from customers where id = 2`,
  );
  await shop.commit("update customers set name = 'Al'");
  await shop.commit('delete from orders');
  const read = async (filters) => blocksOf((await shop.poll({ start: 'beginning', ...filters })).body);
  expect(await read({ kind: 'edge' })).toEqual([['insert by 1'], [], ['delete by 1']]);
  expect(await read({ type: 'customers' })).toEqual([['insert customers 1'], ['update customers 1'], []]);
  expect(await read({ type: ['by', 'orders'], op: 'delete' })).toEqual([[], [], ['delete orders 1', 'delete by 1']]);
  expect(await read({ kind: 'node', type: 'by' })).toEqual([[], [], []]);
  const replica = new Replica();
  await replica.catchUp(shop.client, { limit: 1 });
  expect(replica.toJSON()).toEqual({ customers: { 1: { id: 1, name: 'Al' } } });
});

const HUNDRED = 'create table t(id int primary key); insert into t from range(100)';

test('a reader that pages is read ahead of, many pages to a statement, and one that only peeks is not', async () => {
  const shop = await serveShop({}, HUNDRED);
  const statements = vi.spyOn(shop.store, 'readChanges');
  const { next_page_token: page_token } = (await shop.poll({ start: 'beginning', limit: 3 })).body;
  expect(await shop.metric('page_reads_total')).toBe(1);
  await shop.poll({ page_token });
  await expect.poll(() => shop.metric('page_reads_total')).toBe(3);
  const ids = changesOf(await shop.pages({ start: 'beginning', limit: 2 })).map(({ id }) => Number(id));
  expect(ids.sort((a, b) => a - b)).toEqual([...Array(100).keys()]);
  expect(statements.mock.calls.length).toBeLessThan(20);
});

test('a page that was read ahead is not served after a trim, nor is an error that it met', async () => {
  const shop = await serveShop({}, HUNDRED);
  const after = async ({ body }) => shop.poll({ page_token: body.next_page_token });
  const first = await shop.poll({ start: 'beginning', limit: 2 });
  const readCommits = shop.store.readCommits.bind(shop.store);
  const commits = vi.spyOn(shop.store, 'readCommits');
  commits.mockImplementationOnce(readCommits).mockRejectedValueOnce(new Error('A passing fault.'));
  const second = await after(first);
  await expect.poll(() => commits.mock.calls.length).toBe(2);
  const third = await after(second);
  expect(verdict(third)).toBe('200');

  await expect.poll(() => commits.mock.calls.length).toBe(4);
  await shop.graph.trimHistory({ before: '0s' });
  expect(verdict(await after(third))).toBe('410 gone');
});

test('a page that was read ahead is not served once the branch has a new revision, as after an erasure', async () => {
  const shop = await serveShop({}, HUNDRED);
  const after = async ({ body }) => shop.poll({ page_token: body.next_page_token });
  const second = await after(await shop.poll({ start: 'beginning', limit: 2 }));
  await expect.poll(() => shop.metric('page_reads_total')).toBe(3);
  const [findBranch, readChanges] = [shop.store.findBranch.bind(shop.store), shop.store.readChanges.bind(shop.store)];
  vi.spyOn(shop.store, 'findBranch').mockImplementation(async (...args) => {
    const branch = await findBranch(...args);
    return { ...branch, revision: branch.revision + 1 };
  });
  vi.spyOn(shop.store, 'readChanges').mockImplementation(async (...args) => {
    const page = await readChanges(...args);
    return { ...page, versions: page.versions.map((version) => ({ ...version, image: '{}' })) };
  });
  expect(changesOf([(await after(second)).body]).map(({ after }) => after.properties)).toEqual([{}, {}]);
});

test('a commit that has lost its changes but was not trimmed is an empty block, and no gap', async () => {
  const shop = await serveShop();
  const readCommits = shop.store.readCommits.bind(shop.store);
  vi.spyOn(shop.store, 'readCommits').mockImplementation(async (...args) =>
    (await readCommits(...args)).map((commit) => ({ ...commit, segments: [], schemaChanges: [] })),
  );
  expect(blocksOf((await shop.poll({ start: 'beginning' })).body)).toEqual([[]]);
  expect((await shop.pages({}, 'commits'))[0].commits).toMatchObject([{ counts: [] }]);
});
