import { beforeEach, expect, test, vi } from 'vitest';
import { DUCKDB_TARGET } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { SHOP, blocksOf, holdNext, serveShop, serveUnsynced, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const TWO_TARGETS = { targets: { main: DUCKDB_TARGET, b: { ...DUCKDB_TARGET, path: 'b.duckdb', from: 'main' } } };

test('main is there, empty, before the first sync', async () => {
  const shop = await serveUnsynced();
  expect((await shop.get('/graphs')).body).toEqual({ graphs: [{ graph_id: 'shop' }] });
  expect((await shop.get('branches')).body).toEqual({ branches: ['main'] });
  expect((await shop.get('snapshot')).body).toMatchObject({ head_commit_id: null, types: [] });
  const replica = await Replica.fromBaseline(shop.client.baseline());
  expect((await shop.poll({ start: 'beginning' })).body).toEqual({
    blocks: [],
    cursor: replica.cursor,
    caught_up: true,
  });
  expect((await shop.post('sync')).body).toMatchObject({ graph: 'shop', branch: 'main', warehouse: null });
  expect(await replica.catchUp(shop.client)).toHaveLength(4);
});

test('branches are created, listed and deleted, whatever their names hold', async () => {
  const shop = await serveShop();
  for (const name of ['pr/12', "it's 100% ?#é", '__proto__']) {
    expect((await shop.post('branches', { name })).status).toBe(200);
    expect((await shop.get('branches')).body.branches).toEqual([name, 'main'].sort());
    expect((await shop.poll({ branch: name, start: 'beginning' })).body.blocks).toMatchObject([
      { cause: { authored_branch: name, parent_commit_id: shop.first }, changes: { length: 4 } },
    ]);
    expect(verdict(await shop.post('branches', { name }))).toBe('409 conflict');
    expect((await shop.delete(`branches/${encodeURIComponent(name)}`)).status).toBe(200);
  }
  expect(verdict(await shop.delete('branches/nothing'))).toBe('404 not_found');
  expect(verdict(await shop.post('branches', { name: 'c', from: 'nothing' }))).toBe('404 not_found');
  expect(verdict(await shop.delete('branches/main'))).toBe('400 bad_request');
  for (const body of [{}, { name: '' }, { name: '..' }, { name: 'a\nb' }, { name: 1 }])
    expect(verdict(await shop.post('branches', body))).toBe('400 bad_request');
});

test('a target with `from` starts as a fork, and its first sync is the difference', async () => {
  const shop = await serveShop(TWO_TARGETS);
  await shop.project.sql(`${SHOP}; update orders set total = 0 where id = 2`, 'b.duckdb');
  const { commit } = (await shop.post('sync', { target: 'b' })).body;
  const { body } = await shop.poll({ branch: 'b', start: 'beginning' });
  expect(blocksOf(body)).toEqual([expect.objectContaining({ length: 4 }), ['update orders 2']]);
  expect(body.blocks[1].cause.graph_commit_id).toBe(commit);
  expect((await shop.get('snapshot')).body.head_commit_id).toBe(shop.first);
  expect(verdict(await shop.post('sync', { target: 'nothing' }))).toBe('404 not_found');
});

test('a branch created again is a new lifetime, and a fork outlives its parent', async () => {
  const table = 'create or replace table t(id int primary key)';
  const shop = await serveShop(TWO_TARGETS, table);
  const liveWith = async (id) => {
    await shop.post('branches', { name: 'b' });
    await shop.project.sql(`${table}; insert into t values (${id})`, 'b.duckdb');
    await shop.post('sync', { target: 'b' });
  };
  const idsOn = async (branch) => [...(await Replica.fromBaseline(shop.client.baseline({ branch }))).rows('t').keys()];
  await liveWith(1);
  const cursor = await shop.head({ branch: 'b' });
  await shop.post('branches', { name: 'c', from: 'b' });
  await shop.delete('branches/b');
  expect(verdict(await shop.poll({ branch: 'b', cursor }))).toBe('404 not_found');
  await liveWith(2);
  expect([await idsOn('b'), await idsOn('c')]).toEqual([['2'], ['1']]);
  const old = await shop.poll({ branch: 'b', cursor });
  expect([old.status, old.body.error]).toEqual([400, expect.stringMatching(/^change cursor rejected:.*earlier one/)]);
});

test('listing and status outlive a branch that is deleted under them', async () => {
  const shop = await serveShop(TWO_TARGETS);
  const races = [
    ['branches', 'listBranches', 'after'],
    ['/status', 'listBranches', 'after'],
    ['/status', 'readState', 'before'],
    [`commits/${shop.first}/changes`, 'listBranches', 'after'],
  ];
  for (const [path, method, when] of races) {
    await shop.post('branches', { name: 'b' });
    const held = holdNext(shop.store, method, when);
    const answer = shop.get(path);
    await held.reached;
    await shop.delete('branches/b');
    held.release();
    expect((await answer).status, `${path} at ${method}`).toBe(200);
    // A target is listed even with no branch.
    if (path === '/status') expect((await answer).body.targets[1]).toMatchObject({ branch: 'b', tables: [] });
    else expect((await answer).text).not.toContain('"b"');
    held.spy.mockRestore();
  }
});

test('a listing that loses the race three times is a 500, not a 404', async () => {
  const shop = await serveUnsynced();
  await expect.poll(async () => (await shop.get('branches')).status).toBe(200);
  const listings = vi.spyOn(shop.store, 'listBranches').mockResolvedValue(['main', 'gone']);
  expect(verdict(await shop.get('branches'))).toBe('500 internal');
  expect(listings).toHaveBeenCalledTimes(3);
});
