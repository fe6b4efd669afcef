import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createProject } from '../support/project.js';
import {
  FOREVER,
  SHOP,
  daemonConfig,
  holdNext,
  httpTo,
  serveHere,
  serveShop,
  serveUnsynced,
  verdict,
} from '../support/server.js';

test("on SIGTERM waiters get their poll's answer at once, and the process exits, having printed no token off a terminal", async () => {
  const project = await createProject(daemonConfig(), SHOP);
  const daemon = await project.serve([], { noAuth: false, env: { TIPTOE_LOG: 'debug' } });
  const { token } = await project.json('token');
  const http = httpTo(daemon.url, token);
  const { commit } = (await http.post('sync')).body;
  const cursor = await http.head();
  const waits = [http.poll({ cursor, wait: FOREVER }), http.get('commits', { after: commit, wait: FOREVER })];
  // Browsers and load balancers open connections ahead of need.
  const unused = connect(Number(new URL(daemon.url).port), '127.0.0.1').on('error', () => {});
  await once(unused, 'connect');
  await expect.poll(() => http.metric('waiters')).toBe(2);
  expect(await daemon.stop()).toMatchObject({ code: 0, stdout: `listening on ${daemon.url}\n` });
  expect(daemon.stderr).not.toContain(token);
  const [changes, commits] = await Promise.all(waits);
  expect(changes.body).toEqual({ blocks: [], cursor, caught_up: true });
  expect(commits.body.commits).toEqual([]);
  expect(existsSync(join(project.dir, '.tiptoe', 'daemon.json'))).toBe(false);
  expect((await (await project.open()).poll({ cursor })).cursor).toBe(cursor);
});

test('a sync that is stopped is a 503, leaves nothing behind, and is done by the next daemon', async () => {
  const shop = await serveShop();
  await shop.project.sql('delete from orders');
  const run = holdNext(shop.store, 'readState', 'after');
  const sync = shop.post('sync');
  await run.reached;
  const stopped = shop.stop();
  run.release();
  expect(verdict(await sync)).toBe('503 unavailable');
  await stopped;
  expect(await shop.project.leftovers()).toEqual([]);
  const next = await serveHere(shop.project);
  expect((await next.post('sync')).body.tables).toContainEqual(expect.objectContaining({ type: 'orders', deleted: 2 }));
});

test('a request that never ends does not hold the daemon past its grace', async () => {
  const shop = await serveUnsynced({ server: { max_wait: '100ms', shutdown_grace: '400ms' } });
  const stalled = connect(Number(new URL(shop.url).port), '127.0.0.1').on('error', () => {});
  const head = 'Host: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\nExpect: 100-continue';
  stalled.write(`POST /graphs/shop/sync HTTP/1.1\r\n${head}\r\n\r\n`);
  expect(String(await once(stalled, 'data'))).toContain('100 Continue');
  await Promise.all([shop.stop(), once(stalled, 'close')]);
});
