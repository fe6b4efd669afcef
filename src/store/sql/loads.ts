import { groupBy } from '../../model/collections.js';
import type { Load, Refusal } from '../store.js';
import type { Transaction } from './engine.js';

/** Sorting rows by type costs more than a statement of their own from about this size. */
const LARGE_SPOOL_BYTES = 2 ** 20;

export interface Batch {
  loads: Load[];
  /** SQL for its `type, id, image, key_hash` rows. */
  rows: string;
}

/** Groups spools so that many small tables share a statement. */
export async function readBatches(tx: Transaction, loads: Load[]): Promise<Batch[]> {
  const groups = groupBy(
    loads.filter(({ spool }) => spool.rows > 0),
    (load) => (load.spool.bytes > LARGE_SPOOL_BYTES ? load : load.keyless),
  );
  const batches: Batch[] = [];
  for (const group of groups.values()) {
    const rows = await tx.readSpools(group);
    batches.push({ loads: group, rows: group.some(({ keyless }) => keyless) ? withKeylessIds(rows) : rows });
  }
  return batches;
}

/** Numbering equal rows keeps them all, and makes the loss of one a single delete. */
function withKeylessIds(rows: string): string {
  return `SELECT type, '"' || digest || '-' || row_number() OVER (PARTITION BY type, digest) || '"' AS id, image, key_hash
    FROM (SELECT type, md5(image) AS digest, image, key_hash FROM (${rows}) spooled) hashed`;
}

/** Finds NULL and repeated keys, and rows that were lost between the spool and the database. */
export async function checkLoads(tx: Transaction, rows: string, loads: Load[]): Promise<Refusal[]> {
  if (loads.length === 0) return [];
  const found = await tx.query<{ type: number; total: number; nulls: number; repeated: string | null }>(
    `SELECT type, CAST(sum(n) AS BIGINT) AS total, count(*) FILTER (WHERE id = 'null') AS nulls,
       min(id) FILTER (WHERE n > 1) AS repeated
     FROM (SELECT type, id, count(*) AS n FROM (${rows}) loaded GROUP BY type, id) ids GROUP BY type`,
  );
  const byType = new Map(found.map((row) => [row.type, row]));
  return loads.flatMap(({ type, spool }): Refusal[] => {
    const { total = 0, nulls = 0, repeated = null } = byType.get(type) ?? {};
    if (nulls > 0) return [{ type, problem: 'null_key' }];
    if (repeated !== null) return [{ type, problem: 'repeated_key', id: repeated }];
    return total === spool.rows ? [] : [{ type, problem: 'miscount' }];
  });
}
