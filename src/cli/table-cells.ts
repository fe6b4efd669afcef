import { groupBy } from '../model/collections.js';
import type { Outcome } from '../model/report.js';
import { type Cell, plainLines, plain } from './terminal.js';

const COLOURS = { read: 'green', skipped: 'dim', deferred: 'yellow', missing: 'yellow', failed: 'red' } as const;
const NAMES_SHOWN = 3;

export function outcomeCell(outcome: Outcome): Cell {
  return { text: outcome, colour: COLOURS[outcome] };
}

/** One line per message, however many tables share it. */
export function errorLines(tables: { type: string; error: string | null }[]): string[] {
  return [...groupBy(tables, ({ error }) => error)].flatMap(([error, group]) => {
    const names = group.slice(0, NAMES_SHOWN).map(({ type }) => plain(type));
    const more = group.length > NAMES_SHOWN ? ` and ${group.length - NAMES_SHOWN} more` : '';
    return error === null ? [] : `${names.join(', ')}${more}: ${plainLines(error)}`;
  });
}
