import type { SyncReport, TableReport } from '../../model/report.js';
import { groupBy, sumOf } from '../../util/collections.js';
import { line, plural } from '../words.js';

const OUTCOMES = { read: 'read', skipped: 'unchanged', deferred: 'waiting', missing: 'missing', failed: 'failed' };

function wordsFor({ outcome, reason }: TableReport): string {
  if (reason === 'held') return 'held';
  return reason === 'failure_unchanged' ? 'not tried, since its bad rows have not changed' : OUTCOMES[outcome];
}

const isCheck = ({ reason }: TableReport) => reason === 'recheck_due' || reason === 'reconcile_owed';

/** The tables that a plan reads. Checks come last: they mostly just go along, and would hide what causes the wake. */
export function readsOf({ tables }: SyncReport): TableReport[] {
  return tables.filter(({ outcome }) => outcome === 'read').sort((a, b) => Number(isCheck(a)) - Number(isCheck(b)));
}

/** What a sync did, in a line. It is green only if nothing is left to read. */
export function describeSync({ tables, warehouse, destinations = [], ok }: SyncReport) {
  const changes = sumOf(tables, ({ inserted, updated, deleted }) => inserted + updated + deleted);
  const undelivered = destinations.filter(({ outcome }) => outcome === 'failed').length;
  const rest = line(
    changes > 0 && `${plural(changes, 'row')} changed`,
    ...[...groupBy(tables, wordsFor)].map(([words, { length }]) => `${plural(length, 'table')} ${words}`),
    undelivered > 0 && `${plural(undelivered, 'destination')} failed`,
    warehouse?.state_before === 'suspended' && `${warehouse.name} ${warehouse.woke ? 'was woken' : 'stayed asleep'}`,
  );
  if (!ok) return { tone: 'bad', lead: 'Synced with errors', rest };
  const isWhole = tables.every(({ outcome }) => outcome !== 'deferred');
  return isWhole ? { tone: 'good', lead: 'Synced', rest } : { tone: 'awake', lead: 'Synced in part', rest };
}
