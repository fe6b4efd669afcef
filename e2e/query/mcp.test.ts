import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as Client2025 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as StdioTransport2025 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { BIN, createProject } from '../support/project.js';
import { FOREVER, WITH_EDGE, serveHere, serveShop } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { SLEEP, queryProcesses, queued, syncedShop } from './support.js';

beforeEach(warmSources);

const INFO = { name: 'test', version: '1' };
const newClient = () => new Client(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
const commandIn = ({ dir }) => ({ command: process.execPath, args: [BIN, 'mcp', '--project', dir] });
/** The SDK starts a second process to ask for the revision, unless its transport is a subclass. */
const Transport = quickOrSoak(class extends StdioClientTransport {}, StdioClientTransport);

async function connected(client, transport) {
  await client.connect(transport);
  onTestFinished(() => client.close());
  /** The client holds the result to the tool's output schema, once it has listed the tools. */
  async function call(name, args = {}, options = undefined) {
    const { content, structuredContent, isError } = await client.callTool({ name, arguments: args }, options);
    if (!isError) expect(structuredContent).toEqual(JSON.parse(content[0].text));
    return JSON.parse(content[0].text);
  }
  return { call, tools: (await client.listTools()).tools };
}

async function expectEveryTool({ call, tools }) {
  for (const { name, annotations, outputSchema } of tools)
    expect([annotations.readOnlyHint, outputSchema.type], name).toEqual([true, 'object']);
  const { head_commit_id: commit, types } = await call('snapshot');
  expect(types.at(-1)).toMatchObject({ from: 'orders', via: ['customer'], to: 'customers' });
  expect(await call('graphs_list')).toEqual({ graphs: [{ graph_id: 'shop' }] });
  expect(await call('branches_list')).toEqual({ branches: ['main'] });
  expect((await call('commits_list')).last_commit_id).toBe(commit);
  expect((await call('commit_changes', { commit })).changes).toHaveLength(6);
  expect((await call('changes_poll', { start: 'beginning' })).blocks).toHaveLength(1);
  expect(await call('query', { sql: 'select sum(total) from orders where id > $1', params: [0] })).toMatchObject({
    commit,
    rows: [['30']],
  });
  expect(await call('query', { sql: 'drop table orders' })).toMatchObject({ code: 'bad_request' });
  expect(await call('snapshot', { graph: 'nothing' })).toMatchObject({ code: 'not_found' });
}

test('a daemon serves the 2026 revision, and a cancelled query is stopped', async () => {
  const actors = { agent: { token: 'a', allow: ['read', 'query'] }, reader: { token: 'r', allow: 'read' } };
  const shop = await serveShop({ ...WITH_EDGE, server: { actors, query: { timeout: '10m' } } });
  const as = (token) =>
    connected(
      newClient(),
      new StreamableHTTPClientTransport(new URL('/mcp', shop.url), {
        requestInit: { headers: { authorization: `Bearer ${token}` } },
      }),
    );
  const agent = await as('a');
  await expectEveryTool(agent);
  expect(await (await as('r')).call('query', { sql: 'select 1' })).toMatchObject({ code: 'forbidden' });

  const cancel = new AbortController();
  void agent.call('query', { sql: SLEEP }, { signal: cancel.signal }).catch(() => undefined);
  await queued(shop, 1);
  cancel.abort();
  await queued(shop, 0);
});

test('`tiptoe mcp` serves the 2026 revision, alone and then through a daemon that starts later', async () => {
  const project = await syncedShop(WITH_EDGE);
  const agent = await connected(newClient(), new Transport(commandIn(project)));
  await expectEveryTool(agent);
  await serveHere(project);
  await expectEveryTool(agent);
});

test('`tiptoe mcp` serves a 2025 client, and blocks no sync while it waits or runs a query', async () => {
  const project = await syncedShop({ ...WITH_EDGE, server: { query: { timeout: '10m' } } });
  const transport = new StdioTransport2025(commandIn(project));
  const agent = await connected(new Client2025(INFO), transport);
  const { cursor } = await agent.call('changes_poll');
  void agent.call('query', { sql: `${SLEEP}, orders` }).catch(() => undefined);
  const waits = [
    agent.call('changes_poll', { cursor, wait: FOREVER }),
    agent.call('commits_list', { after: project.first, wait: FOREVER }),
  ];
  await expect.poll(() => queryProcesses(transport.pid)).toHaveLength(1);
  await project.sql('delete from orders where id = 1');
  const location = await project.open();
  const next = (await location.sync().finally(() => location.close())).commit;
  const [{ blocks }, { commits }] = await Promise.all(waits);
  expect([blocks[0].cause.graph_commit_id, commits[0].graph_commit_id]).toEqual([next, next]);
  expect((await agent.call('query', { sql: 'select id from orders' })).rows).toEqual([[2]]);
  const { rows, truncated } = await agent.call('query', { sql: `select repeat('"', 500000) from range(4)` });
  expect([rows.length, truncated]).toEqual([3, true]);
});

test('`tiptoe mcp` ends with its input, and refuses a folder with no config', async () => {
  const project = await createProject();
  const run = project.start(['mcp']);
  run.child.stdin.end();
  expect(await run.exited).toMatchObject({ code: 0, stdout: '' });
  expect(await project.run('mcp', '--project', 'nowhere')).toMatchObject({ code: 2, stdout: '' });
});
