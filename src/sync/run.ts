import { rm } from 'node:fs/promises';
import { budgetSpent } from '../model/commands.js';
import { headCommitId } from '../model/commit-id.js';
import { TiptoeError } from '../model/errors.js';
import type { Progress } from '../model/operations.js';
import type { Erased, SyncReport } from '../model/report.js';
import { type SourceProblem, can } from '../source/capabilities.js';
import { requireBranch } from '../store/branches.js';
import type { Branch, BranchState } from '../store/store.js';
import { sumOf } from '../util/collections.js';
import { hasCode, isDiskFull, messageOf } from '../util/errors.js';
import { type Mirror, leaseNameOf, openBranch } from './branch.js';
import { gateReads } from './cost/gate.js';
import { Meter } from './cost/meter.js';
import { pausedError } from './cost/pause.js';
import { foreignOrigin, originOfSource } from './guard/origin.js';
import { withoutValues } from './guard/redact.js';
import { afterError, afterReport } from './last-run.js';
import { type Plan, planRun } from './plan.js';
import { churnWarnings } from './publish/churn.js';
import { danglingWarnings } from './publish/dangling.js';
import { doubtReceipts } from './publish/doubt.js';
import { publishRun } from './publish/publish.js';
import { reportOf } from './report.js';
import { scanAll } from './scan/scan.js';
import { type Selected, selectTables } from './select/select.js';
import { startingOver } from './start-over.js';
import { isDue } from './step.js';
import type { RunRequest, Target } from './target.js';

type OnProgress = (progress: Progress) => void;

/** One sync: select, erase, plan, gate, scan, publish. It starts over after an erasure, and if a rival publishes first. */
export function runSync(target: Target, request: RunRequest, onProgress?: OnProgress): Promise<SyncReport> {
  return new Run(target, request, onProgress).run();
}

/** Decides what to read, and defers what the wake policy does not allow now. */
export async function planAndGate(
  target: Target,
  mirror: Mirror,
  selected: Selected,
  request: RunRequest,
  meter: Meter,
) {
  const plan = await planRun(target, mirror, selected, request);
  const steps = gateReads(target, plan.steps, await meter.warehouse(), request);
  const waitsForBudget = steps.some(({ outcome }) => outcome.action === 'defer' && outcome.reason === 'over_budget');
  return { ...plan, steps, warnings: [...plan.warnings, ...(waitsForBudget ? [budgetSpent(target.name)] : [])] };
}

class Run {
  private readonly meter: Meter;
  private readonly erased: Erased[] = [];
  private erasureCommit: string | null = null;
  private sourceProblems: SourceProblem[] | undefined;
  /** What goes wrong in another checkout must not show in the status of the branch's own. */
  private isForeign = false;
  private spoolDir: string | undefined;
  private paused: Error | undefined;

  constructor(
    private readonly target: Target,
    private readonly request: RunRequest,
    private readonly onProgress?: OnProgress,
  ) {
    this.meter = new Meter(target);
  }

  async run(): Promise<SyncReport> {
    const { target, request } = this;
    const removeSpools = async () => this.spoolDir && rm(this.spoolDir, { recursive: true, force: true });
    const onWait = () => this.onProgress?.({ step: 'waiting', done: 0, total: 0 });
    let release;
    try {
      release = await target.store.lease(leaseNameOf(target.graph, target.name), { signal: request.signal, onWait });
      return await startingOver(() => this.attempt().finally(removeSpools));
    } catch (error) {
      throw release || !request.signal.aborted ? await this.fail(error) : error;
    } finally {
      await release?.();
    }
  }

  private async readState(): Promise<BranchState> {
    const { target, request } = this;
    const trust = request.force ? undefined : { now: target.now(), forMs: target.settings.sync.recheck_every };
    const read = async () =>
      target.store.readState(await openBranch(target, request.actor), { countRows: true, trust });
    const state = await read();
    const isForeign = target.isStoreShared && !!foreignOrigin(state, originOfSource(target.source));
    this.isForeign = isForeign && !request.accept;
    return request.force && !isForeign && (await doubtReceipts(target, state, request)) ? read() : state;
  }

  private async attempt(): Promise<SyncReport> {
    const { target, request, meter, erased } = this;
    const { store, source } = target;
    this.onProgress?.({ step: 'checking', done: 0, total: 0 });
    if (!store.isShared) await store.ping();
    await store.finishErasure();
    const state = await this.readState();
    // The source is released first, so that its copy and memory are free when the store needs its own.
    const { selected, scanned } = await this.read(state).finally(() => source.release?.());
    request.signal.throwIfAborted();
    if (!scanned) return this.erase(selected, state.branch);

    this.onProgress?.({ step: 'publishing', done: 0, total: 0 });
    const { plan, commit } = selected.isForeign
      ? { plan: scanned, commit: null }
      : await publishRun(target, state, scanned, request);
    const churn = commit ? await churnWarnings(store, state.branch, plan.steps, commit).catch(() => []) : [];
    const dangling = commit ? await danglingWarnings(store, state.branch, commit).catch(() => []) : [];
    const report = reportOf(target, plan, request, { commit, warehouse: meter.report, erased });
    if (!selected.isForeign) await this.record(report, selected, state.branch);
    const commitId = commit ? headCommitId({ ...state.branch, headSeq: commit.seq }) : this.erasureCommit;
    const ofSource = this.sourceProblems?.flatMap(({ subject, message }) => (subject === 'token' ? [] : message)) ?? [];
    return { ...report, commit: commitId, warnings: [...report.warnings, ...ofSource, ...churn, ...dangling] };
  }

  private async record({ tables, ok }: SyncReport, { startedAt }: Selected, { revision }: Branch): Promise<void> {
    const { target, request, meter } = this;
    const isAllBusy = tables.length > 0 && tables.every(({ reason }) => reason === 'source_busy');
    const checkedAll = !request.tables?.length && !isAllBusy;
    const changes = sumOf(tables, ({ inserted, updated, deleted }) => inserted + updated + deleted);
    const run = {
      rowsRead: sumOf(tables, ({ rows_read }) => rows_read),
      changes: changes === 0 && tables.some(({ outcome, scan }) => scan && outcome === 'failed') ? undefined : changes,
      checkedAll,
      isFailing: !ok || undefined,
      deferred: tables.some(
        ({ outcome, reason }) => outcome === 'deferred' && reason !== 'too_large' && reason !== 'reconcile_owed',
      ),
    };
    const update = afterReport(target.now(), checkedAll ? { at: startedAt, revision } : null, this.sourceProblems);
    await meter.record(run, update);
  }

  /** The stages that use the source. They stop early where there is something to erase. */
  private async read(state: BranchState): Promise<{ selected: Selected; scanned?: Plan }> {
    const { target, request, meter } = this;
    const selected = await selectTables(target, state, request);
    if (selected.erasures.length > 0) return { selected };
    const gated = await planAndGate(target, state, selected, request, meter);
    this.sourceProblems = can(target.source, 'readSourceProblems')
      ? await target.source.readSourceProblems().catch(() => undefined)
      : [];
    const causes = gated.steps
      .filter(isDue)
      .map(({ table, outcome }) => ({ type: table.type, reason: outcome.reason, joins: outcome.joins }));
    if (causes.length === 0) return { selected, scanned: gated };
    if (request.isFromCron && !request.now && !request.force)
      this.paused = pausedError(target.name, state.lastRun, target.now());
    if (this.paused) throw this.paused;
    this.spoolDir = await target.makeScratchDir();
    const context = { target, branch: state.branch, spoolDir: this.spoolDir, signal: request.signal };
    const steps = await meter.scanning(causes, () => scanAll(context, gated.steps, this.onProgress));
    return { selected, scanned: { ...gated, steps } };
  }

  private async erase({ erasures, erased }: Selected, before: Branch): Promise<never> {
    const { store, graph, name, now } = this.target;
    this.onProgress?.({ step: 'erasing', done: 0, total: 0 });
    await store.erase(erasures, { actor: this.request.actor, at: now() });
    this.erased.push(...erased);
    await store.finishErasure();
    const after = await requireBranch(store, graph, name);
    if (after.headSeq > before.headSeq) this.erasureCommit = headCommitId(after);
    throw new TiptoeError('stale_run', 'Other runs keep bringing back what this one erases', { hint: 'Sync again.' });
  }

  /** Records a failure of the whole run, and gives the error to throw. */
  private async fail(thrown: unknown): Promise<unknown> {
    const { target, request, meter, erased } = this;
    const error =
      isDiskFull(thrown) && !(thrown instanceof TiptoeError) ? diskFull(thrown) : withoutValues(target, thrown);
    if (this.isForeign) return error;
    // Being stopped, or asked for a table that is not there, says nothing of the target's health.
    const isTargetsFault = !request.signal.aborted && !hasCode(error, 'not_found') && !this.paused;
    await (isTargetsFault
      ? meter.record({ error: messageOf(error) }, afterError(target.now(), target.name, error, meter.hasUsedWarehouse))
      : meter.record({}));
    if (erased.length > 0) target.log.warn({ erased }, 'The sync failed after it had erased what the config excludes.');
    if (!meter.hasUsedWarehouse || request.signal.aborted) return error;
    const { code = 'internal', details } = error instanceof TiptoeError ? error : {};
    return new TiptoeError(code, messageOf(error), { cause: error, details, usedWarehouse: true });
  }
}

function diskFull(cause: unknown): TiptoeError {
  const hint = 'The mirror is as it was: free some space and sync again.';
  return new TiptoeError('unavailable', 'The disk is full, so the rows could not be spooled', { hint, cause });
}
