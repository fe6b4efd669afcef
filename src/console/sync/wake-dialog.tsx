import { useEffect, useRef } from 'preact/hooks';
import type { SyncReport } from '../../model/report.js';
import { Icon } from '../shell/icon.js';
import { line, number, plural, reasonText } from '../words.js';

const TABLES_SHOWN = 8;

export function WakeDialog({ plan, onAnswer }: { plan: SyncReport; onAnswer: (mayWake: boolean) => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const reads = plan.tables.filter(({ outcome }) => outcome === 'read');
  return (
    <dialog
      ref={dialog}
      class="card"
      aria-labelledby="wake-title"
      aria-describedby="wake-reads"
      onClose={() => onAnswer(dialog.current?.returnValue === 'wake')}
    >
      <span class="emblem tone-awake">
        <Icon name="sun" />
      </span>
      <h2 id="wake-title">This sync would wake {plan.warehouse?.name}</h2>
      <div id="wake-reads">
        <p class="muted">Waking it spends credits. The sync would read {plural(reads.length, 'table')}:</p>
        <ul>
          {reads.slice(0, TABLES_SHOWN).map(({ type, reason, estimated_rows: rows }) => (
            <li key={type}>
              <bdi>{type}</bdi>{' '}
              <span class="muted small">{line(reasonText(reason), !!rows && plural(rows, 'row'))}</span>
            </li>
          ))}
          {reads.length > TABLES_SHOWN && <li class="muted">and {number(reads.length - TABLES_SHOWN)} more</li>}
        </ul>
      </div>
      {/* The first button gets the focus, so a stray Enter wakes nothing. */}
      <div class="choices">
        <button type="button" onClick={() => dialog.current?.close()}>
          Let it sleep
        </button>
        <button type="button" class="primary" onClick={() => dialog.current?.close('wake')}>
          Wake and sync
        </button>
      </div>
    </dialog>
  );
}
