import { connect } from 'node:net';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { FOREVER, serveUnsynced, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

/** More than the kernel's buffers take. */
const HUGE = Buffer.from(JSON.stringify({ blocks: [], cursor: 'x'.repeat(2 ** 23) }));
/** Large enough to count against the budget. A request with a `limit` gets it. */
const LARGE = JSON.stringify({ blocks: [], cursor: 'x'.repeat(2 ** 17) });
const get = (path) => `GET /graphs/shop/${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
const CALL = JSON.stringify({
  jsonrpc: '2.0',
  id: 1,
  method: 'tools/call',
  params: { name: 'changes_poll', arguments: {} },
});
const REQUESTS = {
  'a poll': get('changes'),
  'a wait': get(`changes?wait=${FOREVER}`),
  "a commit's page": get('commits/c/changes'),
  'polls in a pipeline': get('changes').repeat(3),
  'an MCP call':
    'POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n' +
    `Accept: application/json, text/event-stream\r\nContent-Length: ${CALL.length}\r\n\r\n${CALL}`,
};

/** A daemon whose pages are huge, with `stall`, which asks for one and reads only its start, and a `poll` for a large one. */
async function serveHugePages(server, pageOf = () => Buffer.from(HUGE)) {
  const shop = await serveUnsynced({ server });
  vi.spyOn(shop.graph.changes, 'poll').mockImplementation(async ({ limit }) => (limit ? Buffer.from(LARGE) : pageOf()));
  vi.spyOn(shop.graph.changes, 'commitChanges').mockImplementation(async () => pageOf());
  function stall(request) {
    const socket = connect(Number(new URL(shop.url).port), '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(request);
    return new Promise((resolve) =>
      socket.once('readable', () => resolve({ socket, status: String(socket.read(12)).slice(-3) })),
    );
  }
  return { ...shop, stall, poll: (query = {}) => shop.poll({ ...query, limit: 1 }) };
}

test('a page keeps its share of the budget until it is sent or its reader leaves', async () => {
  const shop = await serveHugePages({ max_reads: 8 });
  const others = async () => [verdict(await shop.poll()), verdict(await shop.poll({ wait: 1 }))];
  for (const [name, request] of Object.entries(REQUESTS)) {
    const { socket, status } = await shop.stall(request);
    expect([status, ...(await others())], name).toEqual(['200', '429 too_many_requests', '429 too_many_requests']);
    expect([verdict(await shop.get('snapshot')), verdict(await shop.get('/status'))]).toEqual(['200', '200']);
    if (name === 'a poll') socket.resume();
    else socket.destroy();
    await expect.poll(async () => (await shop.poll()).status, { message: name }).toBe(200);
  }
});

test('readers that share a page count it once, and it keeps a read slot', async () => {
  const shop = await serveHugePages({ max_reads: 1 }, () => HUGE);
  for (const name of ['a wait', 'a wait', 'a poll']) expect((await shop.stall(REQUESTS[name])).status).toBe('200');
  expect(verdict(await shop.get('snapshot'))).toBe('429 too_many_requests');
});

test('a stalled connection is closed after `send_timeout`, and a waiter is not', async () => {
  const shop = await serveHugePages({ max_reads: 8, send_timeout: '200ms' });
  const wait = shop.get('commits', { wait: FOREVER });
  await shop.parked(1);
  for (const name of ['a wait', 'polls in a pipeline', 'an MCP call']) {
    await shop.stall(REQUESTS[name]);
    await expect.poll(async () => (await shop.poll().catch(() => ({}))).status, { message: name }).toBe(200);
  }
  await shop.graph.sync();
  expect((await wait).body.commits).toHaveLength(1);
});
