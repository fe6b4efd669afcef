import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { createProject } from '../support/project.js';
import { SHOP, blocksOf, daemonConfig, serveHere, serveShop, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const rejected = (reason) => ({
  status: 400,
  body: {
    code: 'bad_request',
    error: expect.stringMatching(/^change cursor rejected:/),
    change_cursor_rejection: { reason },
  },
});

test('a cursor is bound to its store, graph, branch and filters', async () => {
  const finance = await createProject(daemonConfig({ name: 'finance' }), SHOP);
  const shop = await serveShop({ locations: [finance.dir] });
  const stranger = await serveHere(await createProject(daemonConfig()));
  await shop.post('branches', { name: 'b' });
  const type = ['orders', 'customers'];
  const cursor = await shop.head({ type });
  expect((await shop.poll({ cursor, type: ['customers', 'orders', 'orders'] })).body.cursor).toBe(cursor);
  expect(await stranger.poll({ cursor, type })).toMatchObject(rejected('unrecognized'));
  expect(await shop.get('/graphs/finance/changes', { cursor, type })).toMatchObject(rejected('unrecognized'));
  expect(await shop.poll({ cursor, type, branch: 'b' })).toMatchObject(rejected('other_branch'));
  for (const query of [{}, { type: 'orders' }, { type, op: 'insert' }, { type, kind: 'node' }])
    expect(await shop.poll({ cursor, ...query })).toMatchObject(rejected('other_parameters'));
});

test('a malformed or forged cursor or token, or one used as the other, is rejected', async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  const page_token = (await shop.poll({ start: 'beginning', limit: 1 })).body.next_page_token;
  const [lifetime, , , filters] = JSON.parse(Buffer.from(cursor.slice(0, -22), 'base64url').toString());
  const forged = Buffer.from(JSON.stringify([lifetime, 0, 0, filters])).toString('base64url') + cursor.slice(-22);
  for (const bad of ['', 'x', '🙂'.repeat(11), '\0', 'A'.repeat(8000), cursor.slice(0, -1), `${cursor} `, forged]) {
    expect(await shop.poll({ cursor: bad })).toMatchObject(rejected('unrecognized'));
    expect(await shop.poll({ page_token: bad })).toMatchObject(rejected('unrecognized'));
  }
  expect(await shop.poll({ cursor: page_token })).toMatchObject(rejected('unrecognized'));
  expect(await shop.poll({ page_token: cursor })).toMatchObject(rejected('unrecognized'));
  expect(await shop.poll({ page_token, type: 'orders' })).toMatchObject(rejected('other_parameters'));
  expect(await shop.get('commits', { page_token })).toMatchObject(rejected('unrecognized'));
  for (const query of [{ cursor, start: 'now' }, { cursor, page_token }, { start: 'later' }])
    expect(verdict(await shop.poll(query))).toBe('400 bad_request');
  expect(verdict(await shop.poll({ start: 'after:nothing' }))).toBe('404 not_found');
});

test('after a restore from backup, a cursor or token from the lost future is rejected', async () => {
  let shop = await serveShop();
  const { project } = shop;
  const [store, backup] = ['.tiptoe', 'backup'].map((name) => join(project.dir, name));
  const older = await shop.head();
  await shop.stop();
  await cp(store, backup, { recursive: true });

  shop = await serveHere(project);
  await shop.commit('insert into orders values (3, 1, 30), (4, 1, 40)');
  const cursor = await shop.head();
  const page_token = (await shop.poll({ cursor: older, limit: 1 })).body.next_page_token;
  await shop.stop();
  await rm(store, { recursive: true });
  await cp(backup, store, { recursive: true });

  shop = await serveHere(project);
  // The restored head is first behind the lost commit, then has its number, then is past it.
  for (const sql of ['', 'update orders set id = id + 10 where id > 2', 'delete from orders where id = 1']) {
    if (sql) await shop.commit(sql);
    expect(await shop.poll({ cursor })).toMatchObject(rejected('rewound'));
    expect(await shop.poll({ page_token })).toMatchObject(rejected('rewound'));
  }
  expect(blocksOf((await shop.poll({ cursor: older })).body).map(({ length }) => length)).toEqual([2, 1]);
});
