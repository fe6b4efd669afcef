import { linesByError } from '../model/name-lists.js';
import type { Outcome } from '../model/report.js';
import { type Cell, plainLines, plain } from './terminal.js';

const COLOURS = { read: 'green', skipped: 'dim', deferred: 'yellow', missing: 'yellow', failed: 'red' } as const;
const NAMES_SHOWN = 3;

export function outcomeCell(outcome: Outcome): Cell {
  return { text: outcome, colour: COLOURS[outcome] };
}

export function errorLines(tables: { type: string; error: string | null }[]): string[] {
  const failed = tables.flatMap(({ type, error }) =>
    error === null ? [] : { type: plain(type), error: plainLines(error) },
  );
  return linesByError(failed, NAMES_SHOWN);
}
