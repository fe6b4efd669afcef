import { REASON_TEXT } from '../../model/reasons.js';
import type { Reason } from '../../model/report.js';
import type { Status, TargetStatus, WarehouseStatus } from '../../model/status.js';
import { withOperations } from '../connect.js';
import type { Flags } from '../flags.js';
import { errorLines, outcomeCell } from '../table-cells.js';
import { counted, paint, plain, plainLines, show, table } from '../terminal.js';

const WAKES_SHOWN = 10;
const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

export async function status(flags: Flags): Promise<void> {
  const result = await withOperations(flags, (operations) => operations.status(flags.branch));
  await show(flags, result, ({ targets, now }: Status) =>
    targets.flatMap((target, i) => [...(i ? [''] : []), ...targetLines(target, now)]),
  );
  if (!result.ok) process.exitCode = 1;
}

function ago(time: string | null, now: string): string {
  if (time === null) return 'never';
  const seconds = Math.max(0, (Date.parse(now) - Date.parse(time)) / 1000);
  const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit} ago`;
}

function targetLines({ graph, branch, tables, error, warehouse, ok }: TargetStatus, now: string): string[] {
  const rows = tables.map(({ type, rows, outcome, reason, last_check_at, last_change_at, waiting_since, stale }) => {
    const waiting = waiting_since
      ? `, due since ${ago(waiting_since, now)}${stale ? ' and past max_staleness' : ''}`
      : '';
    return [
      type,
      rows,
      ago(last_check_at, now),
      ago(last_change_at, now),
      outcomeCell(outcome),
      (reason ? REASON_TEXT[reason] : '') + waiting,
    ];
  });
  return [
    `${paint('bold', plain(`${graph} / ${branch}`))}: ${ok ? paint('green', 'ok') : paint('red', 'needs attention')}`,
    ...(error ? [`The last sync failed: ${plainLines(error)}`] : []),
    ...(rows.length > 0
      ? table(['TABLE', 'ROWS', 'CHECKED', 'CHANGED', 'OUTCOME', 'WHY'], rows)
      : ['No table has been synced yet.']),
    ...errorLines(tables),
    ...(warehouse ? ['', ...warehouseLines(warehouse, now)] : []),
  ];
}

function warehouseLines(warehouse: WarehouseStatus, now: string): string[] {
  const { name, state, since, error, wakes, credits_today, credits_spent, credits_avoided, max_credits_per_day } =
    warehouse;
  const when = since ? ` since ${state === 'suspended' ? 'about ' : ''}${ago(since, now)}` : '';
  const budget = max_credits_per_day === null ? '' : ` of ${max_credits_per_day}`;
  const rows = wakes.slice(0, WAKES_SHOWN).map(({ at, credits, causes }) => {
    const why = causes.map(
      ({ type, reason }) => `${type} (${reason in REASON_TEXT ? REASON_TEXT[reason as Reason] : reason})`,
    );
    return [`${at.slice(0, 19)}Z`, credits.toFixed(3), why.join(', ')];
  });
  return [
    plainLines(
      error ? `Warehouse ${name} could not be asked for its state: ${error}` : `Warehouse ${name} is ${state}${when}.`,
    ),
    `In the last 7 days tiptoe woke it ${counted(wakes.length, 'time')}.`,
    `Estimated credits: ${credits_spent.toFixed(3)} spent (${credits_today.toFixed(3)}${budget} today), ${credits_avoided.toFixed(3)} avoided by skipping.`,
    ...(rows.length > 0 ? table(['WOKEN AT', 'CREDITS', 'FOR'], rows) : []),
  ];
}
