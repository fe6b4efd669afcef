import { once } from 'node:events';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { Client } from '../../client/client.js';
import { checkWait } from '../../feed/query.js';
import { type ToolBackend, toolServer } from '../../http/mcp-tools.js';
import { readConfig } from '../../location/adapters.js';
import { fetchFromDaemon } from '../../location/daemon-file.js';
import { Host } from '../../location/host.js';
import { reachStore } from '../../location/reach.js';
import { watchStore } from '../../location/store-watch.js';
import { storePlace } from '../../location/stores.js';
import type { CommitsPage, CommitsQuery } from '../../model/feed.js';
import { type Input, OPERATIONS, type OperationName, callWithInput } from '../../model/operation-table.js';
import type { QueryAnswer, QueryRequest } from '../../model/query.js';
import { type Connection, connect, interruption } from '../connect.js';
import { FeedPoller } from '../feed-poller.js';
import type { Flags } from '../flags.js';
import { LocalQueries } from '../local-queries.js';
import { suggestLocally } from '../local-suggestions.js';
import { openLog } from '../log.js';

/** The SDK's clients hang up on a message of over 10 MiB, and a result holds its JSON twice, once escaped. */
const MAX_ROWS_BYTES = 3 * 2 ** 20;

/** Serves the tools until stdin ends. Each call reaches the store or its daemon afresh, and holds neither while it waits. */
export async function mcp(flags: Flags): Promise<void> {
  // A wrong folder is said at once, where an agent's host shows it.
  if (flags.server === undefined) await readConfig(flags.project);
  const local = new LocalQueries();
  const backend: ToolBackend = {
    log: await openLog('warn'),
    listGraphs: (signal) => listGraphs(flags, signal),
    perform(name, graph = flags.graph, input, signal) {
      const branch =
        (input.branch as string | undefined) ?? (input.page_token === undefined ? flags.branch : undefined);
      const asked = OPERATIONS[name].input ? { ...input, branch } : input;
      return perform({ ...flags, graph, branch }, local, name, asked, signal);
    },
  };
  const server = serveStdio(() => toolServer(backend));
  await Promise.race([once(process.stdin, 'end'), once(interruption(), 'abort')]);
  await server.close();
  await local.close();
}

async function perform(flags: Flags, local: LocalQueries, name: OperationName, input: Input, signal: AbortSignal) {
  if (name === 'query') return fitted(await query(flags, local, input as QueryRequest, signal));
  if (name === 'commits') return listCommits(flags, input, signal);
  if (name === 'poll') {
    const poller = new FeedPoller(flags, signal);
    return poller.poll(input).finally(() => poller.disconnect());
  }
  const suggested = name === 'suggest' && (await suggestLocally(flags, signal));
  if (suggested) return suggested;
  return withConnection(flags, signal, ({ operations }) => callWithInput(operations, name, input, { signal }));
}

async function query(flags: Flags, local: LocalQueries, request: QueryRequest, signal: AbortSignal) {
  const json = await local.run(flags, signal, (queries, target) => queries.answer(request, target, signal));
  if (json !== undefined) return JSON.parse(json) as QueryAnswer;
  return withConnection(flags, signal, ({ operations }) => operations.query(request, { signal }));
}

function fitted(answer: QueryAnswer): QueryAnswer {
  let bytes = 0;
  const end = answer.rows.findIndex((row) => (bytes += Buffer.byteLength(JSON.stringify(row))) > MAX_ROWS_BYTES);
  return end < 0 ? answer : { ...answer, rows: answer.rows.slice(0, end), truncated: true };
}

async function withConnection<Result>(
  flags: Flags,
  signal: AbortSignal,
  work: (connection: Connection) => Promise<Result>,
) {
  const connection = await connect(flags, signal);
  return work(connection).finally(() => connection.close());
}

/** With no daemon it waits by asking again, so that a sync can take the store. */
async function listCommits(flags: Flags, query: CommitsQuery, signal: AbortSignal): Promise<CommitsPage> {
  const deadline = performance.now() + (query.wait ?? 0) * 1000;
  for (let asked = query; ; ) {
    const { page, watch } = await withConnection(flags, signal, async ({ operations, holdsStore }) => {
      const mustWait = holdsStore && checkWait(asked, (operations.maxWaitSeconds ?? Infinity) * 1000) > 0;
      const page = await operations.commits(mustWait ? { ...asked, wait: undefined } : asked, { signal });
      const isEmpty = page.commits.length === 0 && !page.next_page_token;
      return { page, watch: mustWait && isEmpty ? await watchStore(flags.project) : undefined };
    });
    if (!watch) return page;
    await watch(deadline - performance.now(), signal);
    const wait = Math.max(0, Math.floor(deadline - performance.now())) / 1000;
    asked = { ...query, after: page.last_commit_id ?? undefined, wait };
  }
}

async function listGraphs({ server, project }: Flags, signal: AbortSignal): Promise<string[]> {
  if (server !== undefined) return new Client({ url: server, token: process.env.TIPTOE_TOKEN }).graphs({ signal });
  const config = await readConfig(project);
  const reached = await reachStore(config, { signal });
  if (!(reached instanceof Host))
    return new Client({ url: reached.url, fetch: fetchFromDaemon(storePlace(config).dir ?? '') }).graphs({ signal });
  const names = [...reached.graphs.keys()];
  await reached.close();
  return names;
}
