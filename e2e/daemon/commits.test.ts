import { beforeEach, expect, test } from 'vitest';
import { FOREVER, WITH_EDGE, serveShop, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const idsOf = ({ commits }) => commits.map(({ graph_commit_id }) => graph_commit_id);

test('commits are listed with their counts, in pages, after a commit and by type', async () => {
  const shop = await serveShop();
  const second = await shop.commit('update orders set total = 0; delete from orders where id = 2');
  const third = await shop.commit("insert into customers values (3, 'Cy')");
  const list = async (query) => (await shop.pages(query, 'commits')).map(idsOf);
  expect(await list({ limit: 2 })).toEqual([[shop.first, second], [third]]);
  expect(await list({ after: second })).toEqual([[third]]);
  expect(await list({ after: third })).toEqual([[]]);
  expect(await list({ type: 'customers', limit: 1 })).toEqual([[shop.first], [third]]);
  expect((await shop.get('commits')).body.commits[1]).toMatchObject({
    parent_commit_id: shop.first,
    counts: [{ type: 'orders', kind: 'node', inserted: 0, updated: 1, deleted: 1 }],
    schema_changes: [],
  });
  const page_token = (await shop.get('commits', { type: 'customers', limit: 1 })).body.next_page_token;
  expect(verdict(await shop.get('commits', { page_token, type: 'orders' }))).toBe('400 bad_request');
  expect(verdict(await shop.get('commits', { after: 'nothing' }))).toBe('404 not_found');
});

test('a sensor waits through commits to other tables', async () => {
  const shop = await serveShop();
  const sensor = shop.get('commits', { after: shop.first, type: 'customers', wait: FOREVER });
  await shop.parked(1);
  await shop.commit('delete from orders');
  const wanted = await shop.commit('delete from customers');
  expect(idsOf((await sensor).body)).toEqual([wanted]);
  expect((await shop.get('commits', { after: wanted, wait: 0.05 })).body).toEqual({
    commits: [],
    last_commit_id: wanted,
  });
});

test("a commit's changes are its block in the feed, in pages, on whichever branch it lies", async () => {
  const shop = await serveShop(WITH_EDGE);
  const second = await shop.commit('delete from orders');
  const { blocks } = (await shop.poll({ start: 'beginning' })).body;
  const pages = await shop.pages({ limit: 4 }, `commits/${shop.first}/changes`);
  expect(pages.map(({ cause }) => cause)).toEqual([blocks[0].cause, blocks[0].cause]);
  expect(pages.flatMap(({ changes }) => changes)).toEqual(blocks[0].changes);
  expect((await shop.get(`commits/${second}/changes`)).body).toEqual(blocks[1]);
  expect((await shop.get(`commits/${second}/changes`, { op: 'insert' })).body).toEqual({ ...blocks[1], changes: [] });
  const page_token = pages[0].next_page_token;
  expect(verdict(await shop.get(`commits/${second}/changes`, { page_token }))).toBe('400 bad_request');
  expect(verdict(await shop.get('commits/nothing/changes'))).toBe('404 not_found');

  await shop.post('branches', { name: 'b' });
  const [forked] = idsOf((await shop.get('commits', { branch: 'b' })).body);
  expect((await shop.get(`commits/${forked}/changes`)).body.cause.authored_branch).toBe('b');
});

test("the snapshot has the head commit and each type's columns, key and count", async () => {
  const shop = await serveShop(WITH_EDGE);
  expect((await shop.get('snapshot')).body).toMatchObject({
    head_commit_id: shop.first,
    types: [
      { name: 'customers', kind: 'node', count: 2, key: ['id'], columns: [{ name: 'id' }, { name: 'name' }] },
      { name: 'orders', kind: 'node', count: 2, key: ['id'] },
      { name: 'by', kind: 'edge', count: 2, from: 'orders', to: 'customers' },
    ],
  });
  expect(verdict(await shop.get('snapshot', { branch: 'nothing' }))).toBe('404 not_found');
});
