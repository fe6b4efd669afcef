import type { Branch, Load } from '../store.js';
import type { CommitWriter } from './commit-writer.js';
import { type Queryable, pack, unpack } from './engine.js';

/** Equals no real checksum. Removing the row instead would hide a bucket that was filled and then emptied. */
const VOID = 'void';

export async function selectChecksums(db: Queryable, branch: Branch, type: number): Promise<Map<number, string>> {
  const [row] = await db.query<{ lines: string | null }>(
    `SELECT string_agg(bucket || ' ' || checksum, chr(10)) AS lines FROM checksums
     WHERE branch = ${branch.key} AND type = ${type}`,
  );
  const lines = row?.lines?.split('\n') ?? [];
  return new Map(lines.map((line) => [Number.parseInt(line, 10), line.slice(line.indexOf(' ') + 1)]));
}

export async function writeChecksums(writer: CommitWriter, loads: Load[], removedTypes: number[]): Promise<void> {
  const { tx, branch } = writer;
  const cleared = [...removedTypes, ...loads.filter(({ scope }) => scope === 'all').map(({ type }) => type)];
  if (cleared.length > 0)
    await tx.run(`DELETE FROM checksums WHERE branch = ${branch.key} AND type IN (${cleared.join()})`);
  for (const load of loads) {
    const checksums = load.voidBucketsOf ? await voidedBy(writer, load.type, load.voidBucketsOf) : load.checksums;
    if (checksums.size > 0 && load.scope !== 'all') {
      await tx.run(
        `DELETE FROM checksums WHERE branch = ${branch.key} AND type = ${load.type}
         AND bucket IN (SELECT ${unpack('$1', 'INTEGER')})`,
        [pack([...checksums.keys()])],
      );
    }
    const kept = [...checksums].filter((entry): entry is [number, string] => entry[1] !== null);
    if (kept.length === 0) continue;
    await tx.run(
      `INSERT INTO checksums SELECT ${branch.key}, ${load.type}, ${unpack('$1', 'INTEGER')}, ${unpack('$2', 'TEXT')}`,
      [pack(kept.map(([bucket]) => bucket)), pack(kept.map(([, checksum]) => checksum))],
    );
  }
}

async function voidedBy({ tx, written }: CommitWriter, type: number, bucketCount: number) {
  const touched = await tx.query<{ bucket: number }>(
    `SELECT DISTINCT key_hash & ${bucketCount - 1} AS bucket FROM (${written}) written WHERE type = ${type}`,
  );
  return new Map(touched.map(({ bucket }) => [bucket, VOID]));
}
