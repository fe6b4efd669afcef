import type { TableCondition, TableStatus, TargetStatus } from '../../model/status.js';
import { groupBy, sumOf } from '../../util/collections.js';
import type { IconName } from '../shell/icon.js';
import { line, number, plural } from '../words.js';

export interface Group {
  label: string;
  tone: 'bad' | 'awake' | 'good' | 'plain';
  icon: IconName;
  tables: TableStatus[];
}

/** In the order of the list: trouble comes first. */
const STATES: Record<TableCondition, Omit<Group, 'tables'>> = {
  failing: { label: 'Failing', tone: 'bad', icon: 'alert' },
  missing: { label: 'Missing', tone: 'awake', icon: 'alert' },
  waiting: { label: 'Waiting', tone: 'awake', icon: 'clock' },
  unread: { label: 'Never read', tone: 'plain', icon: 'clock' },
  current: { label: 'Current', tone: 'good', icon: 'check' },
};
const UNCHECKED = { label: 'Current when last checked', tone: 'plain', icon: 'clock' } as const;

export function hasProblem({ type }: TableStatus, { problems }: TargetStatus): boolean {
  return problems.some(({ subject, name }) => name === type && (subject === 'table' || subject === 'staleness'));
}

export function groupsOf(tables: TableStatus[], status: TargetStatus): Group[] {
  const byState = groupBy(tables, ({ state }): string => state);
  return Object.entries(STATES).flatMap(([state, look]) => {
    const own = byState.get(state);
    if (!own) return [];
    if (state === 'current' && status.unchecked) return { ...UNCHECKED, tables: own };
    return { ...look, tone: own.some((table) => hasProblem(table, status)) ? 'bad' : look.tone, tables: own };
  });
}

/** How many tables are current, and what the others are. */
export function currentOf(status: TargetStatus) {
  const { tables } = status;
  const current = tables.filter(({ state }) => state === 'current');
  const value = `${number(current.length)} of ${number(tables.length)}`;
  if (status.unchecked && current.length > 0)
    return { value: 'Unknown', note: `${value} when last checked`, tone: 'bad' as const };
  const others = groupsOf(
    tables.filter(({ state }) => state !== 'current'),
    status,
  );
  if (others.length === 0)
    return {
      value,
      note: `${plural(
        sumOf(tables, ({ rows }) => rows),
        'row',
      )} mirrored`,
    };
  const note = line(...others.map((group) => `${number(group.tables.length)} ${group.label.toLowerCase()}`));
  return { value, note, tone: others.some(({ tone }) => tone === 'bad') ? ('bad' as const) : ('awake' as const) };
}
