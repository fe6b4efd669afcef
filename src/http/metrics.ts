import { Counter, Gauge, Histogram, Registry, collectDefaultMetrics } from 'prom-client';
import type { Daemon } from '../daemon/daemon.js';
import type { RunListener } from '../daemon/syncs.js';
import { seqOf } from '../model/commit-id.js';
import type { Status } from '../model/status.js';
import type { Graph } from '../operations/graph.js';
import { unlessAborted } from '../util/signals.js';
import { type Actor, maySee } from './access.js';
import type { Admission } from './admission.js';

const TARGET = ['graph', 'branch'];
const DESTINATION = [...TARGET, 'destination'];
/** A store that hangs must not take the scrape with it. */
const STATUS_PATIENCE_MS = 4000;

/** Node's own metrics. Their timer and observer cannot be stopped, so all the daemons of a process share them. */
const processMetrics = new Registry();
collectDefaultMetrics({ register: processMetrics });

/** A daemon's metrics. They have their own registry, since tiptoe is also a library. A scrape asks no source anything. */
export class Metrics {
  private readonly registry = Registry.merge([processMetrics]);
  /** Every graph that has a series, those that have left the config included. */
  private readonly graphNames = new Set<string>();
  readonly contentType = this.registry.contentType;

  private readonly syncs = this.counter('syncs_total', 'Syncs run by this process', [...TARGET, 'result']);
  private readonly tables = this.counter(
    'tables_total',
    'Tables skipped, read, deferred, missing or failed, by reason',
    [...TARGET, 'outcome', 'reason'],
  );
  private readonly rowsRead = this.counter('rows_read_total', 'Rows that left the source', TARGET);
  private readonly wakes = this.counter('wakes_total', 'Times that a sync resumed the warehouse', TARGET);
  private readonly spent = this.counter('credits_total', "Estimated credits spent by this process's syncs", TARGET);
  private readonly probes = this.counter('probes_total', 'Reads of a head on behalf of its waiters', ['graph']);
  private readonly pageReads = this.counter('page_reads_total', 'Pages of the feed read from the store', ['graph']);
  private readonly refused = this.counter('refused_total', 'Answers of 429, by the budget that was full', ['budget']);
  private readonly waiters = this.gauge('waiters', 'Readers parked in a wait', ['graph']);
  private readonly ok = this.gauge('ok', '1 if status is ok, and 0 if it is not or cannot be read', TARGET);
  private readonly unloaded = this.gauge('unloaded_locations', 'Listed locations that have never loaded', []);
  private readonly staleness = this.gauge(
    'staleness_seconds',
    'How long the oldest known change has waited to be read',
    TARGET,
  );
  private readonly checkAge = this.gauge('last_check_age_seconds', 'Time since every table was last checked', TARGET);
  private readonly failing = this.gauge('failing_tables', 'Tables that cannot be read', TARGET);
  private readonly credits = this.gauge('credits_today', 'Estimated credits spent since midnight UTC', TARGET);
  private readonly ofDestinations = {
    commit: this.gauge(
      'destination_commit',
      'The number, within its branch, of the last commit that it has',
      DESTINATION,
    ),
    lagCommits: this.gauge('destination_lag_commits', 'Commits that it has yet to get', DESTINATION),
    lagSeconds: this.gauge(
      'destination_lag_seconds',
      'The age of the oldest commit that it has yet to get',
      DESTINATION,
    ),
    failing: this.gauge('destination_failing', '1 from a failed delivery until one succeeds', DESTINATION),
  };
  private readonly seconds = new Histogram({
    name: 'tiptoe_sync_seconds',
    help: 'Time taken by a sync',
    labelNames: TARGET,
    buckets: [0.01, 0.1, 1, 10, 60, 600],
    registers: [this.registry],
  });

  constructor(
    private readonly daemon: Daemon,
    private readonly admission: Admission,
  ) {
    daemon.syncs.onRun(this.count);
  }

  private counter(name: string, help: string, labelNames: string[]) {
    return new Counter({ name: `tiptoe_${name}`, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, labelNames: string[]) {
    return new Gauge({ name: `tiptoe_${name}`, help, labelNames, registers: [this.registry] });
  }

  private readonly count: RunListener = ({ graph, branch, seconds, credits, report }) => {
    const target = { graph, branch };
    this.graphNames.add(graph);
    this.syncs.inc({ ...target, result: report?.ok ? 'ok' : 'failed' });
    this.seconds.observe(target, seconds);
    this.spent.inc(target, credits);
    this.wakes.inc(target, report?.warehouse?.woke ? 1 : 0);
    for (const { outcome, reason, rows_read } of report?.tables ?? []) {
      this.tables.inc({ ...target, outcome, reason: reason ?? '' });
      this.rowsRead.inc(target, rows_read);
    }
  };

  /** Leaves out the series of graphs that the caller may not see. */
  async render(actor: Actor): Promise<string> {
    const graphs = [...this.daemon.host.graphs.values()];
    for (const { name } of graphs) this.graphNames.add(name);
    // With the store down, the counters are still worth having.
    const read = (graph: Graph) =>
      unlessAborted(graph.status(undefined, { live: false }), AbortSignal.timeout(STATUS_PATIENCE_MS));
    const statuses = await Promise.allSettled(graphs.map(read));
    // A target that has left the config must not keep its last values.
    for (const gauge of [this.ok, this.waiters, this.staleness, this.checkAge, this.failing, this.credits])
      gauge.reset();
    for (const gauge of Object.values(this.ofDestinations)) gauge.reset();
    for (const { name, runners } of graphs)
      for (const branch of runners.keys()) this.ok.set({ graph: name, branch }, 0);
    this.unloaded.set(this.daemon.host.unloaded.length);
    for (const status of statuses) if (status.status === 'fulfilled') this.setTargetGauges(status.value);
    this.probes.reset();
    this.pageReads.reset();
    for (const { name, heads, changes } of graphs) {
      this.pageReads.inc({ graph: name }, changes.stats.pageReads);
      this.probes.inc({ graph: name }, heads.stats.probes);
      this.waiters.set({ graph: name }, heads.stats.waiters);
    }
    this.refused.reset();
    for (const [budget, count] of Object.entries(this.admission.refused)) this.refused.inc({ budget }, count);
    const hidden = [...this.graphNames]
      .filter((name) => !maySee(actor, name))
      .map((name) => `graph=${JSON.stringify(name)}`);
    if (actor.graphs) hidden.push('tiptoe_unloaded_locations');
    const lines = (await this.registry.metrics()).split('\n');
    return lines.filter((line) => !hidden.some((label) => line.includes(label))).join('\n');
  }

  private setTargetGauges({ now, targets }: Status): void {
    const ageOf = (time: string | null) => (time === null ? 0 : (Date.parse(now) - Date.parse(time)) / 1000);
    for (const { graph, branch, ok, tables, last_check_at, warehouse, destinations = [] } of targets) {
      const target = { graph, branch };
      this.ok.set(target, Number(ok));
      this.staleness.set(
        target,
        tables.reduce((oldest, table) => Math.max(oldest, ageOf(table.waiting_since)), 0),
      );
      this.failing.set(target, tables.filter(({ failing }) => failing).length);
      if (last_check_at) this.checkAge.set(target, ageOf(last_check_at));
      if (typeof warehouse?.credits_today === 'number') this.credits.set(target, warehouse.credits_today);
      for (const { name, commit, lag_commits, lag_seconds, state } of destinations) {
        const labels = { ...target, destination: name };
        this.ofDestinations.commit.set(labels, commit === null ? 0 : seqOf(commit));
        this.ofDestinations.lagCommits.set(labels, lag_commits);
        this.ofDestinations.lagSeconds.set(labels, lag_seconds);
        this.ofDestinations.failing.set(labels, Number(state === 'failing'));
      }
    }
  }
}
