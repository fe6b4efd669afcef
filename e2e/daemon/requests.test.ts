import { once } from 'node:events';
import { request } from 'node:http';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { TiptoeError } from '../../src/model/errors.js';
import { DUCKDB_TARGET, createProject } from '../support/project.js';
import { daemonConfig, holdNext, serveUnsynced, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

test('/openapi.json lists wait, and changes only on purpose', async () => {
  const { body } = await (await serveUnsynced()).get('/openapi.json');
  for (const path of ['/graphs/{graph}/changes', '/graphs/{graph}/commits'])
    expect(body.paths[path].get.parameters.map(({ name }) => name)).toContain('wait');
  await expect(`${JSON.stringify(body, null, 2)}\n`).toMatchFileSnapshot('__snapshots__/openapi.json');
});

test('an unknown parameter or field is a 400 that names it', async () => {
  const shop = await serveUnsynced();
  for (const path of [
    'changes',
    'commits',
    'commits/x/changes',
    'snapshot',
    'branches',
    '/graphs',
    '/status',
    '/healthz',
  ])
    for (const name of ['set', 'Limit', '__proto__', 'constructor']) {
      const { status, body } = await shop.get(`${path}?${name}=1`);
      expect([status, body], `${path}?${name}`).toEqual([
        400,
        { code: 'bad_request', error: expect.stringContaining(name) },
      ]);
    }
  for (const path of ['sync', 'changes/baseline']) {
    expect((await shop.post(path, { forse: true })).body.error).toContain('forse');
    expect(verdict(await shop.post(`${path}?force=true`))).toBe('400 bad_request');
  }
  for (const query of [{ kind: 'table' }, { op: 'upsert' }, { schema: 'yes' }, { branch: ['main', 'main'] }])
    expect(verdict(await shop.poll(query))).toBe('400 bad_request');
});

test('bad bodies, huge bodies, huge URLs and broken requests get a 4xx in the usual form', async () => {
  const shop = await serveUnsynced();
  for (const body of ['{', '[]', '"x"', '{"force":"yes"}', '{"__proto__":{"force":true}}'])
    expect(verdict(await shop.post('sync', body)), body).toBe('400 bad_request');
  expect(verdict(await shop.post('sync', '{}', { headers: { 'content-type': 'text/plain' } }))).toBe('400 bad_request');
  expect(verdict(await shop.post('sync', { target: 'x'.repeat(8 * 2 ** 20) }))).toBe('413 too_large');
  expect(verdict(await shop.poll({ cursor: 'x'.repeat(200_000) }))).toBe('413 too_large');
  expect(verdict(await shop.get('/graphs/%zz/changes'))).toBe('400 bad_request');
  for (const path of ['/nothing', '/graphs/nothing/changes', '/graphs/__proto__/changes', 'changes?branch=nothing'])
    expect(verdict(await shop.get(path))).toBe('404 not_found');
  expect(await shop.raw('nonsense\r\n\r\n')).toMatch(/^HTTP\/1.1 400 .*Tiptoe-Http-Api: 1.*"code":"bad_request"/s);
  expect(await shop.raw('nonsense\r\n\r\n')).toContain('Tiptoe-Max-Wait: 600\r\n');
  expect(shop.logs).toEqual([]);
});

test('with the store down, reads and /readyz are a 503 and /healthz is well', async () => {
  const shop = await serveUnsynced();
  expect((await shop.get('/readyz')).status).toBe(200);
  for (const method of ['ping', 'findBranch'])
    vi.spyOn(shop.store, method).mockRejectedValue(new TiptoeError('unavailable', 'The store is down.'));
  for (const path of ['/readyz', 'changes', 'changes?wait=1', 'snapshot'])
    expect(verdict(await shop.get(path))).toBe('503 unavailable');
  for (const path of ['/healthz', '/metrics']) expect((await shop.get(path)).status).toBe(200);
});

test('a huge name of spaces is refused without freezing the daemon, and is not repeated whole', async () => {
  const name = `${' '.repeat(1_000_000)}x`;
  expect(new TiptoeError('not_found', `${name}. `, { hint: 'Mend it.' }).message.trim()).toBe('x. Mend it.');
  const { status, text } = await (await serveUnsynced()).post('sync', { target: name });
  expect([status, text.length < 1000]).toEqual([404, true]);
});

test('the status of a branch covers the graphs that have that target', async () => {
  const finance = await createProject(daemonConfig({ name: 'finance' }));
  const targets = { main: DUCKDB_TARGET, ci: DUCKDB_TARGET };
  const shop = await serveUnsynced({ targets, locations: [finance.dir] });
  expect((await shop.get('/status?branch=ci')).body.targets).toMatchObject([{ graph: 'shop', branch: 'ci' }]);
  for (const query of ['branch=nothing', 'graph=finance&branch=ci'])
    expect(verdict(await shop.get(`/status?${query}`))).toBe('404 not_found');
});

test.for([
  [{ prefer: 'processing' }, [102, 102]],
  [{}, []],
])('a long sync sends interim answers only when asked: %o', async ([headers, expected]) => {
  const shop = await serveUnsynced();
  const held = holdNext(shop.graph, 'sync');
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const interim = [];
  const asked = request(`${shop.url}/graphs/shop/sync`, { method: 'POST', headers, agent: false }).end();
  asked.on('information', ({ statusCode }) => interim.push(statusCode));
  await held.reached;
  vi.advanceTimersByTime(299_000);
  held.release();
  const [response] = await once(asked, 'response');
  expect([interim, response.resume().statusCode]).toEqual([expected, 200]);
});
