import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import type pg from 'pg';
import type { ChangeToken, ScanRequest, Selection } from '../../src/source/adapter.js';
import type { BucketChecksum, BucketScanRequest, BucketScanResult } from '../../src/source/capabilities.js';
import { sumOf } from '../../src/util/collections.js';
import { hasCode } from '../../src/util/errors.js';
import { quoteText } from '../../src/util/sql.js';
import { TAKEN_AT } from './begin.js';
import { select } from './connection.js';
import { type Lines, copyToSpool } from './copy.js';
import { RelationError, pointsAtStatement } from './errors.js';
import { readDependence } from './external.js';
import { keyHash } from './hash.js';
import type { Field } from './render.js';
import { type Catalogs, type OpenSelection, checkWhere, readSelections, withStorage } from './selection.js';
import { columnValue, selectedRows } from './sql.js';
import { type Counters, readCountedTokens } from './statistics.js';
import { contentToken, digestOf } from './tokens.js';
import { asTheUserMeans } from './user-settings.js';

/** A bucket's sums take about a quarter of a kilobyte while they are made. */
const WORK_MEM_KB = { perBucket: 0.25, least: 4096, most: 65_536 };

type Request = ScanRequest & Partial<Pick<BucketScanRequest, 'bucketCount' | 'choose'>>;

/** Reads the token, checksums and watermark, and then the rows. */
export async function scan(
  client: pg.Client,
  catalogs: Catalogs,
  request: Request,
  path: string,
  counters: Counters | null,
): Promise<BucketScanResult> {
  const selections = await withStorage(client, catalogs, [request]);
  const [counted] = (await readCountedTokens(client, counters, selections)).values();
  return readSelections(client, catalogs.types, selections, ([open]) =>
    scanOpen(client, open as OpenSelection, { ...request, counted }, path),
  );
}

async function scanOpen(
  client: pg.Client,
  open: OpenSelection,
  request: Request & { counted: ChangeToken | undefined },
  path: string,
): Promise<BucketScanResult> {
  const { storage } = open;
  const { external, volatile } = await readDependence(client, storage, request.where);
  // A view keeps the plan that its author knows.
  if (!storage.isView && request.bucketCount !== undefined)
    await steerPlanner(client, request.bucketCount, request.choose !== undefined);
  const isHashed = !request.counted || volatile || request.bucketCount !== undefined;
  const summary = await summarize(client, open, request.bucketCount, isHashed);

  const chosen = request.choose?.(summary.checksums) ?? null;
  const isEmpty = chosen?.length === 0;
  if (isEmpty) await writeFile(path, '');
  const rows = isEmpty ? 0 : await copyToSpool(client, linesOf(open, request, chosen), path);

  const chosenSet = chosen && new Set(chosen);
  const expectedRows = sumOf(summary.checksums, (sum) => (chosenSet?.has(sum.bucket) === false ? 0 : sum.rows));
  const stoodStill =
    (request.since !== null || rows === expectedRows) &&
    (!volatile || (await summarize(client, open, undefined)).checksum === summary.checksum);

  const { checksums, watermark } = summary;
  if (stoodStill) return { rows, watermark, checksums, token: request.counted ?? contentToken(summary, external) };
  // The sums describe other rows than those that were read, so no later read may match them.
  const checksum = randomUUID();
  return { rows, watermark, checksums: checksums.map((sum) => ({ ...sum, checksum })), token: null };
}

/**
 * Left alone, it expects a bucket per row, so it sorts the table and uses no workers. Those add to the server's work, and are
 * worth it where few rows are sent, since hashing is then most of the sync.
 */
async function steerPlanner(client: pg.Client, bucketCount: number, wantsWorkers: boolean): Promise<void> {
  const { perBucket, least, most } = WORK_MEM_KB;
  const workMemKb = Math.min(Math.max(bucketCount * perBucket, least), most);
  const settings = [
    'enable_sort = off',
    `work_mem = ${workMemKb}`,
    ...(wantsWorkers ? ['parallel_tuple_cost = 0'] : []),
  ];
  await client.query(settings.map((setting) => `set local ${setting}`).join(';'));
}

const keyOf = ({ key, fields }: OpenSelection) => key.flatMap((name) => fields.filter((field) => field.name === name));
const cursorOf = ({ cursor, fields }: OpenSelection) => fields.find((field) => field.name === cursor);
const bucketOf = (open: OpenSelection, bucketCount: number) => `(${keyHash(keyOf(open))} & ${bucketCount - 1})`;
const isTemporal = ({ type }: Field) => ['date', 'timestamp', 'timestamptz'].includes(type.builtIn ?? '');

/** One pass for the whole selection. Without a bucket count, all rows are in bucket 0. */
async function summarize(client: pg.Client, open: OpenSelection, bucketCount: number | undefined, isHashed = true) {
  const cursor = cursorOf(open);
  const watermark = cursor ? `(max(${highestCursor(cursor)}) over ())::text` : 'null';
  const [bucket, grouping] = bucketCount === undefined ? ['0', ''] : [bucketOf(open, bucketCount), 'group by 1'];
  const sums = await select<BucketChecksum & { watermark: string | null }>(
    client,
    `select ${bucket} as bucket, ${digestOf(isHashed ? open : { fields: [] })}, ${watermark} as watermark from ${selectedRows(open)} ${grouping}`,
  ).catch((cause: unknown) => {
    if (!cursor || !hasCode(cause, '42883') || !pointsAtStatement(cause)) throw cause;
    throw new RelationError(
      'bad_config',
      `The cursor ${cursor.name} is of type ${cursor.type.name}, which has no maximum`,
      {
        cause,
        hint: 'Choose a timestamp, date or number that grows with every change.',
      },
    );
  });
  return {
    rows: sumOf(sums, ({ rows }) => rows),
    checksum: String(sums.reduce((total, { checksum }) => total + BigInt(checksum), 0n)),
    checksums: sums.map(({ bucket, rows, checksum }) => ({ bucket, rows, checksum })),
    watermark: sums[0]?.watermark ?? null,
  };
}

/** A watermark in the future, or at NaN, would stay above every later change. */
function highestCursor(cursor: Field): string {
  const value = columnValue(cursor.name);
  const now = cursor.type.builtIn === 'timestamptz' ? TAKEN_AT : `(${TAKEN_AT} at time zone 'UTC')`;
  if (isTemporal(cursor)) return `max(${value}) filter (where ${value} <= ${now})`;
  if (!['numeric', 'float4', 'float8'].includes(cursor.type.builtIn ?? '')) return `max(${value})`;
  return `max(${value}) filter (where ${value}::text not in ('NaN', 'Infinity'))`;
}

function linesOf(open: OpenSelection, { since, keyHashes, bucketCount }: Request, chosen: number[] | null): Lines {
  const conditions = ['true'];
  const cursor = cursorOf(open);
  if (since && cursor) {
    const watermark = quoteText(since.watermark);
    const type = cursor.type.builtIn ?? '';
    // Casting back lets the overlap of a date reach into the day before.
    const from = isTemporal(cursor) ? `(${watermark}::${type} - interval '${since.overlapMs} ms')::${type}` : watermark;
    conditions.push(`(${columnValue(cursor.name)} >= ${from} or ${columnValue(cursor.name)} is null)`);
  }
  if (chosen && bucketCount !== undefined) {
    const bits = new Uint8Array(bucketCount);
    for (const bucket of chosen) bits[bucket] = 1;
    conditions.push(`get_bit(B'${bits.join('')}', ${bucketOf(open, bucketCount)}) = 1`);
  }
  const from = `from ${selectedRows(open)} where ${conditions.join(' and ')}`;
  const isInUtc = asTheUserMeans(open, open.storage.isView).length === 0;
  return { fields: open.fields, key: keyOf(open), keyHashes, isInUtc, from };
}

export async function countRows(client: pg.Client, selection: Selection, atMost: number): Promise<number> {
  const limit = Number.isFinite(atMost) ? Math.ceil(atMost) : null;
  const sql = `select count(*) as rows from (select from ${selectedRows({ ...selection, columns: [] })} limit $1) counted`;
  await client.query(asTheUserMeans(selection, true).join(';'));
  await checkWhere(client, selection);
  const [counted] = await select<{ rows: string }>(client, sql, [limit]);
  return Number(counted?.rows);
}
