import { listedUnder } from '../config/destinations.js';
import type { LocationConfig } from '../config/load.js';
import { readDestinationFacts } from '../inspect/destinations.js';
import type { Finding } from '../inspect/facts.js';
import { type Observed, targetStatus } from '../inspect/status.js';
import { TiptoeError } from '../model/errors.js';
import { MAIN_BRANCH } from '../model/protocol.js';
import type { Status, StatusOptions } from '../model/status.js';
import { readBranches } from '../store/branches.js';
import type { BranchState } from '../store/store.js';
import { leaseNameOf } from '../sync/branch.js';
import { parseDuration } from '../util/duration.js';
import { asError, messageOf } from '../util/errors.js';
import { unlessAborted } from '../util/signals.js';
import type { RunContext } from './context.js';
import type { Runner } from './runner.js';
import { SavedSchedule } from './schedule.js';

/** `status` must answer within five seconds, whatever the warehouse does. */
const WAREHOUSE_PATIENCE_MS = 3000;

export type FaultsSince = Partial<Record<'config' | 'store', number | undefined>>;

export interface StatusSubject {
  name: string;
  config: LocationConfig;
  configProblem: string | undefined;
  faultsSince: FaultsSince;
}

export async function graphStatus(...args: Parameters<typeof observeTargets>): Promise<Status> {
  const targets = (await observeTargets(...args)).map(targetStatus);
  return { ok: targets.every(({ ok }) => ok), now: new Date(args[2].now()).toISOString(), targets };
}

/** Gathers the facts that `status` shows. `live` asks each warehouse for its state, which wakes none. */
export async function observeTargets(
  graph: StatusSubject,
  runners: Runner[],
  context: RunContext,
  { live = true, max_age }: StatusOptions & { live?: boolean },
): Promise<Observed[]> {
  const maxAgeMs = max_age === undefined ? undefined : parseDuration(max_age);
  if (max_age !== undefined && maxAgeMs === undefined)
    throw new TiptoeError('bad_request', 'max_age must be a duration with a unit, such as 90s, 15m or 2d.');
  const { store, now } = context;
  const faults = await faultsOf(graph, context);
  // Asked first: a sync that ends meanwhile must not look ended beside facts from before its end.
  const running = await Promise.all(
    runners.map(async ({ name, runningSince }) => runningSince ?? store.leasedSince(leaseNameOf(graph.name, name))),
  );
  const states = await readBranches(store, graph.name, (branch) =>
    runners.some(({ name }) => name === branch.name) ? store.readState(branch) : undefined,
  );

  async function observe(runner: Runner, state: BranchState | undefined): Promise<Observed> {
    const { name: branch } = runner;
    const ledger = await store.ledger.read(graph.name, branch, 0);
    const lastRun = state?.lastRun ?? (await store.ledger.lastRun(graph.name, branch));
    // A target that nobody has tried to sync may be another machine's, and is not signed in to.
    const isAsked =
      live && (branch === MAIN_BRANCH || runners.length === 1 || ledger.length > 0 || !!state?.types.length);
    const described = isAsked ? await describeInTime(runner) : { adapter: null, warehouse: undefined };
    const { warehouse } = described;
    const message = state && (await runner.explainForeign(state));
    const destinations = [...graph.config.destinations.values()].filter(
      (one) => listedUnder(one, graph.config) === branch,
    );
    return {
      graph: graph.name,
      branch,
      types: state?.types ?? [],
      lastRun,
      unrecordedAt: await store.ledger.unrecordedAt(graph.name, branch),
      ledger,
      faults: message ? [...faults, { subject: 'config', name: branch, message, since: now() }] : faults,
      destinations: await readDestinationFacts(store, graph.name, destinations),
      policy: policyOf(runner),
      recheckEveryMs: graph.config.sync.recheck_every,
      maxAgeMs,
      schedule: await (runner.readSchedule?.() ?? new SavedSchedule(store, runner).ofFleet(lastRun)),
      runningSince: running[runners.indexOf(runner)] ?? null,
      ...described,
      use: warehouse && !(warehouse instanceof Error) ? await store.ledger.lastUse(warehouse.id) : undefined,
      now: now(),
    };
  }
  return Promise.all(
    runners.map((runner) =>
      observe(
        runner,
        states.find((state) => state?.branch.name === runner.name),
      ),
    ),
  );
}

async function faultsOf({ configProblem, faultsSince }: StatusSubject, { store, now }: RunContext): Promise<Finding[]> {
  const faults: Finding[] = [];
  if (configProblem)
    faults.push({ subject: 'config', name: 'tiptoe.yaml', message: configProblem, since: faultsSince.config ?? now() });
  // A shared store that is down fails every read. An embedded one that was removed still answers them.
  const message = store.isShared ? undefined : await store.ping().then(() => undefined, messageOf);
  faultsSince.store = message === undefined ? undefined : (faultsSince.store ?? now());
  if (message) faults.push({ subject: 'sync', name: 'store', message, since: faultsSince.store ?? now() });
  return faults;
}

async function describeInTime(runner: Runner): ReturnType<Runner['describe']> {
  return unlessAborted(runner.describe(), AbortSignal.timeout(WAREHOUSE_PATIENCE_MS)).catch(async () => ({
    adapter: (await runner.config.adapterName()) ?? null,
    warehouseName: runner.warehouseName,
    warehouse: asError(`The warehouse gave no answer within ${WAREHOUSE_PATIENCE_MS / 1000} s.`),
  }));
}

function policyOf({ config }: Runner) {
  try {
    return config.policy();
  } catch {
    // Its variables may be unset here, and the rest of the status still holds.
    return undefined;
  }
}
