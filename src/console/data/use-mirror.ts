import { useEffect, useState } from 'preact/hooks';
import type { Client } from '../../client/client.js';
import { TiptoeError } from '../../model/errors.js';
import type { Snapshot } from '../../model/feed.js';
import { backoffMs, pause } from '../../util/backoff.js';
import { asError } from '../../util/errors.js';
import type { Place } from './overview.js';
import { type Refresh, useRefreshed } from './use-refreshed.js';

const WAIT_SECONDS = 20;
const COMMITS_AT_A_TIME = 20;
/** A daemon that is stopping answers at once, and a busy branch could as well. */
const SHORTEST_ROUND_MS = 1000;

interface Head {
  head?: string | null;
  error?: Error | undefined;
  isSchemaChange?: boolean;
}

/** A branch's head and snapshot, kept up to date. It is the first to know of a commit or an outage. */
export function useMirror(client: Client, { branch, isReadable }: Place, overview: Refresh) {
  const load = async (): Promise<Snapshot | undefined> => (isReadable ? client.snapshot(branch) : undefined);
  const snapshot = useRefreshed(load, { everyMs: Infinity });
  const [state, setState] = useState<Head>({});
  useEffect(() => {
    const stop = new AbortController();
    let last = state;
    const tell = (next: Head) => {
      if (last.head !== undefined && next.head !== undefined && next.head !== last.head) {
        // An erasure comes as a schema change.
        for (const refresh of [overview, snapshot.refresh]) refresh[next.isSchemaChange ? 'now' : 'soon']();
      }
      if (!next.error !== !last.error) overview.now();
      setState((last = { ...last, error: undefined, ...next }));
    };
    if (isReadable) void follow(client, branch, stop.signal, tell);
    return () => stop.abort();
  }, []);
  return { head: state.head, snapshot: snapshot.value, error: state.error ?? snapshot.error };
}

async function follow(client: Client, branch: string, signal: AbortSignal, tell: (head: Head) => void): Promise<void> {
  const isStopped = () => signal.aborted;
  let head: string | null | undefined;
  for (let failures = 0; !isStopped(); ) {
    let nextAtMs = Date.now() + SHORTEST_ROUND_MS;
    try {
      if (head === undefined) {
        // What came before is unknown, so the schema may have changed.
        head = (await client.snapshot(branch)).head_commit_id;
        if (!isStopped()) tell({ head, isSchemaChange: true });
        failures = 0;
      }
      const wait = Math.min(WAIT_SECONDS, client.maxWaitSeconds ?? 0);
      const page = await client.commits(
        { branch, after: head ?? undefined, limit: COMMITS_AT_A_TIME, wait },
        { signal },
      );
      // Far behind, it is cheaper to start again from the head.
      head = page.next_page_token ? undefined : page.last_commit_id;
      if (page.commits.length > 0 && head)
        tell({ head, isSchemaChange: page.commits.some(({ schema_changes }) => schema_changes.length > 0) });
    } catch (error) {
      if (isStopped()) return;
      head = undefined;
      tell({ error: asError(error) });
      const askedForMs = error instanceof TiptoeError ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
      nextAtMs = Date.now() + Math.max(askedForMs, backoffMs(++failures, SHORTEST_ROUND_MS, 15_000));
    }
    await pause(nextAtMs - Date.now(), signal);
  }
}
