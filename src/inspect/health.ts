import { budgetSpent, syncCommand } from '../model/commands.js';
import { tablesByName } from '../model/mirror.js';
import { MAIN_BRANCH } from '../model/protocol.js';
import type { Problem, TargetStatus } from '../model/status.js';
import { ageOf } from '../sync/decide.js';
import { DAY_MS } from '../util/duration.js';
import { destinationProblems } from './destinations.js';
import { type Finding, type HealthFacts, iso } from './facts.js';
import { tableProblems, tableStatus } from './table-health.js';

const MAX_AGE_WITHOUT_SCHEDULE_MS = 2 * DAY_MS;
const MISSED = { ticks: 3, graceMs: 10 * 60_000 };
/** Problems that leave the mirror right, and so leave `ok` true. */
const HARMLESS: Problem['subject'][] = ['token', 'budget'];
const isHarmless = ({ subject }: Finding) => HARMLESS.includes(subject);

/** The one judge of a target's health. The command, `/status`, the metrics and the page only show its result. */
export function health(facts: HealthFacts): Pick<TargetStatus, 'ok' | 'unchecked' | 'problems' | 'tables'> {
  const types = [...tablesByName(facts.types).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const ofTables = types.flatMap(({ name, state }) => (state ? tableProblems(name, state, facts) : []));
  const ofDestinations = facts.destinations.flatMap((destination) => destinationProblems(destination, facts.now));
  const ofTarget = targetProblems(facts);
  const problems = [...ofTarget, ...budgetProblems(facts), ...ofTables, ...ofDestinations];
  return {
    ok: problems.every(isHarmless),
    unchecked: !ofTarget.every(isHarmless),
    problems: problems.map(({ subject, name, message, since }) => ({ subject, name, message, since: iso(since) })),
    tables: types.map((type) => tableStatus(type, facts)),
  };
}

function targetProblems(facts: HealthFacts): Finding[] {
  const { branch, now, types, faults, lastRun, unrecordedAt } = facts;
  const { check, error, sourceFaults } = lastRun;
  const sync = `\`${syncCommand(branch)}\``;
  const found: Finding[] = [
    ...faults,
    ...sourceFaults.map((fault) => ({ ...fault, subject: fault.subject ?? 'sync' })),
  ];
  if (error && !faults.some(({ message }) => message === error.message)) {
    const message = `The last sync failed: ${error.message} Once that is mended, run ${sync}.`;
    found.push({ subject: error.isConfig ? 'config' : 'sync', name: branch, message, since: error.since });
  }
  // Another daemon of a fleet may have synced since.
  if (unrecordedAt !== undefined && !(check && check.at > unrecordedAt) && faults.length === 0) {
    const message = `The last sync could not write to the store. See that its disk has room and that it takes writes, then run ${sync}.`;
    found.push({ subject: 'sync', name: 'store', message, since: unrecordedAt });
  }
  // A target that is only ever synced with --table has no check of its own, and is as old as its oldest table.
  const times = types.flatMap(({ state }) => (state?.verdict.outcome === 'missing' ? [] : (state?.checkedAt ?? [])));
  const checkedAt = check?.at ?? (times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : undefined);
  if (checkedAt === undefined) {
    const message = `It has never been synced. Run ${sync}.`;
    if (found.length > 0) return found;
    if (branch === MAIN_BRANCH) return [{ subject: 'sync', name: branch, message, since: now }];
    return firstSyncProblems(facts);
  }
  const limitMs = maxAgeOf(checkedAt, facts);
  if (ageOf(checkedAt, now) <= limitMs) return found;
  const cure =
    facts.runningSince === null
      ? `See that the daemon or cron job runs, or run ${sync}.`
      : `A sync has run since ${iso(facts.runningSince)}. If the source hangs, stop that process, or lower the target's timeouts.`;
  const when = checkedAt > now ? 'which is ahead of this clock' : 'which is too long ago';
  const message = `The source was last checked at ${iso(checkedAt)}, ${when}. ${cure}`;
  return [...found, { subject: 'staleness', name: branch, message, since: Math.min(now, checkedAt + limitMs) }];
}

/** It lasts while a read waits for the budget, and ends at midnight even if no sync runs. */
function budgetProblems({ branch, types, now }: HealthFacts): Finding[] {
  const waits = types.flatMap(({ state }) => (state?.verdict.reason === 'over_budget' ? (state.waiting ?? []) : []));
  const since = waits.reduce(
    (first, wait) => ((wait.until ?? 0) > now ? Math.min(first, wait.since) : first),
    Infinity,
  );
  return since === Infinity ? [] : [{ subject: 'budget', name: branch, message: budgetSpent(branch), since }];
}

/** A first sync that hangs leaves no check to grow old. */
function firstSyncProblems(facts: HealthFacts): Finding[] {
  const { branch, now, runningSince } = facts;
  if (runningSince === null) return [];
  const since = runningSince + maxAgeOf(runningSince, facts);
  const message = `Its first sync began at ${iso(runningSince)}, and has not ended. See that the source does not hang.`;
  return now > since ? [{ subject: 'staleness', name: branch, message, since }] : [];
}

function maxAgeOf(checkedAt: number, { branch, maxAgeMs, schedule }: HealthFacts): number {
  if (maxAgeMs !== undefined) return maxAgeMs;
  if (!schedule) return branch === MAIN_BRANCH ? MAX_AGE_WITHOUT_SCHEDULE_MS : Infinity;
  // Ticks and not one period, since a cron expression may rest at night or at weekends.
  let tick = checkedAt;
  for (let missed = 0; missed < MISSED.ticks; missed++) tick = schedule.tickAfter(tick);
  return tick - checkedAt + MISSED.graceMs;
}
