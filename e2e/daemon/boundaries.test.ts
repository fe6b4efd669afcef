import { beforeEach, expect, test } from 'vitest';
import { Replica } from '../support/replica.js';
import { SHOP, blocksOf, serveShop } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const refusal = (graph_commit_id, type_name) => ({
  status: 409,
  body: { code: 'conflict', change_diff_refusal: { reason: 'schema_boundary', graph_commit_id, type_name } },
});

test('new tables and columns flow on, and their block lists them', async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  await shop.commit('alter table orders add column note text; create table empty(id int primary key)');
  const { body } = await shop.poll({ cursor });
  expect(body.caught_up).toBe(true);
  expect(body.blocks[0].schema_changes.map(({ type, change }) => `${type} ${change}`).sort()).toEqual([
    'empty type_added',
    'orders column_added',
  ]);
});

test('the blocks before a boundary come first, then a 409, for readers of that type only', async () => {
  const shop = await serveShop();
  const replica = new Replica();
  await replica.catchUp(shop.client);
  const others = { type: 'customers', cursor: await shop.head({ type: 'customers' }) };
  await shop.commit('insert into orders values (3, 1, 30), (4, 1, 40)');
  const boundary = await shop.commit(
    "alter table orders drop column total; update customers set name = 'Al' where id = 1",
  );

  for (const limit of [1, 2, 1000]) {
    const pages = await shop.pages({ cursor: replica.cursor, limit });
    expect(pages.flatMap(blocksOf).flat().sort()).toEqual(['insert orders 3', 'insert orders 4']);
    expect(pages.at(-1).caught_up).toBe(false);
    expect(await shop.poll({ cursor: pages.at(-1).cursor })).toMatchObject(refusal(boundary, 'orders'));
  }
  expect(blocksOf((await shop.poll(others)).body)).toEqual([[], ['update customers 1']]);
  expect(await shop.get(`commits/${boundary}/changes`)).toMatchObject(refusal(boundary, 'orders'));
  expect((await shop.get(`commits/${boundary}/changes`, { schema: 'continue' })).body.changes).toHaveLength(5);
  expect((await shop.get('commits')).body.commits[2].schema_changes).toMatchObject([{ change: 'column_dropped' }]);

  await replica.catchUp(shop.client, { schema: 'continue', limit: 2 });
  const fresh = await Replica.fromBaseline(shop.client.baseline());
  expect(replica.toJSON()).toEqual(fresh.toJSON());
  expect((await shop.poll({ cursor: fresh.cursor })).body.caught_up).toBe(true);
});

test('a retyped column, a new key, a column added to a keyless table and a removed table are boundaries', async () => {
  const shop = await serveShop({}, `${SHOP}; create table log as select 1 n`);
  async function expectBoundary(place, commit, type) {
    expect(await shop.poll(place), type).toMatchObject(refusal(commit, type));
    expect((await shop.poll({ ...place, schema: 'continue' })).body.caught_up, type).toBe(true);
  }
  const changes = {
    orders: 'alter table orders alter total type text',
    customers: 'drop table customers; create table customers(id int, name text primary key)',
    log: 'alter table log add column m int',
  };
  const places = await Promise.all(
    Object.keys(changes).map(async (type) => ({ type, cursor: await shop.head({ type }) })),
  );
  const changed = await shop.commit(Object.values(changes).join(';'));
  for (const place of places) await expectBoundary(place, changed, place.type);

  const cursor = await shop.head();
  await expectBoundary({ cursor }, await shop.commit('drop table log', { prune: true, tables: ['log'] }), 'log');
});
