import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { createProject } from '../support/project.js';
import { SHOP, blocksOf, daemonConfig, serveHere } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

test('a location syncs, polls and follows in this process, and closing it ends follow', async () => {
  const shop = await (await createProject({}, SHOP)).open();
  const pages = shop.follow();
  const { cursor } = (await pages.next()).value;
  const waiting = pages.next();
  await shop.sync();
  expect((await waiting).value).toEqual(await shop.poll({ cursor }));
  await expect(shop.poll({ limit: 0 })).rejects.toMatchObject({ name: 'TiptoeError', code: 'bad_request' });
  const last = pages.next();
  await shop.close();
  expect((await last).done).toBe(true);
});

test('a location goes through the daemon that holds its store, also after a kill, a restart and a new name, and a second daemon is refused', async () => {
  const config = daemonConfig({ server: { actors: { app: { token: 'x', allow: 'read' } } } });
  const project = await createProject(config, SHOP);
  const daemon = await project.serve();
  await expect(serveHere(project)).rejects.toThrow(daemon.url);
  const shop = await project.open();
  expect(shop.holdsStore).toBe(false);
  const { cursor } = await shop.poll();
  const waiting = shop.follow({ cursor }).next();
  await daemon.stop('SIGKILL');
  await expect(shop.poll()).rejects.toMatchObject({ code: 'unavailable' });
  expect(existsSync(join(project.dir, '.tiptoe', 'daemon.json'))).toBe(true);
  const next = await serveHere(project, { configStillMs: 30 });
  await shop.sync();
  expect([next.runsOf(), blocksOf((await waiting).value)]).toMatchObject([1, [{ length: 4 }]]);
  await project.configure({ ...config, name: 'market' });
  expect(await shop.sync()).toMatchObject({ graph: 'market', commit: null });
});

test('upkeep calls name a field that is missing, and pass over one too many', async () => {
  const shop = await (await createProject()).open();
  await expect(shop.createBranch({})).rejects.toThrow('name is not valid');
  await expect(shop.trimHistory({})).rejects.toThrow('before is not valid');
  await shop.createBranch({ name: 'fork', note: 'mine' });
  expect((await shop.branches()).sort()).toEqual(['fork', 'main']);
});
