import { TiptoeError } from '../model/errors.js';
import type { Verdict } from '../model/mirror.js';
import type { Op } from '../model/protocol.js';
import type { Erased, SyncReport, TableReport } from '../model/report.js';
import type { Commit, Segment } from '../store/store.js';
import { groupBy, sumOf } from '../util/collections.js';
import { verdictOf } from './outcome.js';
import type { WantedEdges } from './select/edges.js';
import { type Step, type UnplannedTable, knownToken } from './step.js';
import type { RunRequest, Target } from './target.js';

interface Planned {
  steps: Step[];
  unplanned: UnplannedTable[];
  edges: WantedEdges | undefined;
  warnings: string[];
}

interface Effects {
  commit?: Commit | null;
  warehouse: SyncReport['warehouse'];
  erased: Erased[];
}

export function reportOf({ graph, name }: Target, plan: Planned, request: RunRequest, effects: Effects): SyncReport {
  const { commit = null, warehouse, erased } = effects;
  const verdicts = [...plan.steps.map(verdictOf), ...plan.unplanned.map(({ verdict }) => verdict)];
  const isPruned = (outcome: string) => request.prune && outcome === 'missing';
  const isAskedFor = (outcome: string) => outcome === 'missing' && !!request.tables?.length;
  const tables = tableReports(plan, commit, request.dry_run ?? false);
  const edgesChanged = sumOf(commit?.segments ?? [], ({ kind, count }) => (kind === 'edge' ? count : 0));
  const pruneNote = request.dry_run ? 'It would be removed from the mirror.' : null;
  return {
    graph,
    branch: name,
    commit: null,
    tables: tables.map((table) => (isPruned(table.outcome) ? { ...table, error: pruneNote } : table)),
    warehouse,
    ...(edgesChanged > 0 && { edges_changed: edgesChanged }),
    ...(erased.length > 0 && { erased }),
    warnings: plan.warnings,
    ok: !verdicts.some(({ failing, outcome }) => (failing || isAskedFor(outcome)) && !isPruned(outcome)),
  };
}

/** The error for a `--table` that names nothing. It carries a report, since `sync --json` must print one. */
export function unknownTable({ graph, name: branch }: Target, name: string): TiptoeError {
  const problem = `This target has no table ${name.slice(0, 200)}.`;
  const table = tableReport(name, { outcome: 'missing', reason: null, error: problem, failing: true });
  const report: SyncReport = { graph, branch, commit: null, tables: [table], warehouse: null, warnings: [], ok: false };
  return new TiptoeError('not_found', problem, {
    hint: 'Check its name and that `tables` selects it; `tiptoe sync --dry-run` lists them.',
    details: { report },
  });
}

function tableReports({ steps, unplanned }: Planned, commit: Commit | null, isDryRun: boolean): TableReport[] {
  const segments = groupBy(commit?.segments.filter(({ kind }) => kind === 'node') ?? [], ({ type }) => type);
  const reports = [
    ...steps.map((step) => {
      const { outcome, table } = step;
      const read = outcome.action === 'read' ? outcome : 'read' in outcome ? outcome.read : undefined;
      const rowsRead =
        outcome.action === 'loaded' ? outcome.load.spool.rows : outcome.action === 'failed' ? outcome.rowsRead : 0;
      const report = {
        ...tableReport(table.type, verdictOf(step), segments.get(table.type)),
        scan: read?.scan ?? null,
        rows_read: rowsRead,
      };
      const rows = knownToken(step)?.rows ?? table.rows;
      return isDryRun
        ? { ...report, estimated_rows: rows, key: table.selection.key, key_origin: table.keyOrigin }
        : report;
    }),
    ...unplanned.map(({ type, verdict }) => tableReport(type, verdict, segments.get(type))),
  ];
  return reports.sort((a, b) => (a.type < b.type ? -1 : 1));
}

function tableReport(type: string, { outcome, reason, error }: Verdict, segments: Segment[] = []): TableReport {
  const total = (wanted: Op) => sumOf(segments, ({ op, count }) => (op === wanted ? count : 0));
  return {
    type,
    outcome,
    reason,
    scan: null,
    rows_read: 0,
    inserted: total('insert'),
    updated: total('update'),
    deleted: total('delete'),
    error,
  };
}
