import { chunks } from '../../src/model/collections.js';
import { quoteName } from '../../src/model/sql.js';
import type { ScanRequest } from '../../src/source/adapter.js';
import type { BucketChecksum } from '../../src/source/capabilities.js';
import { INSTANT, renderingOf, textSql } from './render.js';
import { qualified } from './sql.js';

// The driver's cost is per cell, so a row's short values and its key hash share the first cell, joined by commas, with
// nothing for NULL. Each text has a cell of its own. Facts about the same snapshot come as further rows, marked in that cell.

export const CHECKSUM_RECIPE = 'snowflake HASH_AGG 1';
const LONGEST_IN_LIST = 16_000;
const MARK = '#';

export type Cells = (string | null)[];

export interface Reading {
  /** False for the facts alone. */
  rows: boolean;
  /** Asks for checksums. */
  bucketCount?: number;
  /** Keeps to these buckets. */
  buckets?: number[];
  /** A `Facts.at` to read the table as of. */
  at?: string | undefined;
}

export interface Facts {
  checksums: BucketChecksum[];
  watermark: string | null;
  /** The server's time when the statement ran. */
  at?: string;
}

const keyHashSql = ({ key }: ScanRequest, mask = 2 ** 31 - 1) =>
  `BITAND(HASH(${key.map(quoteName).join(', ')}), ${mask})`;

function cursorOf({ columns, cursor }: ScanRequest) {
  const column = columns.find(({ name }) => name === cursor);
  if (!column) return undefined;
  const { text, revive, now } = renderingOf(column);
  return revive && { name: quoteName(column.name), text, revive, now };
}

function conditionsOf(request: ScanRequest, { bucketCount = 1, buckets }: Reading): string[] {
  const { where, since } = request;
  const conditions = where === null ? [] : [`${where}\n`];
  const cursor = cursorOf(request);
  if (since && cursor) {
    const watermark = cursor.revive(since.watermark);
    const from = cursor.now ? `DATEADD(MILLISECOND, ${-Math.ceil(since.overlapMs)}, ${watermark})` : watermark;
    conditions.push(`${cursor.name} IS NULL OR ${cursor.name} >= ${from}`);
  }
  if (buckets) {
    const bucket = keyHashSql(request, bucketCount - 1);
    conditions.push(
      chunks(buckets, LONGEST_IN_LIST)
        .map((list) => `${bucket} IN (${list.join(',')})`)
        .join(' OR '),
    );
  }
  return conditions;
}

/** One statement, and so one snapshot, for all that a reading asks. */
export function scanSql(database: string, request: ScanRequest, reading: Reading): string {
  const { relation, columns } = request;
  const packed = columns
    .filter((column) => renderingOf(column).packs)
    .map((column) => `COALESCE(${textSql(column)}, '')`);
  const loose = reading.rows ? columns.filter((column) => !renderingOf(column).packs).map(textSql) : [];
  const fact = (kind: string, ...parts: string[]) =>
    `SELECT ${[`CONCAT_WS(',', '${MARK}${kind}', ${parts.join(', ')})`, ...loose.map(() => 'NULL')].join(', ')}`;
  const selects: string[] = [];
  if (reading.rows) {
    const keyHash = request.keyHashes ? `TO_VARCHAR(${keyHashSql(request)})` : "''";
    selects.push(`SELECT ${[`CONCAT_WS(',', ${[...packed, keyHash].join(', ')})`, ...loose].join(', ')} FROM selected`);
  } else selects.push(fact('at', INSTANT.text(INSTANT.now)));
  if (reading.bucketCount) {
    // Texts are hashed, because HASH takes some different values as equal and refuses some types.
    const bucket = keyHashSql(request, reading.bucketCount - 1);
    const sums = `${bucket} AS bucket, COUNT(*) AS n, HASH_AGG(${columns.map(textSql).join(', ')}) AS total`;
    const parts = ['bucket', 'n', 'total'].map((name) => `TO_VARCHAR(${name})`);
    selects.push(`${fact('bucket', ...parts)} FROM (SELECT ${sums} FROM selected GROUP BY 1)`);
  }
  const cursor = cursorOf(request);
  if (cursor && !reading.buckets) {
    const notAhead = cursor.now ? ` WHERE ${cursor.name} <= ${cursor.now}` : '';
    const highest = `SELECT MAX(${cursor.name}) AS highest FROM selected${notAhead}`;
    selects.push(`${fact('watermark', cursor.text('highest'))} FROM (${highest}) WHERE highest IS NOT NULL`);
  }
  const at = reading.at ? ` AT(TIMESTAMP => ${INSTANT.revive(reading.at)})` : '';
  const filter = conditionsOf(request, reading).map((condition, i) => `\n${i ? 'AND' : 'WHERE'} (${condition})`);
  const source = `${qualified(database, relation.schema, relation.name)}${at}${filter.join('')}`;
  const names = columns.map(({ name }) => quoteName(name)).join(', ');
  return `WITH selected AS (SELECT ${names} FROM ${source})\n${selects.join('\nUNION ALL ')}`;
}

/** Turns the answer to `scanSql` into rows for the spool, and puts what else it holds in `facts`. */
export function decoder({ columns, keyHashes }: ScanRequest, facts: Facts): (batch: Cells[]) => unknown[][] {
  const renderings = columns.map(renderingOf);
  const decodeRow = (cells: Cells, first: string) => {
    const parts = first.split(',');
    let [part, cell] = [0, 1];
    const row = renderings.map(({ packs, parse }): unknown => {
      if (!packs) return cells[cell++];
      const text = parts[part++];
      if (!text) return null;
      return parse ? parse(text) : text;
    });
    if (keyHashes) row.push(parts[part]);
    return row;
  };
  return (batch) => {
    const rows: unknown[][] = [];
    for (const cells of batch) {
      const first = cells[0] ?? '';
      if (first.startsWith(MARK)) noteFact(first.slice(MARK.length), facts);
      else rows.push(decodeRow(cells, first));
    }
    return rows;
  };
}

function noteFact(text: string, facts: Facts): void {
  const [kind, ...parts] = text.split(',');
  if (kind === 'watermark') facts.watermark = parts.join(',');
  else if (kind === 'at') facts.at = parts.join(',');
  else facts.checksums.push({ bucket: Number(parts[0]), rows: Number(parts[1]), checksum: String(parts[2]) });
}
