import { generateKeyPairSync } from 'node:crypto';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SignJWT, UnsecuredJWT } from 'jose';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../../src/client/index.js';
import { createProject } from '../support/project.js';
import {
  FOREVER,
  SHOP,
  daemonConfig,
  httpTo,
  serveHere,
  serveShop,
  serveUnsynced,
  verdict,
} from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const ACTIONS = ['read', 'export', 'sync', 'branch', 'status', 'query'];
const ROUTES = {
  'GET /graphs': 'read',
  'GET /graphs/{graph}/changes': 'read',
  'GET /graphs/{graph}/commits': 'read',
  'GET /graphs/{graph}/commits/{commit}/changes': 'read',
  'GET /graphs/{graph}/snapshot': 'read',
  'GET /graphs/{graph}/branches': 'read',
  'GET /graphs/{graph}/rows': 'read',
  'GET /graphs/{graph}/rows/history': 'read',
  'GET /graphs/{graph}/rows/edges': 'read',
  'GET /graphs/{graph}/diff': 'read',
  'POST /mcp': ['read', 'query'],
  'POST /graphs/{graph}/changes/baseline': 'export',
  'POST /graphs/{graph}/sync': 'sync',
  'POST /graphs/{graph}/verify': 'sync',
  'POST /graphs/{graph}/doctor': 'sync',
  'POST /graphs/{graph}/deliver': 'sync',
  'POST /graphs/{graph}/branches': 'branch',
  'DELETE /graphs/{graph}/branches/{branch}': 'branch',
  'POST /graphs/{graph}/history/trim': 'branch',
  'POST /graphs/{graph}/query': 'query',
  'GET /graphs/{graph}/credits': 'status',
  'GET /graphs/{graph}/suggest': 'read',
  'GET /status': 'status',
  'GET /metrics': 'status',
};
const PUBLIC = ['/', '/healthz', '/readyz', '/openapi.json'];
const refusal = (code) => ({ code, error: expect.any(String) });

const issuer = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const PUBLIC_PEM = issuer.publicKey.export({ type: 'spki', format: 'pem' });
const claims = (more) => ({ sub: 'app', iss: 'acme', aud: 'tiptoe', exp: Date.now() / 1000 + 3600, ...more });
const jwt = (more = {}, key = issuer.privateKey, alg = 'ES256') =>
  new SignJWT(claims(more)).setProtectedHeader({ alg }).sign(key);

async function serveWithJwt() {
  const jwt = { public_key_path: 'issuer.pem', issuer: 'acme', audience: 'tiptoe' };
  const project = await createProject(daemonConfig({ server: { jwt, actors: { app: { allow: 'read' } } } }), SHOP);
  await writeFile(join(project.dir, 'issuer.pem'), `\ufeff${PUBLIC_PEM.replaceAll('\n', '\r\n')}`);
  return serveHere(project);
}

test('every route asks for its own action, and only four are public', async () => {
  const actors = Object.fromEntries(ACTIONS.map((action) => [action, { token: `may-${action}`, allow: action }]));
  actors.both = { token: 'both', allow: ['sync', 'branch'] };
  const shop = await serveUnsynced({ server: { actors } });
  const { paths } = (await shop.get('/openapi.json')).body;
  const guarded = Object.entries(paths).filter(([path]) => !PUBLIC.includes(path));
  const listed = guarded.flatMap(([path, methods]) => Object.keys(methods).map((m) => `${m.toUpperCase()} ${path}`));
  expect(listed.sort()).toEqual(Object.keys(ROUTES).sort());
  for (const [route, needed] of Object.entries(ROUTES)) {
    const [method, path] = route.replace('{graph}', 'shop').replace(/{\w+}/, 'x').split(' ');
    for (const token of [undefined, 'may', 'may-read2']) {
      const { body, headers } = await shop.as(token).call(method, path);
      expect([body, headers.get('www-authenticate')], route).toEqual([refusal('unauthorized'), 'Bearer']);
    }
    for (const action of ACTIONS) {
      const { status } = await shop.as(`may-${action}`).call(method, path);
      expect([401, 403].includes(status) && status, `${route} as ${action}`).toBe(
        ![needed].flat().includes(action) && 403,
      );
    }
  }
  for (const path of PUBLIC.slice(1)) expect((await shop.get(path)).status).toBe(200);
  expect((await shop.as('may-sync').post('sync', { prune: true, tables: ['orders'] })).status).toBe(403);
  expect((await shop.as('may-sync').post('sync', { accept: true })).body.error).toContain('not allowed `branch`');
  expect((await shop.as('both').post('sync', { accept: true })).status).toBe(200);
  await shop.project.sql('delete from orders');
  await shop.as('may-sync').post('sync');
  expect((await shop.as('may-read').get('commits')).body.commits.at(-1).actor_id).toBe('sync');
});

test('an actor sees only its graphs, in every listing', async () => {
  const finance = await createProject(daemonConfig({ name: 'finance' }), SHOP);
  const actors = { clerk: { token: 'clerk-token', allow: ACTIONS, graphs: ['finance'] } };
  const clerk = await serveShop({ locations: [finance.dir], server: { actors } }, SHOP, { token: 'clerk-token' });
  expect((await clerk.get('/graphs')).body.graphs).toEqual([{ graph_id: 'finance' }]);
  expect((await clerk.get('/graphs/finance/changes')).status).toBe(200);
  for (const path of ['changes', '/graphs/nothing/changes', '/status?graph=shop'])
    expect(verdict(await clerk.get(path))).toBe('403 forbidden');
  for (const path of ['/status', '/metrics']) {
    const { text } = await clerk.get(path);
    expect([text.includes('"finance"'), text.includes('"shop"')]).toEqual([true, false]);
  }
});

test('a client whose token may not list the graphs is told to name one', async () => {
  const token = 's'.repeat(32);
  const { url } = await serveUnsynced({ server: { actors: { cron: { token, allow: 'sync' } } } });
  await expect(new Client({ url, token }).sync()).rejects.toMatchObject({
    code: 'forbidden',
    message: expect.stringContaining('--graph'),
  });
  expect((await new Client({ url, token, graph: 'shop' }).sync()).ok).toBe(true);
});

test('a JWT names an actor, and must have the right key, issuer, audience and a future exp', async () => {
  const shop = await serveWithJwt();
  expect((await shop.as(await jwt()).poll()).status).toBe(200);
  expect((await shop.as(await jwt()).post('sync')).status).toBe(403);
  for (const sub of ['stranger', 'local', '__proto__'])
    expect((await shop.as(await jwt({ sub })).poll()).status).toBe(403);
  const bad = await Promise.all([
    jwt({ exp: undefined }),
    jwt({ exp: Date.now() / 1000 - 1 }),
    jwt({ sub: undefined }),
    jwt({ iss: 'other' }),
    jwt({ aud: 'other' }),
    jwt({}, generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey),
    jwt({}, Buffer.from(PUBLIC_PEM), 'HS256'),
    new UnsecuredJWT(claims()).encode(),
  ]);
  for (const token of bad) {
    const { body, text } = await shop.as(token).poll();
    expect(body).toEqual(refusal('unauthorized'));
    expect(text).not.toContain(token.split('.')[1]);
  }
});

test('a token that expires during a wait gets a 401 and no blocks, at a commit and at the timeout', async () => {
  const shop = await serveWithJwt();
  await shop.graph.createBranch({ name: 'quiet' });
  const app = shop.as(await jwt());
  const [woken, timedOut] = [app.poll({ wait: FOREVER }), app.poll({ branch: 'quiet', wait: FOREVER })];
  await shop.parked(2);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_601_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  await shop.graph.sync();
  expect((await woken).body).toEqual(refusal('unauthorized'));
  // This ends the wait as its timer would.
  shop.graph.heads.release();
  expect((await timedOut).body).toEqual(refusal('unauthorized'));
});

test('SIGHUP reloads actors, for waiters too, and no secret is ever shown', async () => {
  const env = { APP_TOKEN: 'secret-of-app', TIPTOE_LOG: 'debug' };
  const admin = { token: 'secret-of-admin', allow: ACTIONS };
  const configWith = (actors) => daemonConfig({ server: { actors } });
  const actors = {
    admin,
    app: { token: '${APP_TOKEN}', allow: 'read' },
    old: { token: 'secret-of-old', allow: 'read' },
  };
  const project = await createProject(configWith(actors), SHOP);
  const daemon = await project.serve([], { env });
  const http = httpTo(daemon.url, admin.token);
  const reload = async (saying) => {
    const before = daemon.stderr.split(saying).length;
    daemon.child.kill('SIGHUP');
    await expect.poll(() => daemon.stderr.split(saying).length).toBe(before + 1);
  };
  const waits = ['secret-of-app', 'secret-of-old'].map((token) => http.as(token).poll({ wait: FOREVER }));
  await expect.poll(() => http.metric('waiters')).toBe(2);
  await project.configure(configWith({ admin, app: { ...actors.app, allow: 'status' } }));
  await reload('reloaded the actors');
  await http.post('sync');
  const answers = await Promise.all(waits);
  expect(answers.map(({ body }) => body)).toEqual([refusal('forbidden'), refusal('unauthorized')]);

  const file = join(project.dir, 'tiptoe.yaml');
  await writeFile(file, (await readFile(file, 'utf8')).replace(admin.token, `"${admin.token}`));
  await reload('The old actors stay');
  answers.push(await http.get('/status'), await http.get('/metrics'), await http.as('secret-of-nobody').poll());
  expect(answers.slice(2).map(({ status }) => status)).toEqual([200, 200, 401]);

  await project.configure(configWith({}));
  await reload('reloaded the actors');
  expect((await http.as(undefined).poll()).status).toBe(401);

  const daemonFile = join(project.dir, '.tiptoe', 'daemon.json');
  expect((await stat(daemonFile)).mode & 0o777).toBe(0o600);
  const { secret } = JSON.parse(await readFile(daemonFile, 'utf8'));
  const { stdout, stderr } = await daemon.stop();
  const shown = [stdout, stderr, ...answers.map(({ text }) => text)].join();
  expect(shown).not.toContain('secret-of');
  expect(shown).not.toContain(secret);
});

test('with no actors it refuses a foreign Host or Origin, and listens on loopback only', async () => {
  const shop = await serveUnsynced();
  const { host, port } = new URL(shop.url);
  const statusWith = async (headers, line = 'GET /graphs/shop/changes') =>
    Number((await shop.raw(`${line} HTTP/1.1\r\n${headers}\r\nConnection: close\r\n\r\n`)).split(' ')[1]);
  for (const own of [host, `localhost:${port}`, `[::1]:${port}`])
    expect(await statusWith(`Host: ${own}\r\nOrigin: http://${own}`)).toBe(200);
  for (const foreign of ['site.example', `127.0.0.1.site.example:${port}`, `localhost.site.example:${port}`])
    expect(await statusWith(`Host: ${foreign}`)).toBe(403);
  for (const origin of ['https://site.example', 'null', 'http://127.0.0.1:1'])
    for (const line of ['POST /graphs/shop/sync', 'POST /mcp', 'GET /status'])
      expect(await statusWith(`Host: ${host}\r\nOrigin: ${origin}`, line)).toBe(403);
  expect(await shop.metric('syncs_total')).toBe(0);

  const exposed = serveHere(await createProject(), { listen: { host: '0.0.0.0', port: 0 } });
  await expect(exposed).rejects.toMatchObject({
    code: 'bad_config',
    message: expect.stringContaining('server.actors'),
  });
});
