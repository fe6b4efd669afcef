import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { Client, follow } from '../../src/client/index.js';
import { Replica } from '../support/replica.js';
import { FOREVER, blocksOf, daemonConfig, serveHere, serveShop } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const CONTRACT = { 'Tiptoe-Http-Api': '1' };
const page = (cursor) => ({ body: { blocks: [], cursor, caught_up: true } });

/** A server that gives these answers in turn, and records each request's query and time. */
async function scripted(headers, answers) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ query: Object.fromEntries(new URL(request.url, url).searchParams), at: performance.now() });
    const { status = 200, body = 'Not JSON', cut, ...own } = answers.shift();
    if (cut) return void response.writeHead(200).write('{"blocks":', () => response.destroy());
    response.writeHead(status, own.headers ?? headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, graph: 'shop', requests, waits: () => requests.map(({ query }) => query.wait) };
}

async function cursorsUntil(last, options) {
  const cursors = [];
  for await (const { cursor } of follow(options)) if (cursors.push(cursor) && cursor === last) break;
  return cursors;
}

test('follow pages, waits, outlasts a restart with a lower max_wait, and ends on its signal', async () => {
  const shop = await serveShop();
  const stop = new AbortController();
  const replica = new Replica();
  const retries = [];
  const options = { url: shop.url, start: 'beginning', limit: 1, wait: FOREVER, signal: stop.signal };
  const following = (async () => {
    for await (const { blocks } of follow({ ...options, onRetry: (error) => retries.push(error.code) }))
      for (const change of blocks.flatMap(({ changes }) => changes)) replica.apply(change);
  })();
  await shop.parked(1);
  expect(replica.rows('orders').size).toBe(2);
  await shop.commit('insert into orders values (3, 1, 30), (4, 1, 40)');
  await expect.poll(() => replica.rows('orders').size).toBe(4);

  await shop.stop();
  await expect.poll(() => retries).toContain('unavailable');
  await shop.project.configure(daemonConfig({ server: { max_wait: '5m' } }));
  const next = await serveHere(shop.project, { port: Number(new URL(shop.url).port) });
  await Promise.race([next.parked(1), following]);
  await next.commit('delete from orders');
  await expect.poll(() => replica.rows('orders').size).toBe(0);
  await next.parked(1);
  stop.abort();
  await following;
  await next.parked(0);
});

test('follow honours Retry-After, backs off on other failures, and keeps its place', async () => {
  const server = await scripted(CONTRACT, [
    page('a'),
    { status: 429, headers: { ...CONTRACT, 'Retry-After': '1' } },
    page('b'),
    { status: 502, headers: {} },
    { status: 503 },
    page('c'),
    { cut: true },
    page('d'),
  ]);
  expect(await cursorsUntil('d', server)).toEqual(['a', 'b', 'c', 'd']);
  const { requests } = server;
  expect(requests.map(({ query }) => query.cursor)).toEqual([undefined, ...'aabbbcc']);
  const pauseAfter = (i) => requests[i + 1].at - requests[i].at;
  for (const [i, leastMs] of [
    [1, 1000],
    [3, 250],
    [4, 500],
    [6, 250],
  ])
    expect(pauseAfter(i)).toBeGreaterThan(leastMs - 2);
  expect(server.waits().slice(0, 7)).toEqual([undefined, ...Array(6).fill('20')]);
});

test('a server that answers a wait at once is not hammered', async () => {
  const server = await scripted(CONTRACT, [...'aab'].map(page));
  expect(await cursorsUntil('b', server)).toEqual(['a', 'b']);
  expect(server.requests[2].at - server.requests[0].at).toBeGreaterThan(990);
});

test("a new client's first poll is one request, with its wait", async () => {
  const server = await scripted(CONTRACT, [page('a')]);
  await new Client(server).poll({ wait: 5 });
  expect(server.waits()).toEqual(['5']);
});

test('an error that waiting cannot cure ends follow, with its code and details', async () => {
  const shop = await serveShop();
  const cursor = await shop.head();
  const commit = await shop.commit('alter table orders drop column total');
  await expect(shop.client.follow({ cursor }).next()).rejects.toMatchObject({
    name: 'TiptoeError',
    code: 'conflict',
    details: { change_diff_refusal: { graph_commit_id: commit } },
  });
  await expect(shop.client.follow({ cursor: 'x' }).next()).rejects.toMatchObject({ code: 'bad_request' });
  const tooLong = new Client({ url: shop.url }).poll({ cursor, schema: 'continue', wait: 601 });
  await expect(tooLong).rejects.toThrow('max_wait');
});

test("a new client's first wait is checked as a later one is, and its first poll waits from the head that it first saw", async () => {
  const shop = await serveShop();
  const newClient = () => new Client({ url: shop.url, graph: 'shop' });
  await expect(newClient().commits({ wait: 601 })).rejects.toThrow('max_wait');
  expect((await newClient().commits({ wait: FOREVER })).commits).toHaveLength(1);

  const wait = shop.client.poll({ wait: FOREVER });
  await shop.parked(1);
  await shop.commit('delete from orders where id = 1');
  expect(blocksOf(await wait)).toEqual([['delete orders 1']]);
});

test('a baseline that ends without its closing line is an error', async () => {
  const server = await scripted(CONTRACT, [{ body: '{"type":"t","id":"1","data":{}}\n' }]);
  await expect(Replica.fromBaseline(new Client(server).baseline())).rejects.toThrow('cut short');
});

test('a signal also stops the request that finds the graph', async () => {
  const { url, requests } = await scripted(CONTRACT, Array(5).fill({ body: { graphs: [{ graph_id: 'shop' }] } }));
  const options = { signal: AbortSignal.abort() };
  for (const call of ['poll', 'commits', 'sync', 'verify'])
    await expect(new Client({ url })[call](undefined, options)).rejects.toMatchObject({ name: 'AbortError' });
  await expect(new Client({ url }).baseline({}, options).next()).rejects.toMatchObject({ name: 'AbortError' });
  expect(requests).toEqual([]);
});
