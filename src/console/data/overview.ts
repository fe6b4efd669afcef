import { Client } from '../../client/client.js';
import { type ServerAddress, Transport } from '../../client/transport.js';
import type { PageBranch, PageSession } from '../../model/page.js';
import { type Action, MAIN_BRANCH } from '../../model/protocol.js';
import type { TargetStatus } from '../../model/status.js';

/** One branch of one graph. It has a status if it is a target's, and the token may see that. */
export interface Place extends Partial<PageBranch> {
  graph: string;
  branch: string;
  /** False for a target that has no branch, and for a token without `read`. */
  isReadable?: boolean;
  status?: TargetStatus;
}

export interface Overview extends Omit<PageSession, 'branches'> {
  /** The daemon's clock where it is known, since the browser's may be wrong. */
  nowMs: number;
  /** How far that is ahead of the browser's. */
  clockAheadMs: number;
  /** When its load began, by `performance.now`. */
  askedAt: number;
  places: Place[];
  /** Why a listed location is not served. */
  error?: string | undefined;
}

export async function loadOverview(server: ServerAddress): Promise<Overview> {
  const askedAt = performance.now();
  const { branches, ...session } = await new Transport(server).json<PageSession>('GET', ['page', 'session']);
  const status = may(session, 'status') ? await new Client(server).status() : undefined;
  const places = new Map<string, Place>();
  const add = (place: Place) => {
    const key = JSON.stringify([place.graph, place.branch]);
    places.set(key, { ...places.get(key), ...place });
  };
  for (const target of status?.targets ?? []) add({ graph: target.graph, branch: target.branch, status: target });
  if (!status) for (const graph of session.graphs) add({ graph, branch: MAIN_BRANCH });
  for (const branch of branches) add({ ...branch, isReadable: true });
  const nowMs = status ? Date.parse(status.now) : Date.now();
  return {
    ...session,
    askedAt,
    nowMs,
    clockAheadMs: nowMs - Date.now(),
    places: [...places.values()],
    error: status?.error,
  };
}

/** Whether a sync has committed and not yet ended. Only its end records its check, its wake and the cure of a problem. */
export function isSyncEnding({ places }: Overview): boolean {
  return places.some(({ status }) => {
    const since = status?.running_since;
    return since && status.tables.some(({ last_change_at }) => last_change_at !== null && last_change_at >= since);
  });
}

export function may({ allow }: Pick<Overview, 'allow'>, action: Action): boolean {
  return allow.includes(action);
}

/** The place that an address names. With no branch named, it is the graph's main one, or its first. */
export function findPlace(overview: Overview, graph = overview.graphs[0], branch?: string): Place | undefined {
  const own = overview.places.filter((place) => place.graph === graph);
  const found = own.find((place) => place.branch === (branch ?? MAIN_BRANCH));
  if (branch === undefined) return found ?? own[0];
  const cannotList = !may(overview, 'read') && !may(overview, 'status');
  return found ?? (cannotList && own[0] ? { graph: own[0].graph, branch } : undefined);
}
