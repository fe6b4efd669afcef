import { Readable } from 'node:stream';
import { z } from 'zod';
import * as Feed from '../model/feed.js';
import { maySee } from './access.js';
import { type App, type Services, callerOf, graphParams as params, route } from './context.js';

const JSON_TYPE = 'application/json; charset=utf-8';
const NDJSON_TYPE = 'application/x-ndjson';
/** A reader that takes nothing for this long gives up its read slot. */
const STALLED_MS = 120_000;

export function addFeedRoutes(app: App, { daemon: { host }, admission }: Services): void {
  const graphList = z.object({ graphs: z.array(z.object({ graph_id: z.string() })) });
  app.get('/graphs', route('read', 'The graphs that the caller may read', {}, graphList), ({ actor }) => ({
    graphs: [...host.graphs.keys()].filter((name) => maySee(actor, name)).map((name) => ({ graph_id: name })),
  }));

  app.get(
    '/graphs/:graph/changes',
    route('read', 'A page of changes, waited for if asked', { params, querystring: Feed.pollQuery }, Feed.changesPage),
    async (request, reply) => {
      const graph = host.graph(request.params.graph);
      const caller = callerOf(request, reply);
      const read = () => graph.changes.poll(request.query, caller.signal);
      const page = await admission.poll(caller, graph.name, request.query, read, { isShared: true });
      return reply.type(JSON_TYPE).send(page);
    },
  );

  app.get(
    '/graphs/:graph/commits',
    route(
      'read',
      'Commits with their counts, oldest first',
      { params, querystring: Feed.commitsQuery },
      Feed.commitsPage,
    ),
    (request, reply) => {
      const graph = host.graph(request.params.graph);
      const caller = callerOf(request, reply);
      return admission.poll(caller, graph.name, request.query, () => graph.commits(request.query, caller));
    },
  );

  const commitParams = params.extend({ commit: z.string() });
  app.get(
    '/graphs/:graph/commits/:commit/changes',
    route(
      'read',
      "One commit's changes",
      { params: commitParams, querystring: Feed.commitChangesQuery },
      Feed.commitChangesPage,
    ),
    async ({ params: { graph, commit }, query }, reply) =>
      reply.type(JSON_TYPE).send(await admission.read(() => host.graph(graph).changes.commitChanges(commit, query))),
  );

  app.get(
    '/graphs/:graph/snapshot',
    route(
      'read',
      "The head commit, and each type's columns, key and count",
      { params, querystring: Feed.branchQuery },
      Feed.snapshot,
    ),
    ({ params: { graph }, query }) => admission.read(() => host.graph(graph).snapshot(query.branch)),
  );
}

export function addBaselineRoute(app: App, { daemon: { host }, admission }: Services): void {
  app.post(
    '/graphs/:graph/changes/baseline',
    route(
      'export',
      'Every row at one commit, then its cursor',
      { params, body: Feed.baselineRequest },
      { mediaType: NDJSON_TYPE },
    ),
    async (request, reply) => {
      const lines = host.graph(request.params.graph).baseline(request.body);
      const { signal } = callerOf(request, reply);
      signal.throwIfAborted();
      reply.raw.once('close', admission.holdRead()).setTimeout(STALLED_MS, () => reply.raw.destroy());
      // Until the first piece is there, an error can still be an ordinary answer.
      const first = await lines.next();
      async function* all() {
        yield first.value;
        yield* lines;
      }
      return reply.type(NDJSON_TYPE).send(Readable.from(all(), { objectMode: false }));
    },
  );
}
