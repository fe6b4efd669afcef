import { existsSync } from 'node:fs';
import { mkdir, rename, symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { openLocation } from '../src/index.js';
import { runSql } from './support/duckdb.js';
import { STORES } from './support/mirror.js';
import { DUCKDB_TARGET, createProject, outcomes, tempDir } from './support/project.js';
import { FOREVER, SHOP, blocksOf, daemonConfig, holdNext, serveHere, serveShop, verdict } from './support/server.js';
import { warmSources } from './support/warm-sources.js';

beforeEach(warmSources);

const SKIPPED = { customers: 'skipped token_unchanged', orders: 'skipped token_unchanged' };
const HELD = { customers: 'failed held', orders: 'failed held' };
const READ = { customers: 'read first_read', orders: 'read first_read' };

const configure = (dir, config) =>
  writeFile(join(dir, 'tiptoe.yaml'), stringify({ targets: { main: DUCKDB_TARGET }, ...config }));

/** A project with no `name`, in a folder of this path under `root`. */
async function folder(root, path, config = {}) {
  const dir = join(root, path);
  await mkdir(dir, { recursive: true });
  await configure(dir, config);
  await runSql(join(dir, DUCKDB_TARGET.path), SHOP);
  return dir;
}

async function within(dir, work, options = {}) {
  const location = await openLocation(dir, options);
  return work(location).finally(() => location.close());
}
const sync = (dir, options) => within(dir, async (location) => outcomes(await location.sync()), options);

test('a Postgres store needs `name`, in a listed location too, and the cure keeps the mirror', async () => {
  const { store } = await STORES.Postgres();
  const dir = await folder(await tempDir(), '2024.10', { store, name: '2024.10' });
  await sync(dir);
  await configure(dir, { store });
  const lister = await createProject({ store, locations: [dir] });
  const stderr = expect.stringMatching(/2024\.10\/tiptoe\.yaml has no `name`.*`name: "2024\.10"`/);
  for (const args of [['sync', '--project', dir], ['status', '--project', dir], ['sync']])
    expect(await lister.run(...args)).toMatchObject({ code: 2, stderr });
  await expect(serveHere(lister)).rejects.toMatchObject({ code: 'bad_config' });

  await configure(dir, { name: '2024.10' });
  const shop = await serveHere(lister, { configStillMs: 30 });
  expect(outcomes((await shop.post('/graphs/2024.10/sync')).body)).toEqual(SKIPPED);
  await configure(dir, {});
  expect((await shop.post('/graphs/2024.10/sync')).body.error).toEqual(stderr);
});

test('an embedded store follows a new folder or name, with its history, ledger, forks and cursors', async () => {
  const root = await tempDir();
  let dir = await folder(root, 'shop');
  const before = await within(dir, async (shop) => {
    const { cursor } = await shop.poll();
    await shop.sync();
    await shop.createBranch({ name: 'fork' });
    const { next_page_token } = await shop.poll({ cursor, limit: 1 });
    return { cursor, page_token: next_page_token, page: await shop.poll({ cursor }), status: await shop.status() };
  });
  const changes = {
    store: async () => (await rename(dir, join(root, 'store')), (dir = join(root, 'store'))),
    named: () => configure(dir, { name: 'named' }),
    shop: () => configure(dir, { name: 'shop' }),
  };
  for (const [name, change] of Object.entries(changes)) {
    await change();
    await within(dir, async (shop) => {
      const [{ graph, timeline }] = (await shop.status()).targets;
      expect([graph, timeline[0]]).toEqual([name, before.status.targets[0].timeline[0]]);
      expect(outcomes(await shop.sync())).toEqual(SKIPPED);
      expect(await shop.poll({ cursor: before.cursor })).toEqual(before.page);
      expect((await shop.poll({ page_token: before.page_token })).blocks).toHaveLength(1);
      expect(await shop.branches()).toEqual(['fork', 'main']);
    });
  }
});

test('a daemon follows a new name, also during a sync, and so does a location that is open', async () => {
  const shop = await serveShop({}, SHOP, { configStillMs: 30 });
  const cursor = await shop.head();
  const waiting = shop.poll({ cursor, wait: FOREVER });
  await shop.parked(1);
  await shop.project.sql('delete from orders where id = 1');
  const state = holdNext(shop.store, 'readState');
  const cutOff = shop.post('sync');
  await state.reached;
  await shop.project.configure(daemonConfig({ name: 'store' }));
  const renamed = shop.post('/graphs/store/sync');
  await waiting;
  state.release();
  expect([verdict(await cutOff), (await renamed).body.ok]).toEqual(['404 not_found', true]);
  expect(blocksOf((await shop.get('/graphs/store/changes', { cursor })).body)).toEqual([['delete orders 1']]);
  expect([verdict(await shop.poll()), await shop.store.listGraphs()]).toEqual(['404 not_found', ['store']]);
  await shop.stop();

  const location = await shop.project.open();
  await shop.project.configure(daemonConfig({ name: 'market' }));
  expect(await location.sync()).toMatchObject({ graph: 'market', commit: null });
});

test('a store that is outside the folder, holds several graphs or holds a guest is not renamed', async () => {
  const root = await tempDir();
  const outside = await folder(root, 'outside', { store: '../shared' });
  const linked = await folder(root, 'linked');
  await mkdir(join(root, 'elsewhere'));
  await symlink(join(root, 'elsewhere'), join(linked, '.tiptoe'));
  const several = await folder(root, 'several', { locations: ['../outside'] });
  for (const [dir, config] of [
    [outside, { store: '../shared' }],
    [linked, {}],
    [several, { locations: ['../outside'] }],
  ]) {
    await sync(dir);
    await configure(dir, { ...config, name: `new ${basename(dir)}` });
    expect(await sync(dir), dir).toEqual(READ);
  }

  const home = await folder(root, 'home');
  const guest = await folder(root, 'guest', { store: '../home/.tiptoe' });
  expect([await sync(guest), await sync(home), await sync(guest)]).toEqual([READ, READ, SKIPPED]);
});

test('two projects with one folder name and one store are refused, and one that moved is not', async () => {
  const root = await tempDir();
  const store = join(root, 'store');
  const [first, second] = [await folder(root, 'a/shop', { store }), await folder(root, 'b/shop', { store })];
  await sync(first);
  const refusal = { code: 'bad_config', message: expect.stringContaining(first) };
  await expect(sync(second)).rejects.toMatchObject(refusal);
  await configure(second, { store, name: 'shop' });
  await expect(sync(second)).rejects.toMatchObject(refusal);
  await configure(second, {});
  await expect(sync(await folder(root, 'lister', { store, locations: [second] }))).rejects.toMatchObject(refusal);
  await configure(second, { store, name: 'second' });
  expect([await sync(second), await sync(first)]).toEqual([READ, SKIPPED]);

  await rename(join(root, 'a'), join(root, 'c'));
  expect([existsSync(first), await sync(join(root, 'c/shop'))]).toEqual([false, HELD]);
  expect(outcomes(await within(join(root, 'c/shop'), (location) => location.sync({ accept: true })))).toEqual(SKIPPED);
});

test('two projects with one `name` do not merge in an embedded store outside their folders', async () => {
  const root = await tempDir();
  const config = { name: 'shop', store: join(root, 'store') };
  const [first, second] = [await folder(root, 'a/shop', config), await folder(root, 'b/shop', config)];
  await runSql(join(second, DUCKDB_TARGET.path), 'delete from orders');
  expect([await sync(first), await sync(second), await sync(first)]).toEqual([READ, HELD, SKIPPED]);
});
