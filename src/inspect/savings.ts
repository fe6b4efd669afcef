// Replays a bill under other settings. Each estimate leaves out the time that reads take, which no setting changes.
import type { CreditsReport } from '../model/credits.js';
import type { Charge, Resume } from '../store/ledger.js';
import { groupBy, sumOf } from '../util/collections.js';
import { DAY_MS } from '../util/duration.js';

const HOUR_MS = 3_600_000;
const SHORTEST_TAIL_SECONDS = 60;
const PATIENCE_HOURS = 6;
const SMALLEST_SAVING = 0.005;

type Saving = NonNullable<CreditsReport['advice']>;

const tariffOf = ({ tariff }: Charge) => (typeof tariff === 'object' ? tariff : undefined);
const credits = (charges: Charge[]) => sumOf(charges, (charge) => charge.credits);

export function bestSaving(charges: Charge[], others: Resume[]): Saving | undefined {
  const wakes = charges.filter(({ isWake }) => isWake);
  const savings = [
    ...shorterTail(charges, wakes),
    ...hourlyTables(charges),
    rarerRechecks(wakes),
    waitingForOthers(wakes, others),
  ];
  return savings.filter(({ saves }) => saves >= SMALLEST_SAVING).sort((a, b) => b.saves - a.saves)[0];
}

function shorterTail(charges: Charge[], wakes: Charge[]): Saving[] {
  return [...groupBy(wakes, ({ warehouse }) => warehouse ?? '')].flatMap(([id, own]) => {
    const latest = charges.findLast((charge) => charge.warehouse === id && tariffOf(charge));
    const tail = (latest && tariffOf(latest)?.autoSuspendSeconds) ?? 0;
    const saves = sumOf(own, (wake) => {
      const { creditsPerHour = 0, autoSuspendSeconds } = tariffOf(wake) ?? {};
      return (creditsPerHour * Math.max(0, Math.min(tail, autoSuspendSeconds ?? 0) - SHORTEST_TAIL_SECONDS)) / 3600;
    });
    const name = id.slice(id.lastIndexOf('/') + 1);
    const spelled = /^[A-Z_][A-Z\d_$]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
    const message = `Each wake pays for ${tail} s of idle time. Run \`ALTER WAREHOUSE ${spelled} SET AUTO_SUSPEND = ${SHORTEST_TAIL_SECONDS};\``;
    return { setting: 'AUTO_SUSPEND', saves, message };
  });
}

/** Under `every: 1h` a table pays for one wake an hour at most. */
function hourlyTables(charges: Charge[]): Saving[] {
  const shares = charges.flatMap((charge) => {
    const { creditsPerHour = 0, autoSuspendSeconds } = tariffOf(charge) ?? {};
    const perWake = (creditsPerHour * Math.max(SHORTEST_TAIL_SECONDS, autoSuspendSeconds ?? 0)) / 3600;
    // An old day is one line, so it may have held a wake in each of its hours.
    const hours = Math.min(DAY_MS / HOUR_MS, Math.max(1, Math.ceil((charge.endedAt - charge.startedAt) / HOUR_MS)));
    const allowed = charge.isWake ? Math.max(charge.credits, perWake) : perWake * hours;
    const hour = Math.floor(charge.startedAt / HOUR_MS);
    return tariffOf(charge) ? (charge.shares ?? []).map(([type, credits]) => ({ type, credits, hour, allowed })) : [];
  });
  return [...groupBy(shares, ({ type }) => type)].map(([type, own]) => {
    const saves = sumOf([...groupBy(own, ({ hour }) => hour).values()], (inHour) => {
      const allowed = inHour.reduce((most, share) => Math.max(most, share.allowed), 0);
      return Math.max(0, sumOf(inHour, (share) => share.credits) - allowed);
    });
    return {
      setting: 'every',
      saves,
      message: `${type} is read many times an hour. Give its entry under \`tables\` \`every: 1h\`.`,
    };
  });
}

function rarerRechecks(wakes: Charge[]): Saving {
  const rechecks = wakes.filter(
    ({ causes: [first] }) => first?.reason === 'recheck_due' || first?.reason === 'reconcile_owed',
  );
  const weeks = groupBy(rechecks, ({ startedAt }) =>
    Math.floor((startedAt - (rechecks[0]?.startedAt ?? 0)) / (7 * DAY_MS)),
  );
  return {
    setting: 'recheck_every',
    saves: sumOf([...weeks.values()], (inWeek) => credits(inWeek.slice(1))),
    message: `${rechecks.length} wakes were only to check again. Set \`sync: { recheck_every: 7d }\`, if a change that no token shows may wait a week.`,
  };
}

function waitingForOthers(wakes: Charge[], others: Resume[]): Saving {
  const avoidable = wakes.filter(({ warehouse, startedAt }) => {
    const next = others.find((resume) => resume.resumedAt > startedAt && resume.warehouse === warehouse);
    return next !== undefined && next.resumedAt - startedAt <= PATIENCE_HOURS * HOUR_MS;
  });
  return {
    setting: 'wake',
    // A read beside someone else's work still adds some idle time.
    saves: credits(avoidable) / 2,
    message: `Someone else resumed the warehouse soon after ${avoidable.length} of these wakes. Give the target \`wake: when-running\` and \`max_staleness: ${PATIENCE_HOURS}h\`.`,
  };
}
