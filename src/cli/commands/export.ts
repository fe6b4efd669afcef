import { exportBaseline } from '../../inspect/export.js';
import { withOperations } from '../connect.js';
import type { Flags } from '../flags.js';
import { withProgress } from '../progress.js';
import { counted, plain, show, table, warn } from '../terminal.js';

export async function exportMirror(flags: Flags): Promise<void> {
  const result = await withProgress('exporting', () =>
    withOperations(flags, (operations, signal) =>
      exportBaseline(operations.baseline({ branch: flags.branch, describe: true }, { signal }), flags.out ?? ''),
    ),
  );
  await show(flags, result, ({ tables, out, commit }) => [
    ...table(
      ['NAME', 'KIND', 'ROWS'],
      tables.map(({ name, kind, rows }) => [name, kind, rows]),
    ),
    '',
    plain(`Wrote ${counted(tables.length, 'table')} to ${out}${commit ? `, as of commit ${commit}` : ''}.`),
  ]);
  for (const warning of result.warnings) warn(warning);
}
