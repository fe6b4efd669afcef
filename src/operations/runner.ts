import { randomUUID } from 'node:crypto';
import type { LocationConfig } from '../config/load.js';
import type { TargetConfig } from '../config/target.js';
import type { Destinations } from '../deliver/index.js';
import type { Schedule } from '../inspect/facts.js';
import { syncCommand } from '../model/commands.js';
import { TiptoeError } from '../model/errors.js';
import type { SyncReport } from '../model/report.js';
import type { WarehouseState } from '../source/capabilities.js';
import type { BranchState } from '../store/store.js';
import { writeEntry } from '../sync/cost/entry.js';
import { explainOrigin, foreignOrigin } from '../sync/guard/origin.js';
import { afterError } from '../sync/last-run.js';
import { previewSync } from '../sync/preview.js';
import { runSync } from '../sync/run.js';
import { startingOver } from '../sync/start-over.js';
import type { RunRequest, Target } from '../sync/target.js';
import { Coalescer } from '../util/coalesce.js';
import { asError, messageOf } from '../util/errors.js';
import { unlessAborted } from '../util/signals.js';
import type { RunContext, RunHooks } from './context.js';
import { trimOlderThan } from './history.js';
import { openTarget } from './open-target.js';
import { keyOfRequest, requireRoom } from './queueing.js';
import { TargetSource } from './target-source.js';

/** A target's graph, whose config changes under it. */
interface Parent {
  readonly name: string;
  readonly config: LocationConfig;
  readonly destinations: Pick<Destinations, 'meet' | 'afterSync'>;
  requireConfig(): void;
}

/** Owns one target's source, and lets one job use it at a time. */
export class Runner {
  private readonly jobs = new Coalescer<unknown>();
  private readonly sideJobs = new Coalescer<unknown>();
  private readonly closing = new AbortController();
  private readonly source: TargetSource;
  readonly graph: string;
  /** The start of the sync that this process is running. */
  runningSince: number | undefined;
  /** Set by a daemon. It gives undefined while the target is synced on request only. */
  readSchedule: (() => Promise<Schedule | undefined>) | undefined;

  constructor(
    readonly name: string,
    public config: TargetConfig,
    private readonly parent: Parent,
    private readonly context: RunContext,
  ) {
    this.graph = parent.name;
    this.source = new TargetSource(parent.name, name, context, () => this.runningSince !== undefined);
  }

  get isClosed(): boolean {
    return this.closing.signal.aborted || this.context.stopping.aborted;
  }

  /** Equal requests that arrive during a run share the next one. */
  sync(request: RunRequest, { onProgress, onEnd }: RunHooks): Promise<SyncReport> {
    // A run that its caller can abort is not shared.
    const owner = request.signal === this.context.stopping ? null : randomUUID();
    const key = JSON.stringify([owner, request.scheduled, keyOfRequest(request)]);
    return this.enqueue(key, request.signal, async (signal) => {
      if (request.dry_run) return startingOver(async () => previewSync(await this.target(), { ...request, signal }));
      const startedAt = performance.now();
      const seconds = () => (performance.now() - startedAt) / 1000;
      let credits = 0;
      const onSpent = (spent: number) => (credits += spent);
      this.runningSince = this.context.now();
      try {
        await this.parent.destinations.meet();
        const target = { ...(await this.targetOrRecordError()), onSpent };
        const report = await runSync(target, { ...request, signal }, onProgress);
        await this.context.queryService.sweep(this.graph, { hasErased: Boolean(report.erased?.length) });
        await this.trimHistory().catch((error: unknown) => {
          report.warnings.push(`History was not trimmed: ${messageOf(error)}`);
        });
        onEnd?.({ seconds: seconds(), credits, report });
        return report;
      } catch (error) {
        // It may have erased something before it failed.
        await this.context.queryService.sweep(this.graph);
        onEnd?.({ seconds: seconds(), credits, error });
        // History expires while a source is down, too.
        if (!signal.aborted) await this.trimHistory().catch(() => undefined);
        throw error;
      } finally {
        this.runningSince = undefined;
        await this.parent.destinations.afterSync(this.name);
      }
    });
  }

  /** Keeps to a `history` that is set, where no daemon does. */
  private async trimHistory(): Promise<void> {
    const { history } = this.parent.config;
    if (history === undefined || this.context.isDaemon || (await this.isForeign())) return;
    await trimOlderThan(this.context, this.graph, history);
  }

  /** Whether the branch mirrors another source, so that its history is not this project's to trim. */
  async isForeign(): Promise<boolean> {
    const { store, holdsStore } = this.context;
    const branch = (await holdsStore(this.parent.config.dir))
      ? undefined
      : await store.findBranch(this.graph, this.name);
    if (!branch) return false;
    await this.openSource().catch(() => undefined);
    return (await this.explainForeign(await store.readState(branch))) !== undefined;
  }

  /** Says so if the branch mirrors another source than the one that is open. */
  async explainForeign(state: BranchState): Promise<string | undefined> {
    const { origin } = this.source;
    const other = origin && foreignOrigin(state, origin);
    if (!other || (await this.context.holdsStore(this.parent.config.dir))) return undefined;
    return `${explainOrigin(this.name, other, origin)} Or run \`${syncCommand(this.name, '--accept')}\`.`;
  }

  private async openSource() {
    this.closing.signal.throwIfAborted();
    return this.source.open(this.parent.config, this.config.connection, () => this.jobs.size > 0);
  }

  private targetOrRecordError(): Promise<Target> {
    return this.target().catch(async (error: unknown) => {
      const place = { ...this.context, graph: this.graph, name: this.name };
      await writeEntry(place, { kind: 'error', error: messageOf(error) }, afterError(place.now(), this.name, error));
      throw error;
    });
  }

  inspect<Result>(job: string, given: AbortSignal, work: (target: Target, signal: AbortSignal) => Promise<Result>) {
    return this.enqueue(job, given, (signal) => startingOver(async () => work(await this.target(), signal)));
  }

  /** The same, but on a source of its own while another job runs, since that job may hang. */
  inspectAtOnce<Result>(work: (target: Target, signal: AbortSignal) => Promise<Result>) {
    const { stopping } = this.context;
    if (this.jobs.size === 0) return this.inspect('at once', stopping, work);
    const source = this.source.another();
    const job = (signal: AbortSignal) =>
      this.target(source)
        .then((target) => work(target, signal))
        .finally(() => source.close());
    return this.enqueue('', stopping, job, this.sideJobs);
  }

  private async enqueue<Result>(
    key: string,
    given: AbortSignal,
    job: (signal: AbortSignal) => Promise<Result>,
    jobs = this.jobs,
  ) {
    requireRoom(jobs, this.name);
    const result = await jobs.run(key, async () => {
      const signal = AbortSignal.any([given, this.closing.signal]);
      signal.throwIfAborted();
      // The config is taken now that the job's turn has come, since it may have waited behind a long sync.
      await unlessAborted(this.context.refreshConfig(), signal);
      this.parent.requireConfig();
      return job(signal);
    });
    return result as Result;
  }

  /** The adapter and the warehouse's state. It never throws, since `status` must answer for a broken target too. */
  async describe(): Promise<{ adapter: string | null; warehouse: WarehouseState | Error | undefined }> {
    let adapter = null;
    try {
      const { source, connection } = await this.openSource();
      adapter = connection.adapter;
      return { adapter, warehouse: await this.source.readWarehouseState(source) };
    } catch (error) {
      return { adapter, warehouse: asError(error) };
    }
  }

  get warehouseName(): string | undefined {
    return this.source.warehouseName;
  }

  private target(source = this.source): Promise<Target> {
    return openTarget({ name: this.name, config: this.config, location: this.parent.config, source }, this.context);
  }

  /** Aborts its jobs, and closes the source once they have ended. */
  async close(): Promise<void> {
    this.closing.abort(
      new TiptoeError('not_found', `The config no longer has the target ${this.name} of ${this.graph}.`),
    );
    await Promise.all([this.jobs.drained(), this.sideJobs.drained()]);
    await this.source.close();
  }
}
