import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { createProject } from '../support/project.js';
import { FOREVER, SHOP, blocksOf, daemonConfig, holdNext, serveShop, serveUnsynced } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

async function connectMcp({ url }, token = undefined) {
  const client = new Client({ name: 'test', version: '1' });
  const requestInit = { headers: token ? { authorization: `Bearer ${token}` } : {} };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }));
  onTestFinished(() => client.close());
  const call = async (name, args) => {
    const { content, isError = false } = await client.callTool({ name, arguments: args }, undefined, {
      timeout: 180_000,
    });
    return { isError, body: JSON.parse(content[0].text) };
  };
  return { client, call };
}

test('each tool answers as its route does', async () => {
  const shop = await serveShop();
  const { client, call } = await connectMcp(shop);
  const routes = {
    graphs_list: ['/graphs'],
    changes_poll: ['changes?start=beginning&type=orders', { graph: 'shop', start: 'beginning', type: ['orders'] }],
    commits_list: ['commits', {}],
    commit_changes: [`commits/${shop.first}/changes`, { commit: shop.first }],
    snapshot: ['snapshot'],
    rows_get: ['rows?type=orders&id=1&id=2', { type: 'orders', id: [1, '2'] }],
    rows_history: ['rows/history?type=orders&id=1', { type: 'orders', id: '1' }],
    rows_edges: ['rows/edges?type=orders&id=1', { type: 'orders', id: 1 }],
    diff: ['diff?base_at=2020-01-01', { base_at: '2020-01-01' }],
    query: ['query', { sql: 'from orders order by id' }],
    suggest: ['suggest'],
    branches_list: ['branches', {}],
    credits: ['credits?until=2026-01-01', { until: '2026-01-01' }],
  };
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(Object.keys(routes));
  expect(tools[1].inputSchema.properties).toHaveProperty('wait');
  for (const [name, [path, args]] of Object.entries(routes))
    expect(await call(name, args), name).toEqual({
      isError: false,
      body: (await (args?.sql ? shop.post(path, args) : shop.get(path))).body,
    });
  for (const query of [{ cursor: 'x' }, { wait: 601 }, { branch: 'nothing' }, { limit: 9000 }])
    expect(await call('changes_poll', query)).toEqual({ isError: true, body: (await shop.poll(query)).body });
  expect((await client.callTool({ name: 'changes_poll', arguments: { set: 'x' } })).isError).toBe(true);

  const headers = { accept: 'application/json, text/event-stream' };
  expect((await shop.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'ping' }, { headers })).status).toBe(200);
  expect((await shop.get('/mcp')).status).toBe(405);
});

test('changes_poll waits, on the same budget as HTTP, and a client that leaves frees its slot', async () => {
  const shop = await serveShop({ server: { max_waiters: 1 } });
  const [leaver, stayer] = [await connectMcp(shop), await connectMcp(shop)];
  const cursor = await shop.head();
  const left = leaver.call('changes_poll', { cursor, wait: FOREVER }).catch(() => 'left');
  await shop.parked(1);
  expect(await shop.poll({ wait: 1 })).toMatchObject({ status: 429, text: expect.stringContaining('max_waiters') });
  expect(await stayer.call('changes_poll', { wait: 1 })).toMatchObject({ body: { code: 'too_many_requests' } });
  await leaver.client.close();
  expect(await left).toBe('left');
  await shop.parked(0);

  const wait = stayer.call('changes_poll', { cursor, wait: FOREVER });
  await shop.parked(1);
  await shop.commit('delete from orders where id = 1');
  expect(blocksOf((await wait).body)).toEqual([['delete orders 1']]);
});

test('equal calls of changes_poll share a read slot', async () => {
  const shop = await serveUnsynced({ server: { max_reads: 1 } });
  const { call } = await connectMcp(shop);
  const held = holdNext(shop.graph.changes, 'poll');
  const first = call('changes_poll', { start: 'beginning' });
  await held.reached;
  const second = await call('changes_poll', { start: 'beginning' });
  expect((await call('snapshot', {})).body.error).toContain('max_reads');
  held.release();
  expect(second).toEqual(await first);
});

test('tools keep to the access rules, also at the end of a wait', async () => {
  const finance = await createProject(daemonConfig({ name: 'finance' }), SHOP);
  const configWith = (allow) => ({
    locations: [finance.dir],
    server: { actors: { agent: { token: 'agent-token', allow, graphs: 'shop' } } },
  });
  const shop = await serveUnsynced(configWith('read'));
  await expect(connectMcp(shop)).rejects.toThrow('unauthorized');
  const { call } = await connectMcp(shop, 'agent-token');
  const forbidden = { isError: true, body: { code: 'forbidden', error: expect.any(String) } };
  expect((await call('graphs_list', {})).body.graphs).toEqual([{ graph_id: 'shop' }]);
  expect(await call('changes_poll', { graph: 'finance' })).toEqual(forbidden);

  const wait = call('changes_poll', { wait: FOREVER });
  await shop.parked(1);
  await shop.project.configure(daemonConfig(configWith('status')));
  await shop.reload();
  await shop.graph.sync();
  expect(await wait).toEqual(forbidden);
});
