import { gzipSync } from 'node:zlib';

const INLINE_ROWS = 100;
const FIRST_CHUNK_ROWS = 500;
const LARGEST_CHUNK_ROWS = 32_000;

// A result is `{columns, lines}`, where a line is one row's wire cells as a JSON array.

function cellOf(value) {
  if (value instanceof Date) return `${(value.getTime() / 1000).toFixed(3)}000000`;
  return value === null || value === undefined ? null : String(value);
}

/** A result from objects. Columns are text unless `types` says otherwise. */
export function resultOf(names, rows, types = {}) {
  return {
    columns: names.map((name) => ({ name, type: 'TEXT', ...types[name] })),
    lines: rows.map((row) => JSON.stringify(names.map((name) => cellOf(row[name])))),
  };
}

export const INTEGER = { type: 'FIXED', precision: 38, scale: 0 };
export const done = () => resultOf(['status'], [{ status: 'Statement executed successfully.' }]);

/** Cuts lines into rows that go with the answer and gzipped chunks that grow in size. A fault spoils the last chunk. */
export function packLines(lines, fault) {
  const inline = lines.slice(0, fault ? 0 : INLINE_ROWS);
  const chunks = [];
  for (let start = inline.length; start < lines.length; ) {
    const rows = lines.slice(start, start + Math.min(LARGEST_CHUNK_ROWS, FIRST_CHUNK_ROWS * 2 ** chunks.length));
    start += rows.length;
    const spoiled = start === lines.length ? fault : undefined;
    const text = (spoiled === 'short_chunk' ? rows.slice(0, -1) : rows).join(',');
    const body = gzipSync(spoiled === 'broken_chunk' ? text.slice(0, -2) : text, { level: 1 });
    chunks.push({ rowCount: rows.length, body, fault: spoiled });
  }
  return { rowset: JSON.parse(`[${inline}]`), chunks };
}
