import { useHere } from '../data/here.js';
import { may } from '../data/overview.js';
import { Icon } from '../shell/icon.js';
import { Prose } from '../shell/prose.js';
import { SyncNow } from '../sync/sync-now.js';
import { line } from '../words.js';
import { Figures } from './figures.js';
import { Problems } from './problems.js';
import { factsOf, stateOf, waitsOf } from './state.js';

export function Summary() {
  const { place, overview, nowMs } = useHere();
  const { graph, branch, status } = place;
  const state = status && stateOf(status, nowMs);
  const name = `${graph} / ${branch}`;
  const warehouseError = status?.warehouse?.error;
  const mayBeTarget = status !== undefined || !may(overview, 'status');
  return (
    <section class="card summary" aria-label="Summary">
      <div class="summary-head">
        {state && (
          <span class={`emblem tone-${state.tone}`}>
            <Icon name={state.icon} />
          </span>
        )}
        <div class="summary-text">
          {status && <p class="muted small">{line(name, status.adapter, status.warehouse?.size)}</p>}
          <h1>{state?.headline ?? name}</h1>
          {status && <p class="muted">{line(state?.since, factsOf(status, nowMs))}</p>}
          {!mayBeTarget && <p class="muted">This branch is no target, so nothing syncs it.</p>}
        </div>
        {may(overview, 'sync') && mayBeTarget && <SyncNow />}
      </div>
      {status && status.problems.length > 0 && <Problems problems={status.problems} />}
      {warehouseError && warehouseError !== status.error && (
        <p class="notice tone-bad">
          <Prose text={warehouseError} />
          <br />
          The rest of this page is what the store holds.
        </p>
      )}
      {status &&
        waitsOf(status, nowMs).map(({ lead, rest }) => (
          <p key={rest} class="notice tone-awake">
            <strong>{lead}</strong> <Prose text={rest} />
          </p>
        ))}
      {status && <Figures status={status} />}
    </section>
  );
}
