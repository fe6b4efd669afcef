import { isSyncEnding, loadOverview } from '../data/overview.js';
import { needsSignIn } from '../data/refresher.js';
import { serverFor } from '../data/session.js';
import { useRefreshed } from '../data/use-refreshed.js';
import { Dashboard } from './dashboard.js';
import { Icon } from './icon.js';
import { Outage } from './outage.js';
import { Loading } from './placeholders.js';
import { SignIn } from './sign-in.js';

/** Each refresh costs Snowflake one SHOW for each target. */
const PACE = { everyMs: 30_000, isPassing: isSyncEnding };

interface Props {
  token: string | undefined;
  onToken: (token: string | undefined) => void;
}

export function Session({ token, onToken }: Props) {
  const server = serverFor(token);
  const { value: overview, error, refresh } = useRefreshed(() => loadOverview(server), PACE);
  if (needsSignIn(error)) return <SignIn wasRefused={token !== undefined} onToken={onToken} />;
  return (
    <>
      <header class="masthead">
        <span class="brand">
          <Icon name="moon" /> tiptoe
        </span>
        {token !== undefined && (
          <button type="button" class="quiet" onClick={() => onToken(undefined)}>
            Sign out
          </button>
        )}
      </header>
      <main class={error ? 'is-stale' : undefined}>
        {error && <Outage error={error} knownAtMs={overview?.nowMs} onRetry={refresh.now} />}
        {overview ? (
          <Dashboard server={server} overview={overview} refresh={refresh} isCutOff={!!error} />
        ) : (
          !error && <Loading />
        )}
      </main>
    </>
  );
}
