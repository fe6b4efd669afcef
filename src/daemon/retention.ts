import type { Graph } from '../location/graph.js';
import { pause } from '../model/backoff.js';
import { messageOf } from '../model/errors.js';
import type { Log } from '../model/log.js';

const SHORTEST_ROUND_MS = 1000;
const LONGEST_ROUND_MS = 3_600_000;

/** Trims a graph's history to its `history` setting, until the signal aborts. */
export async function retainHistory(graph: Graph, log: Log, signal: AbortSignal): Promise<void> {
  const keptMs = graph.config.history;
  while (!signal.aborted) {
    await graph
      .trimOlderThan(keptMs)
      .catch((error: unknown) => log.warn({ graph: graph.name }, `History was not trimmed: ${messageOf(error)}`));
    await pause(Math.min(LONGEST_ROUND_MS, Math.max(SHORTEST_ROUND_MS, keptMs / 10)), signal);
  }
}
