import { useEffect, useState } from 'preact/hooks';
import { Client } from '../../client/client.js';
import type { ServerAddress } from '../../client/transport.js';
import type { Overview, Place } from '../data/overview.js';
import { type Refresh, useRefreshed } from '../data/use-refreshed.js';
import { Feed } from '../feed/feed.js';
import { GraphCard } from '../graph/graph-card.js';
import { Summary } from '../summary/summary.js';
import { SyncNow } from '../sync/sync-now.js';
import { Tables } from '../tables/tables.js';
import { Timeline } from '../timeline/timeline.js';

interface Props {
  server: ServerAddress;
  place: Place;
  overview: Overview;
  refresh: Refresh;
}

export function PlaceView({ server, place, overview: { may, nowMs }, refresh }: Props) {
  const { graph, branch, status } = place;
  const mayBeTarget = status !== undefined || !may.status;
  const [client] = useState(() => new Client({ ...server, graph }));
  useEffect(() => {
    document.title = `${graph} / ${branch} · tiptoe`;
    return () => {
      document.title = 'tiptoe';
    };
  }, []);
  return (
    <>
      <Summary place={place} nowMs={nowMs}>
        {may.sync && mayBeTarget && <SyncNow client={client} place={place} onSynced={refresh.now} />}
      </Summary>
      {status && <Timeline status={status} nowMs={nowMs} />}
      <div class="panels">
        {status && <Tables status={status} nowMs={nowMs} />}
        {may.read && <Mirror client={client} branch={branch} nowMs={nowMs} refresh={refresh} />}
      </div>
    </>
  );
}

/** What `read` allows. The graph changes only with a commit, so it has no schedule of its own. */
function Mirror({
  client,
  branch,
  nowMs,
  refresh,
}: {
  client: Client;
  branch: string;
  nowMs: number;
  refresh: Refresh;
}) {
  const snapshot = useRefreshed(() => client.snapshot(branch), Infinity);
  const onCommit = (isSchemaChange: boolean) => {
    refresh.soon();
    if (isSchemaChange) snapshot.refresh.now();
    else snapshot.refresh.soon();
  };
  return (
    <>
      <Feed client={client} branch={branch} nowMs={nowMs} onCommit={onCommit} onLinkChange={refresh.now} />
      <GraphCard snapshot={snapshot.value} error={snapshot.error} />
    </>
  );
}
