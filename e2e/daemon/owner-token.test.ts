import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { findDaemon } from '../../src/location/daemon-file.js';
import { STORES } from '../support/mirror.js';
import { createProject } from '../support/project.js';
import { FOREVER, SHOP, daemonConfig, httpTo, serveHere, verdict } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const AUTH = { noAuth: false };
const ACTORS = { app: { token: 'of-app', allow: 'read' } };
const PUBLIC = ['/healthz', '/readyz', '/openapi.json'];

describe.for(quickOrSoak(['embedded'], Object.keys(STORES)))('on the %s store', (kind) => {
  test('`tiptoe token` prints one token with or without a daemon, and --new replaces it at once', async () => {
    const project = await createProject(daemonConfig(await STORES[kind]()), SHOP);
    const token = (await project.run('token')).stdout.trim();
    const daemon = await serveHere(project, AUTH);
    const old = httpTo(daemon.url, token);
    expect(verdict(await old.as(undefined).poll())).toBe('401 unauthorized');
    expect(await project.json('token')).toEqual({ token });
    const cursor = await old.head();
    const waiting = old.poll({ cursor, wait: FOREVER });
    await daemon.parked(1);

    const { token: next } = await project.json('token', '--new');
    expect(verdict(await old.poll())).toBe('401 unauthorized');
    await old.as(next).post('sync');
    expect(verdict(await waiting)).toBe('401 unauthorized');
    await daemon.stop();
    for (const secret of [token, next]) expect(JSON.stringify(daemon.logs)).not.toContain(secret);

    const restarted = await serveHere(project, { ...AUTH, token: next });
    expect((await restarted.poll({ cursor })).body.blocks).toMatchObject([{ cause: { actor_id: 'owner' } }]);
  });

  test('it opens every route that is not public, and none while an actor is set', async () => {
    const config = daemonConfig(await STORES[kind]());
    const shop = await serveHere(await createProject(config), AUTH);
    const owner = shop.as(await shop.host.ownerToken.read());
    const { paths } = (await shop.get('/openapi.json')).body;
    const routes = Object.entries(paths)
      .filter(([path]) => !PUBLIC.includes(path))
      .flatMap(([path, methods]) => Object.keys(methods).map((method) => [method.toUpperCase(), path]))
      .map(([method, path]) => [method, path.replace('{graph}', 'shop').replace(/{\w+}/, 'x')]);
    const refusals = async (http) => {
      const statuses = [];
      for (const route of routes) statuses.push((await http.call(...route)).status);
      return [...new Set(statuses.map((status) => ([401, 403].includes(status) ? status : 'let in')))];
    };
    expect([await refusals(shop), await refusals(shop.as('guess'))]).toEqual([[401], [401]]);
    expect(await refusals(owner)).toEqual(['let in']);
    expect((await shop.poll()).body.error).toContain('tiptoe token');
    for (const path of PUBLIC) expect((await shop.get(path)).status).toBe(200);
    expect(verdict(await owner.post('/local/token', { replace: true }))).toBe('403 forbidden');

    await shop.project.configure({ ...config, server: { actors: ACTORS } });
    await shop.reload();
    expect(await refusals(owner)).toEqual([401]);
    await shop.project.configure(config);
    await shop.reload();
    expect([await refusals(shop), await refusals(owner)]).toEqual([[401], ['let in']]);
  });
});

test("another store's token is refused, and --no-auth does not override actors", async () => {
  const shop = await serveHere(await createProject(daemonConfig()), AUTH);
  const guarded = await serveHere(await createProject(daemonConfig({ server: { actors: ACTORS } })), { noAuth: true });
  expect(verdict(await shop.as(await guarded.host.ownerToken.read()).poll())).toBe('401 unauthorized');
  expect(verdict(await guarded.poll())).toBe('401 unauthorized');
  expect(await guarded.project.run('token')).toMatchObject({ code: 0, stderr: expect.stringContaining('refuses') });
  expect(await guarded.project.run('token', '--server', guarded.url)).toMatchObject({ code: 2, stdout: '' });
});

test('on a terminal, serve prints a link with the token, and a program that takes over its port after a kill is sent no secret', async () => {
  const project = await createProject(daemonConfig());
  const terminal = join(project.dir, 'terminal.cjs');
  await writeFile(terminal, 'process.stdout.isTTY = true;');
  const daemon = await project.serve([], { ...AUTH, env: { NODE_OPTIONS: `--require ${terminal}` } });
  const [, url, token] = await daemon.printed(/(http\S+)\/#token=(\S+)\n/);
  expect((await httpTo(url, token).poll()).status).toBe(200);
  const location = await project.open();
  expect((await location.snapshot()).types).toEqual([]);
  const { text: ready } = await httpTo(daemon.url).get('/readyz');
  expect((await daemon.stop('SIGKILL')).stderr).not.toContain(token);

  const heard = [];
  const stranger = createServer(({ url, headers }, response) => (heard.push({ url, headers }), response.end(ready)));
  await once(stranger.listen(Number(new URL(daemon.url).port), '127.0.0.1'), 'listening');
  onTestFinished(() => void stranger.close().closeAllConnections());
  const store = join(project.dir, '.tiptoe');
  await expect(location.snapshot()).rejects.toMatchObject({ code: 'unavailable' });
  expect(await findDaemon(store)).toBeUndefined();
  expect(heard).not.toEqual([]);
  expect(JSON.stringify(heard)).not.toContain(JSON.parse(await readFile(join(store, 'daemon.json'), 'utf8')).secret);
});
