import { TiptoeError } from '../../model/errors.js';
import type { Waiting } from '../../model/mirror.js';
import type { Reason } from '../../model/report.js';
import type { WarehouseState } from '../../source/capabilities.js';
import { DAY_MS } from '../../util/duration.js';
import { ageOf } from '../decide.js';
import { type Step, TOKEN_ERRORS_COUNTED, deferral, isDue, waitingOf } from '../step.js';
import type { RunRequest, Target } from '../target.js';
import { type Warehouse, isBudgetSpent, runsAnyway } from './credits.js';
import { joined } from './join.js';

const LONGEST_SETTLING_MS = 3_600_000;
const FIRST_TOKEN_PAUSE_MS = 3_600_000;
const CHANGES: Reason[] = ['token_changed', 'token_error', 'no_token'];

/** Puts off all the reads that are due, or lets them go ahead with whatever else the same wake can serve. */
export function gateReads(
  target: Target,
  planned: Step[],
  warehouse: Warehouse | undefined,
  request: RunRequest,
): Step[] {
  if (warehouse) requireKeepablePolicy(target, warehouse);
  if (request.force) return planned;
  const isUpAnyway = warehouse !== undefined && runsAnyway(warehouse);
  const backsOff = warehouse && request.scheduled && !isUpAnyway;
  const steps = request.now
    ? planned
    : planned.map((step) => (backsOff ? afterTokenErrors(target, step) : step)).map(keptToEvery);
  // What was only held back goes along with any read that happens.
  const all = () =>
    planned.map((step, i) => {
      const own: Step =
        isDue(step) && steps[i] !== step ? { ...step, outcome: { ...step.outcome, joins: true } } : step;
      return warehouse ? joined(own, warehouse) : own;
    });
  const due = steps.filter(isDue);
  if (due.length === 0) {
    const mayJoin = isUpAnyway && (request.now === true || !isOverBudget(target, warehouse));
    return mayJoin && steps.some((step) => isDue(joined(step, warehouse))) ? all() : steps;
  }
  const reason = request.now ? undefined : reasonToWait(target, due, warehouse, request);
  if (!reason) return all();
  const until = latestReadAt(target, due, reason);
  return steps.map((step) =>
    isDue(step) ? { ...step, outcome: deferral(step, reason, until ? { until } : {}) } : step,
  );
}

/** Refuses what cannot be kept on a warehouse that never sleeps and has no hourly rate. */
export function requireKeepablePolicy({ policy }: Target, { name, billsPerQuery }: WarehouseState): void {
  const settings = [
    ...(policy.max_credits_per_day === undefined ? [] : ['`max_credits_per_day`']),
    ...(policy.wake === 'when-running' ? ['`wake: when-running`'] : []),
  ].join(' and ');
  if (!billsPerQuery || !settings) return;
  throw new TiptoeError(
    'bad_config',
    `${name} is an adaptive warehouse, which bills per query, so ${settings} cannot be kept`,
    {
      hint: "Use a standard warehouse, or take that out and limit reads with a table's `every` and a resource monitor.",
    },
  );
}

/** Defers a change to a table that was read less than its `every` ago. */
function keptToEvery(step: Step): Step {
  const { receipt, failure, reconcile, now } = step.facts;
  if (!isDue(step) || !receipt || failure || reconcile || !CHANGES.includes(step.outcome.reason)) return step;
  const { everyMs = 0 } = step.table;
  if (ageOf(receipt.at, now) >= everyMs) return step;
  const dueAt = receipt.at + everyMs;
  return { ...step, outcome: deferral(step, 'too_soon', { until: dueAt, dueAt }) };
}

export function isOverBudget({ policy }: Target, { creditsToday }: Warehouse): boolean {
  return isBudgetSpent(creditsToday, policy.max_credits_per_day);
}

const dueSince = ({ since, dueAt = since }: Waiting) => dueAt;

/** Defers a table whose token call keeps failing, since reading it at every sync would keep the warehouse up. */
function afterTokenErrors({ policy, settings, now }: Target, step: Step): Step {
  const { receipt } = step.facts;
  const { runs = 0, since = 0 } = step.mirrored?.state?.tokenError ?? {};
  if (!isDue(step) || step.outcome.reason !== 'token_error' || !receipt || runs < TOKEN_ERRORS_COUNTED) return step;
  // The pause doubles with each read, since it is as long as the errors had lasted at the last one.
  const longestMs = Math.min(settings.sync.recheck_every, policy.max_staleness ?? Infinity);
  const pauseMs = Math.min(longestMs, Math.max(FIRST_TOKEN_PAUSE_MS, receipt.at - since));
  if (ageOf(receipt.at, now()) >= pauseMs) return step;
  return { ...step, outcome: deferral(step, 'token_error', { until: receipt.at + pauseMs }) };
}

/** When deferred reads go ahead at the latest, where the policy sets a time. */
function latestReadAt({ policy, settings, now }: Target, due: Step[], reason: Reason): number | undefined {
  if (reason === 'over_budget') return now() - (now() % DAY_MS) + DAY_MS;
  const mayWake = reason === 'settling' && policy.wake === 'when-changed';
  const patienceMs = policy.max_staleness ?? (mayWake ? settings.sync.settle + LONGEST_SETTLING_MS : undefined);
  const since = due.reduce((first, step) => Math.min(first, dueSince(waitingOf(step))), Infinity);
  return patienceMs === undefined ? undefined : since + patienceMs;
}

function reasonToWait(
  target: Target,
  due: Step[],
  warehouse: Warehouse | undefined,
  { scheduled }: RunRequest,
): Reason | undefined {
  const { policy, settings, now } = target;
  const waits = due.map(waitingOf);
  const hasWaited = (ms: number) => waits.some((wait) => now() - dueSince(wait) >= ms);
  const { settle } = settings.sync;
  const isMoving = waits.some(({ token, tokenSince }) => token !== null && now() - tokenSince < settle);
  // A table that never stands still must not hold back the rest for ever. Time spent waiting for the warehouse does not
  // count, or the build that resumes it would be read halfway through.
  const couldReadForMs = policy.wake === 'when-running' ? now() - (warehouse?.resumedAt ?? 0) : Infinity;
  const patienceMs = settle + LONGEST_SETTLING_MS;
  const isOverdue =
    policy.max_staleness === undefined
      ? hasWaited(patienceMs) && couldReadForMs >= patienceMs
      : hasWaited(policy.max_staleness);
  if (scheduled && isMoving && !isOverdue) return 'settling';
  if (!warehouse) return undefined;
  if (isOverBudget(target, warehouse)) return 'over_budget';
  const mayWake = policy.wake === 'when-changed' || hasWaited(policy.max_staleness ?? Infinity);
  return mayWake || runsAnyway(warehouse) ? undefined : 'warehouse_asleep';
}
