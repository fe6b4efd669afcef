import type { RowEdgesPage, RowHistoryPage, RowsAnswer } from '../../model/lookup.js';
import { someOf } from '../../model/name-lists.js';
import { exactJson } from '../../util/json.js';
import { briefColumns, briefDetail, fitted, opLabel, screenWidth } from '../change-lines.js';
import { commitHeading } from '../commit-lines.js';
import { withOperations } from '../connect.js';
import type { Flags } from '../flags.js';
import { warnOf } from '../not-current.js';
import { readPages } from '../pages.js';
import { type Cell, counted, paint, plain, show, table, widthOf } from '../terminal.js';

export async function get(flags: Flags, type = '', ...ids: string[]): Promise<void> {
  const { branch, at } = flags;
  const answer = await withOperations(flags, (operations, signal) =>
    operations.rows({ branch, type, id: ids, at }, { signal }),
  );
  await show(flags, answer, rowLines);
  warnOf(answer);
  if (answer.absent.length === 0) return;
  const when = at === undefined ? '' : ' at that moment';
  process.stderr.write(`tiptoe: ${plain(`${type} has no row ${someOf(answer.absent)}${when}.`)}\n`);
  process.exitCode = 1;
}

/** A table, or each row on its own where that would be wider than the terminal. */
function rowLines({ rows, commit }: RowsAnswer): string[] {
  if (!rows[0]) return [];
  const names = Object.keys(rows[0].properties);
  const isIdShown = names.some((name) => rows.every(({ id, properties }) => String(properties[name]) === id));
  const header = isIdShown ? names : ['_id', ...names];
  const cells = rows.map(({ id, properties }) => [
    ...(isIdShown ? [] : [id]),
    ...names.map((name) => cellOf(properties[name])),
  ]);
  const across = table(header, cells);
  const down = (row: Cell[]) => {
    const pairs = header.map((text, i): Cell[] => [{ text, colour: 'dim' }, row[i] ?? '']);
    return [...table(['', ''], pairs).slice(1), ''];
  };
  const fits = across.every((line) => widthOf(line) <= screenWidth());
  return [
    ...(fits ? [...across, ''] : cells.flatMap(down)),
    `${counted(rows.length, 'row')}, as of commit ${plain(commit ?? '')}.`,
  ];
}

function cellOf(value: unknown): Cell {
  return value === null ? { text: 'NULL', colour: 'dim' } : typeof value === 'string' ? value : exactJson(value);
}

export async function history(flags: Flags, type?: string, id?: string): Promise<void> {
  const { branch, at } = flags;
  const page = await withOperations(flags, (operations, signal) =>
    readPages('changes', flags, (asked) => operations.rowHistory({ branch, type, id, at, ...asked }, { signal })),
  );
  await show(flags, page, historyLines);
  warnOf(page);
}

function historyLines({ changes, complete, next_page_token }: RowHistoryPage): string[] {
  const lines = changes.flatMap((change, i) => {
    const details = briefDetail(change).map(plain);
    const [first = paint('dim', 'only columns that have since been erased'), ...rest] =
      change.op === 'update' ? details : [fitted(details.join(', '), 12)];
    const indent = ' '.repeat(change.op.length + 6);
    return [
      ...(i > 0 ? [''] : []),
      commitHeading(change.cause),
      `  ${opLabel(change.op)}  ${first}`,
      ...rest.map((text) => indent + text),
    ];
  });
  if (lines.length === 0)
    return [complete ? 'No row has had that id.' : 'The history that is kept has no change of that row.'];
  if (next_page_token) return [...lines, '', 'There are older changes. Raise --limit to see them.'];
  return complete ? lines : [...lines, '', 'Older history is no longer kept.'];
}

export async function edges(flags: Flags, type?: string, id?: string): Promise<void> {
  const { branch, at, edge, direction } = flags;
  const page = await withOperations(flags, (operations, signal) =>
    readPages('edges', flags, (asked) =>
      operations.rowEdges({ branch, type, id, at, edge, direction, ...asked }, { signal }),
    ),
  );
  await show(flags, page, edgeLines);
  warnOf(page);
}

function edgeLines({ edges, next_page_token }: RowEdgesPage): string[] {
  if (edges.length === 0) return ['There are no such edges.'];
  const ends = edges.map(({ edge, direction, type, id }) => [edge, direction, type, id]);
  const indent =
    table(
      ['EDGE', 'DIRECTION', 'TYPE', 'ID', '.'],
      ends.map((cells) => [...cells, '.']),
    ).map(widthOf)[0] ?? 0;
  const rowOf = (properties: Record<string, unknown> | null | undefined): Cell =>
    properties ? fitted(plain(briefColumns(properties).join(', ')), indent) : { text: '(absent)', colour: 'dim' };
  return [
    ...table(
      ['EDGE', 'DIRECTION', 'TYPE', 'ID', 'ROW'],
      ends.map((cells, i) => [...cells, rowOf(edges[i]?.properties)]),
    ),
    ...(next_page_token ? ['', 'There are more. Raise --limit to see them.'] : []),
  ];
}
