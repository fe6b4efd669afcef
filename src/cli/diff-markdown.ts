import type { DiffPage, TypeDiff } from '../model/lookup.js';
import { someOf } from '../model/name-lists.js';
import { sumOf } from '../util/collections.js';
import { briefDetail } from './change-lines.js';
import { type Listing, columnCounts, updatedColumns } from './diff-text.js';
import { clip, counted, plain } from './terminal.js';

/** GitHub refuses a comment of 65,536 characters. These leave room under 60,000 for the closing lines. */
const MOST_CHARS = 57_000;
const MOST_SUMMARY_CHARS = 30_000;
const MOST_WARNINGS = 3;
const LONGEST_WARNING = 200;
const LONGEST_TEXT = 130;

/** What Markdown, a table or GitHub would act on: `_` unless it is inside a word, and the marks that make a link. */
const ACTIVE = /[&<>|`*[\]\\~$@#]|(?<![\p{L}\d])_|_(?![\p{L}\d])|:(?=\/\/)|(?<=www)\./giu;

/** Entities survive a table's parser. An address becomes a link even so, unless a comment splits it. */
function escaped(text: string): string {
  return plain(text).replace(ACTIVE, (mark) => `&#${mark.charCodeAt(0)};${mark === '@' ? '<!---->' : ''}`);
}

/** Users' text as text. GitHub makes no mention or emoji inside `<code>`. */
function code(text: string, longest = LONGEST_TEXT): string {
  return `<code>${escaped(clip(text, longest))}</code>`;
}

const tableRow = (cells: (string | number)[]) => `| ${cells.map((cell) => cell.toLocaleString('en-US')).join(' | ')} |`;
const charsOf = (lines: string[]) => sumOf(lines, (line) => line.length + 1);

function firstThatFit(lines: string[], room: number): string[] {
  const end = lines.findIndex((line) => (room -= line.length + 1) < 0);
  return end < 0 ? lines : lines.slice(0, end);
}

/** A comment for a pull request. */
export function markdownLines(page: DiffPage, listings: Listing[]): string[] {
  const { base, head, types = [] } = page;
  const lines = [`### Data diff from ${code(base.branch)} to ${code(head.branch)}`, '', ...warningLines(page)];
  lines.push(...(types.length > 0 ? summaryLines(types) : ['No difference.']), '');
  const shown = listings.filter(({ changes }) => changes.length > 0);
  for (const [i, listing] of shown.entries())
    lines.push(...listingLines(listing, (MOST_CHARS - charsOf(lines)) / (shown.length - i)));
  const at = ({ commit }: DiffPage['base']) => (commit ? `commit ${code(commit)}` : 'the empty mirror');
  return [...lines, `<sub>From ${at(base)} to ${at(head)}.</sub>`];
}

/** A job's log has these too, but the comment's readers do not see that. */
function warningLines({ not_current, warnings = [] }: DiffPage): string[] {
  const names = someOf(not_current.map((name) => code(name)));
  const texts = [
    ...(not_current.length > 0 ? [`These may differ from their source: ${names}.`] : []),
    ...warnings.slice(0, MOST_WARNINGS).map((text) => code(text, LONGEST_WARNING)),
    ...(warnings.length > MOST_WARNINGS ? [`And ${counted(warnings.length - MOST_WARNINGS, 'more warning')}.`] : []),
  ];
  return texts.length > 0 ? ['> [!WARNING]', ...texts.map((text) => `> - ${text}`), ''] : [];
}

function summaryLines(types: TypeDiff[]): string[] {
  const rowOf = (type: TypeDiff) => {
    const schema = type.schema_changes.map(({ change, column }) =>
      [change.replace('_', ' '), ...(column === undefined ? [] : [code(column)])].join(' '),
    );
    const { inserted, updated, deleted, unchanged } = type;
    return tableRow([code(type.type), inserted, updated, deleted, unchanged, columnCounts(type, code), someOf(schema)]);
  };
  const rows = firstThatFit(types.map(rowOf), MOST_SUMMARY_CHARS);
  return [
    tableRow(['Table', 'Inserted', 'Updated', 'Deleted', 'Unchanged', 'Updated in', 'Schema']),
    tableRow(['---', '--:', '--:', '--:', '--:', '---', '---']),
    ...rows,
    ...(rows.length < types.length
      ? ['', `There is no room here for ${counted(types.length - rows.length, 'more table')}.`]
      : []),
  ];
}

function listingLines({ type, total, changes }: Listing, room: number): string[] {
  const framed = (rows: string[]) => [
    `<details><summary>${code(type)}: ${rows.length < total ? `${rows.length} of ` : ''}${counted(total, 'row')}</summary>`,
    '',
    tableRow(['Change', 'Id', 'Values']),
    tableRow(['---', '---', '---']),
    ...rows,
    '',
    '</details>',
    '',
  ];
  const rowOf = (change: Listing['changes'][number]) => {
    const values =
      change.op === 'update'
        ? updatedColumns(change).map(({ name, was = '', is = '' }) => `${code(name)}: ${code(was)} → ${code(is)}`)
        : briefDetail(change).map((text) => code(text));
    return tableRow([change.op, code(change.id), someOf(values)]);
  };
  // The count of rows in the frame takes a few more digits.
  const rows = firstThatFit(changes.map(rowOf), room - charsOf(framed([])) - 10);
  return rows.length > 0 ? framed(rows) : [];
}
