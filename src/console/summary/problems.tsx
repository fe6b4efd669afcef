import type { Problem } from '../../model/status.js';
import { useHere } from '../data/here.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { Prose } from '../shell/prose.js';
import { moment, span } from '../words.js';

const SHOWN_AT_FIRST = 4;

const SUBJECTS: Record<Problem['subject'], string> = {
  sync: 'Sync',
  table: 'Table',
  token: 'Change token',
  staleness: 'Out of date',
  budget: 'Budget',
  config: 'Config',
  destination: 'Destination',
};

export function Problems({ problems }: { problems: Problem[] }) {
  const { place, nowMs } = useHere();
  const [shown, more] = useSome(problems, SHOWN_AT_FIRST, 'problems');
  return (
    <div>
      <ul class={`problems tone-${place.status?.ok ? 'awake' : 'bad'}`} aria-label="Problems">
        {shown.map(({ subject, name, message, since }) => (
          <li key={`${subject} ${name}`} class="notice">
            {name === place.branch && subject !== 'table' ? (
              <strong>{SUBJECTS[subject]}</strong>
            ) : (
              <span>
                <strong>
                  <Name of={name} />
                </strong>{' '}
                <span class="muted small">{SUBJECTS[subject].toLowerCase()}</span>
              </span>
            )}
            {Date.parse(since) < nowMs && (
              <time class="muted small" dateTime={since}>
                since {moment(Date.parse(since), nowMs)} ({span(nowMs - Date.parse(since))})
              </time>
            )}
            <p>
              <Prose text={message} />
            </p>
          </li>
        ))}
      </ul>
      {more}
    </div>
  );
}
