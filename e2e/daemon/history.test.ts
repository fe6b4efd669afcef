import { beforeEach, expect, test } from 'vitest';
import { Replica } from '../support/replica.js';
import { SHOP, blocksOf, holdNext, serveShop, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

test('trimmed history is a 410 that a baseline cures, and a cursor at the head never expires', async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  const lost = await shop.commit('update orders set total = 0');
  const page_token = (await shop.poll({ cursor, limit: 1 })).body.next_page_token;
  const atHead = await shop.head();
  expect((await shop.post('history/trim', { before: '0s' })).body.branches).toEqual([
    { branch: 'main', commits_trimmed: 2 },
  ]);

  expect(await shop.poll({ cursor })).toMatchObject({
    status: 410,
    body: { code: 'gone', change_feed_gap: { cursor, first_unreadable_commit_id: lost } },
  });
  const others = [
    shop.poll({ start: 'beginning' }),
    shop.poll({ page_token }),
    shop.poll({ cursor, wait: 1 }),
    shop.get('commits', { after: shop.first }),
    shop.get(`commits/${lost}/changes`),
  ];
  for (const answer of await Promise.all(others)) expect(verdict(answer)).toBe('410 gone');
  expect((await shop.get('commits')).body.commits).toEqual([]);
  expect((await shop.poll({ cursor: atHead })).body).toEqual({ blocks: [], cursor: atHead, caught_up: true });

  const replica = await Replica.fromBaseline(shop.client.baseline());
  await shop.commit('update orders set total = 5 where id = 2');
  expect(blocksOf((await shop.poll({ cursor: atHead })).body)).toEqual([['update orders 2']]);
  await replica.catchUp(shop.client);
  expect([...replica.rows('orders').values()].map(({ total }) => total).sort()).toEqual([0, 5]);
});

test('a trim in the middle of a read is a 410, never a short page', async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  await shop.commit('update orders set total = 0 where id = 1');
  const read = holdNext(shop.store, 'readChanges');
  const page = shop.poll({ cursor });
  await read.reached;
  await shop.post('history/trim', { before: '0s' });
  read.release();
  expect(verdict(await page)).toBe('410 gone');
});

test('the daemon trims what is older than `history`, and nothing younger', async () => {
  let now = Date.now();
  const shop = await serveShop({ history: '10s' }, SHOP, { now: () => now });
  now += 8000;
  const young = await shop.commit('delete from orders where id = 1');
  expect((await shop.poll({ start: 'beginning' })).status).toBe(200);
  now += 8000;
  await expect.poll(async () => (await shop.poll({ start: 'beginning' })).status).toBe(410);
  expect((await shop.get('commits')).body.commits).toMatchObject([{ graph_commit_id: young }]);
  expect(blocksOf((await shop.poll({ start: `after:${shop.first}` })).body)).toEqual([['delete orders 1']]);
});
