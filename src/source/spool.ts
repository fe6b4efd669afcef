import { createWriteStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { TiptoeError } from '../model/errors.js';

export const MAX_ROW_BYTES = 32 * 2 ** 20;
const WRITE_BATCH_CHARS = 2 ** 18;
const READ_BYTES = 2 ** 18;
const LINE_FEED = 0x0a;

/**
 * The file that carries one scan to the store. Each line is `id TAB image TAB keyHash LF`:
 * - id: the row's id as a JSON string; a bare `null` if a key column is NULL; empty for a keyless table
 * - image: a compact JSON object of the selected columns, in order
 * - keyHash: empty unless the request asks for key hashes
 *
 * A source that can render lines itself writes to `path`. Any other calls `writeRows`.
 */
export interface Spool {
  readonly path: string;
  /** Writes all the rows, each an array of JSON values in column order, then its key hash if asked for. Gives their count. */
  writeRows(rows: Iterable<unknown[]> | AsyncIterable<unknown[]>): Promise<number>;
}

interface Layout {
  columns: { name: string }[];
  key: string[];
}

export function createSpool(path: string, layout: Layout): Spool {
  const lineOf = lineRenderer(layout);
  return {
    path,
    async writeRows(rows) {
      let count = 0;
      async function* batches() {
        let batch = '';
        for await (const row of rows) {
          batch += lineOf(row);
          count++;
          if (batch.length < WRITE_BATCH_CHARS) continue;
          yield batch;
          batch = '';
        }
        yield batch;
      }
      await pipeline(batches, createWriteStream(path));
      return count;
    },
  };
}

function lineRenderer({ columns, key }: Layout): (row: unknown[]) => string {
  const labels = columns.map(({ name }, i) => `${i ? ',' : ''}${JSON.stringify(name)}:`);
  const keyIndexes = key.map((name) => columns.findIndex((column) => column.name === name));
  return (row) => {
    const fields = labels.map((label, i) => label + JSON.stringify(row[i] ?? null)).join('');
    const keyHash = row[labels.length] as string | number | undefined;
    return `${encodeId(keyIndexes.map((i) => row[i] ?? null))}\t{${fields}}\t${keyHash ?? ''}\n`;
  };
}

function encodeId(values: unknown[]): string {
  if (values.length === 0) return '';
  if (values.includes(null)) return 'null';
  const texts = values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
  return JSON.stringify(texts.length === 1 ? texts[0] : JSON.stringify(texts));
}

export interface SealedSpool {
  path: string;
  rows: number;
  bytes: number;
  longestLineBytes: number;
}

/** Proves that a spool holds every row that the source says it sent. Only a sealed spool reaches the store. */
export async function sealSpool(path: string, expectedRows: number): Promise<SealedSpool> {
  let rows = 0;
  let bytes = 0;
  let lineStart = 0;
  let longestLineBytes = 0;
  for await (const chunk of chunksOf(path)) {
    for (let at = chunk.indexOf(LINE_FEED); at >= 0; at = chunk.indexOf(LINE_FEED, at + 1)) {
      longestLineBytes = Math.max(longestLineBytes, bytes + at + 1 - lineStart);
      lineStart = bytes + at + 1;
      rows++;
    }
    bytes += chunk.length;
    if (Math.max(longestLineBytes, bytes - lineStart) > MAX_ROW_BYTES) {
      throw new TiptoeError('bad_data', `A row is over the limit of ${MAX_ROW_BYTES / 2 ** 20} MiB as JSON`, {
        hint: 'Leave the large column out with exclude, or the row with where.',
      });
    }
  }
  if (rows !== expectedRows || lineStart !== bytes) {
    throw new TiptoeError('source_failed', `The read was incomplete: ${rows} whole rows of ${expectedRows} arrived`, {
      hint: 'Nothing was changed; sync again.',
    });
  }
  return { path, rows, bytes, longestLineBytes };
}

/** All in one buffer. A stream's garbage would set off full collections, and each of those holds up every poll. */
async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  const file = await open(path);
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}
