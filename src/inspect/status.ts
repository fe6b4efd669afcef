import type { TargetPolicy } from '../config/schema.js';
import type { Activity, TargetStatus, WarehouseStatus } from '../model/status.js';
import type { WarehouseState } from '../source/capabilities.js';
import type { LedgerEntry, WarehouseUse } from '../store/ledger.js';
import { creditsToday, isBudgetSpent, runsAnyway } from '../sync/cost/credits.js';
import { asleepSince } from '../sync/cost/resumes.js';
import { sumOf } from '../util/collections.js';
import { DAY_MS } from '../util/duration.js';
import { destinationStatus } from './destinations.js';
import { type HealthFacts, iso, isoOrNull } from './facts.js';
import { health } from './health.js';

const WEEK_MS = 7 * DAY_MS;
export const WAKES_LISTED = 200;

export interface Observed extends Omit<HealthFacts, 'maxStalenessMs'> {
  graph: string;
  adapter: string | null;
  policy: TargetPolicy | undefined;
  ledger: LedgerEntry[];
  /** Undefined for a source with no warehouse. */
  warehouse: WarehouseState | Error | undefined;
  /** What the ledger knows of that warehouse, where it answered. */
  use: WarehouseUse | undefined;
  /** The config's name for a warehouse that has never answered. */
  warehouseName?: string | undefined;
}

const rounded = (credits: number) => Math.round(credits * 1e4) / 1e4;

export function targetStatus(observed: Observed): TargetStatus {
  const { graph, branch, adapter, now, ledger, lastRun, faults, policy, destinations } = observed;
  const { ok, unchecked, problems, tables } = health({ ...observed, maxStalenessMs: policy?.max_staleness });
  return {
    graph,
    branch,
    adapter,
    ok,
    problems,
    error: (faults[0] ?? lastRun.error)?.message ?? null,
    last_check_at: isoOrNull(lastRun.check?.at),
    unchecked,
    running_since: isoOrNull(observed.runningSince),
    next_sync_at: isoOrNull(observed.schedule?.nextSyncAt),
    tables,
    ...(destinations.length > 0 && { destinations: destinations.map((one) => destinationStatus(one, now)) }),
    warehouse: warehouseStatus(observed),
    timeline: ledger.filter(({ endedAt }) => endedAt > now - DAY_MS).map(activityOf),
  };
}

function warehouseStatus({ warehouse, warehouseName, use, ledger, policy, now }: Observed): WarehouseStatus | null {
  const latest = ledger.findLast((entry) => entry.warehouse !== null);
  const live = warehouse instanceof Error ? undefined : warehouse;
  const name = live?.name ?? latest?.warehouse?.split('/').at(-1) ?? warehouseName;
  if (name === undefined) return null;
  // Old entries go only when a new one is written.
  const week = ledger.filter(({ endedAt }) => endedAt > now - WEEK_MS);
  const spent = sumOf(week, ({ credits }) => credits);
  const wakes = week.filter(({ kind }) => kind === 'wake').slice(-WAKES_LISTED);
  const billsPerQuery = live ? live.billsPerQuery : latest?.tariff === 'per query';
  const estimate = (credits: number) => (billsPerQuery ? null : rounded(credits));
  const state = live && !billsPerQuery ? live.state : 'unknown';
  return {
    name,
    state,
    since: isoOrNull(live && use && (state === 'suspended' ? asleepSince(live, use, now) : live.resumedAt)),
    runs_anyway: !!live && !!use && state === 'running' && runsAnyway({ ...live, ...use, seenAt: now }),
    error: warehouse instanceof Error ? warehouse.message : null,
    size: live?.size ?? null,
    auto_suspend_seconds: live?.autoSuspendSeconds ?? null,
    wake: policy?.wake ?? 'when-changed',
    max_credits_per_day: policy?.max_credits_per_day ?? null,
    budget_spent: isBudgetSpent(creditsToday(ledger, now), policy?.max_credits_per_day),
    credits_today: estimate(creditsToday(ledger, now)),
    credits_spent: estimate(spent),
    credits_avoided: estimate(Math.max(0, sumOf(week, (entry) => entry.creditsIfAlwaysRead) - spent)),
    wakes: wakes.reverse().map(({ startedAt, causes, tableCount, credits }) => ({
      at: iso(startedAt),
      causes,
      table_count: tableCount,
      credits: rounded(credits),
    })),
  };
}

function activityOf(entry: LedgerEntry): Activity {
  const { kind, startedAt, endedAt, runs, rowsRead, credits, causes, tableCount, error, isFailing } = entry;
  return {
    kind,
    ok: error === null && !isFailing,
    started_at: iso(startedAt),
    ended_at: iso(endedAt),
    runs,
    rows_read: rowsRead,
    credits: rounded(credits),
    causes,
    table_count: tableCount,
    error,
  };
}
