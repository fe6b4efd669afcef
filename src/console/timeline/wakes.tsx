import { useState } from 'preact/hooks';
import type { Activity } from '../../model/status.js';
import { useHere } from '../data/here.js';
import { More, useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { credits, moment, number, plural } from '../words.js';
import { causesOf } from './marks.js';

const SHOWN_AT_FIRST = 3;

interface Props {
  timeline: Activity[];
  onPoint: (startedAt: string | undefined) => void;
}

export function Wakes({ timeline, onPoint }: Props) {
  const { nowMs } = useHere();
  const [wakes, more] = useSome(timeline.filter(({ kind }) => kind === 'wake').reverse(), SHOWN_AT_FIRST, 'wakes');
  if (wakes.length === 0) return <p class="muted">tiptoe has not woken the warehouse in these 24 hours.</p>;
  return (
    <div>
      <ol class="wakes" aria-label="Wakes, newest first" onPointerLeave={() => onPoint(undefined)}>
        {wakes.map((wake) => (
          <li key={wake.started_at} onPointerEnter={() => onPoint(wake.started_at)}>
            <time class="legend kind-wake" dateTime={wake.started_at}>
              {moment(Date.parse(wake.started_at), nowMs)}
            </time>
            <Causes wake={wake} />
            <span class="muted small">
              {plural(wake.rows_read, 'row')} · {credits(wake.credits)} credits
            </span>
          </li>
        ))}
      </ol>
      {more}
    </div>
  );
}

/** A status names only a wake's first tables. That day's credits name all that it read. */
function Causes({ wake }: { wake: Activity }) {
  const { linkTo } = useHere();
  const isWhole = wake.causes.length === wake.table_count;
  const [most, setMost] = useState(SHOWN_AT_FIRST);
  const { named, others } = causesOf(wake, most);
  const label = others > 0 ? `and ${number(others)} more` : undefined;
  return (
    <span class="wake-causes">
      {named.map(({ tables, reason }) => (
        <span key={reason}>
          <Name of={tables.join(', ')} /> <span class="muted">{reason}</span>{' '}
        </span>
      ))}
      {isWhole ? (
        <More label={label} onPress={() => setMost(Infinity)} />
      ) : (
        <a href={linkTo({ view: 'credits', day: wake.started_at.slice(0, 10) })}>{label}</a>
      )}
    </span>
  );
}
