import { useState } from 'preact/hooks';
import type { Activity } from '../../model/status.js';
import { credits, moment, plural } from '../words.js';
import { groupCauses } from './causes.js';

const SHOWN_AT_FIRST = 3;

interface Props {
  timeline: Activity[];
  nowMs: number;
  onPoint: (startedAt: string | undefined) => void;
}

export function Wakes({ timeline, nowMs, onPoint }: Props) {
  const [showsAll, setShowsAll] = useState(false);
  const wakes = timeline.filter(({ kind }) => kind === 'wake').reverse();
  if (wakes.length === 0) return <p class="muted">tiptoe has not woken the warehouse in these 24 hours.</p>;
  return (
    <div>
      <ol class="wakes" aria-label="Wakes, newest first" onPointerLeave={() => onPoint(undefined)}>
        {wakes.slice(0, showsAll ? undefined : SHOWN_AT_FIRST).map((wake) => (
          <li key={wake.started_at} onPointerEnter={() => onPoint(wake.started_at)}>
            <time class="legend kind-wake" dateTime={wake.started_at}>
              {moment(Date.parse(wake.started_at), nowMs)}
            </time>
            <span class="wake-causes">
              {groupCauses(wake.causes).map(({ tables, reason }) => (
                <span key={reason}>
                  <bdi>{tables}</bdi> <span class="muted">{reason}</span>{' '}
                </span>
              ))}
            </span>
            <span class="muted small">
              {plural(wake.rows_read, 'row')} · {credits(wake.credits)} credits
            </span>
          </li>
        ))}
      </ol>
      {wakes.length > SHOWN_AT_FIRST && (
        <button type="button" class="quiet" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? 'Show fewer' : `Show all ${plural(wakes.length, 'wake')}`}
        </button>
      )}
    </div>
  );
}
