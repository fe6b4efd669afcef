import { createInterface } from 'node:readline';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as Client2025 } from '@modelcontextprotocol/sdk/client/index.js';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { BIN, tempDir } from '../support/project.js';
import { runCommand } from '../support/resident.js';
import { FOREVER, WITH_EDGE, serveHere, serveShop } from '../support/server.js';
import { soakTest } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { SLEEP, queryProcesses, queued, syncedShop } from './support.js';

beforeEach(warmSources);

const INFO = { name: 'test', version: '1' };
const newClient = () => new Client(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
const commandIn = ({ dir }) => ({ command: process.execPath, args: [BIN, 'mcp', '--project', dir] });

/** A transport to a command that has been started. It takes every line of stdout for a message. */
function transportTo({ child }) {
  const transport = {
    start: async () => createInterface(child.stdout).on('line', (line) => transport.onmessage(JSON.parse(line))),
    send: async (message) => child.stdin.write(`${JSON.stringify(message)}\n`),
    close: async () => transport.onclose(),
  };
  return transport;
}

async function connected(client, transport) {
  await client.connect(transport);
  onTestFinished(() => client.close());
  /** The client holds the result to the tool's output schema, once it has listed the tools. */
  async function call(name, args = {}, options = undefined) {
    const { content, structuredContent, isError } = await client.callTool({ name, arguments: args }, options);
    if (!isError) expect(structuredContent).toEqual(JSON.parse(content[0].text));
    return JSON.parse(content[0].text);
  }
  return { call, client };
}

async function expectEveryTool({ call, client }) {
  for (const { name, annotations, outputSchema } of (await client.listTools()).tools)
    expect([annotations.readOnlyHint, outputSchema.type], name).toEqual([true, 'object']);
  await expectAnswers(call);
}

async function expectAnswers(call) {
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

soakTest('`tiptoe mcp` serves the 2026 revision, alone and then through a daemon that starts later', async () => {
  const project = await syncedShop(WITH_EDGE);
  const agent = await connected(newClient(), new StdioClientTransport(commandIn(project)));
  await expectEveryTool(agent);
  await serveHere(project);
  await expectEveryTool(agent);
});

/** The revisions that a command offers, asked as a 2026 client asks before it chooses one. */
async function revisionsOf(run) {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientInfo': INFO,
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  run.child.stdin.write(
    `${JSON.stringify({ jsonrpc: '2.0', id: 'ask', method: 'server/discover', params: { _meta } })}\n`,
  );
  return JSON.parse(await run.printed(/^.*\n/)).result.supportedVersions;
}

test('`tiptoe mcp` serves alone and blocks no sync, then through a daemon that starts later, and ends with its input', async () => {
  const project = await syncedShop({ ...WITH_EDGE, server: { query: { timeout: '10m' } } });
  const run = project.start(['mcp']);
  expect(await revisionsOf(run)).toContain('2026-07-28');
  const { call } = await connected(new Client2025(INFO), transportTo(run));
  await expectAnswers(call);

  const { cursor } = await call('changes_poll');
  void call('query', { sql: `${SLEEP}, orders` }).catch(() => undefined);
  const waits = [
    call('changes_poll', { cursor, wait: FOREVER }),
    call('commits_list', { after: project.first, wait: FOREVER }),
  ];
  // The sleeper holds one process, and this query another.
  const { rows, truncated } = await call('query', { sql: `select repeat('"', 500000) from range(4)` });
  expect([rows.length, truncated, (await queryProcesses(run.child.pid)).length]).toEqual([3, true, 2]);
  await project.sql('delete from orders where id = 1');
  const location = await project.open();
  const next = (await location.sync().finally(() => location.close())).commit;
  const [{ blocks }, { commits }] = await Promise.all(waits);
  expect([blocks[0].cause.graph_commit_id, commits[0].graph_commit_id]).toEqual([next, next]);
  expect((await call('query', { sql: 'select id from orders' })).rows).toEqual([[2]]);

  await serveHere(project);
  expect(await call('graphs_list')).toEqual({ graphs: [{ graph_id: 'shop' }] });
  expect((await call('snapshot')).head_commit_id).toBe(next);
  expect((await call('commits_list')).last_commit_id).toBe(next);
  expect((await call('changes_poll', { cursor })).blocks).toEqual(blocks);
  expect((await call('query', { sql: 'select id from orders' })).rows).toEqual([[2]]);
  expect(await call('snapshot', { graph: 'nothing' })).toMatchObject({ code: 'not_found' });
  run.child.stdin.end();
  expect((await run.exited).code).toBe(0);
});

test('`tiptoe mcp` refuses a folder with no config', async () => {
  expect(await runCommand(['mcp'], { cwd: await tempDir() })).toMatchObject({ code: 2, stdout: '' });
});
