import { useEffect, useRef } from 'preact/hooks';
import type { SyncReport } from '../../model/report.js';
import { Icon } from '../shell/icon.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { line, plural, reasonText } from '../words.js';
import { readsOf } from './result.js';

const TABLES_AT_FIRST = 8;

export function WakeDialog({ plan, onAnswer }: { plan: SyncReport; onAnswer: (isYes: boolean) => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const no = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    // A stray Enter must wake nothing.
    no.current?.focus();
  }, []);
  const reads = readsOf(plan);
  const [shown, more] = useSome(reads, TABLES_AT_FIRST);
  const { name = '', would_wake: wakes, would_pass_budget: isOverBudget } = plan.warehouse ?? {};
  const title = wakes ? `This sync would wake ${name}` : `${name} is already awake`;
  return (
    <dialog
      ref={dialog}
      class="card"
      aria-labelledby="wake-title"
      aria-describedby="wake-reads"
      onClose={() => onAnswer(dialog.current?.returnValue === 'yes')}
    >
      <span class="emblem tone-awake">
        <Icon name="sun" />
      </span>
      <h2 id="wake-title">{reads.length > 0 ? title : 'Another sync has read the changes'}</h2>
      {reads.length > 0 && (
        <div id="wake-reads" class="stack">
          {isOverBudget && (
            <p class="notice tone-awake">
              <strong>Today's budget is spent.</strong> Reads wait until midnight UTC, unless you sync now.
            </p>
          )}
          <p class="muted">It would spend credits to read {plural(reads.length, 'table')}:</p>
          <ul class="listing">
            {shown.map(({ type, reason, estimated_rows: rows }) => (
              <li key={type}>
                <Name of={type} />{' '}
                <span class="muted small">{line(reasonText(reason), rows && plural(rows, 'row'))}</span>
              </li>
            ))}
          </ul>
          {more}
        </div>
      )}
      <div class="choices">
        <button type="button" ref={no} onClick={() => dialog.current?.close()}>
          {wakes ? 'Let it sleep' : 'Close'}
        </button>
        {reads.length > 0 && (
          <button type="button" class="primary" onClick={() => dialog.current?.close('yes')}>
            {wakes ? 'Wake and sync' : 'Sync'}
          </button>
        )}
      </div>
    </dialog>
  );
}
