import { TiptoeError } from '../model/errors.js';
import type { SyncReport } from '../model/report.js';
import { tableReport } from './outcome.js';
import type { Target } from './target.js';

/** A slip in a name syncs nothing and leaves no trace. The error carries a report, since `sync --json` must print one. */
export function unknownTable({ graph, name: branch }: Target, name: string): TiptoeError {
  const problem = `This target has no table ${name.slice(0, 200)}.`;
  const table = tableReport(name, { outcome: 'missing', reason: null, error: problem, failing: true });
  const report: SyncReport = { graph, branch, commit: null, tables: [table], warehouse: null, warnings: [], ok: false };
  return new TiptoeError('not_found', problem, {
    hint: 'Check its name and that `tables` selects it; `tiptoe sync --dry-run` lists them.',
    details: { report },
  });
}
