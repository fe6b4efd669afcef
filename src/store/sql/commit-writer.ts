import type { SchemaChange } from '../../model/feed.js';
import type { TypeRecord } from '../../model/mirror.js';
import type { Op } from '../../model/protocol.js';
import type { Branch, Commit, Segment } from '../store.js';
import type { Dialect, Transaction } from './engine.js';

const VERSION_COLUMNS = 'pos, from_seq, to_seq, branch, type, key_hash, size, op, id, before, image';
/** About what a change weighs on the wire beside its id and images. */
const ENVELOPE_BYTES = 128;
/** From about here, a statement of their own costs the changes of one type and op less than being sorted among the rest. */
const LARGE_GROUP_ROWS = 10_000;

/** Appends one commit to a locked branch's log. It alone hands out positions. */
export class CommitWriter {
  private readonly seq: number;
  private lastPos: number;

  constructor(
    readonly tx: Transaction,
    readonly dialect: Dialect,
    readonly branch: Branch,
  ) {
    this.seq = branch.headSeq + 1;
    this.lastPos = branch.headPos;
  }

  /** SQL for what this commit has written so far. */
  get written(): string {
    const { key, headPos } = this.branch;
    return `SELECT * FROM versions WHERE branch = ${key} AND pos BETWEEN ${headPos + 1} AND ${this.lastPos}`;
  }

  /** Inserts `type, id, image, key_hash` rows of types that hold none. One type alone needs no sort. */
  async appendInserts(rows: string, { manyTypes }: { manyTypes: boolean }): Promise<void> {
    const changes = `SELECT *, 'insert' AS op, CAST(NULL AS TEXT) AS before FROM (${rows}) fresh`;
    await this.append(changes, manyTypes ? 'ORDER BY type' : '');
  }

  /** Applies the table that `keepDelta` made. */
  async appendDelta(): Promise<void> {
    const groups = await this.tx.query<{ type: number; op: Op | null; count: number }>(
      'SELECT type, op, count(*) AS count FROM delta GROUP BY type, op ORDER BY type, op',
    );
    const update = (set: string, which: string) =>
      this.tx.run(
        `UPDATE versions SET ${set} FROM delta d
         WHERE versions.branch = ${this.branch.key} AND versions.pos = d.old_pos AND d.op ${which}`,
      );
    if (groups.some(({ op }) => op === 'update' || op === 'delete'))
      await update(`to_seq = ${this.seq}`, 'IS NOT NULL');
    if (groups.some(({ op }) => op === null)) await update('key_hash = d.key_hash', 'IS NULL');

    const changed = groups.filter(({ op }) => op !== null);
    const apart = changed.filter(({ count }) => count > LARGE_GROUP_ROWS || changed.length === 1);
    const conditions = apart.map(({ type, op }) => `(type = ${type} AND op = '${op ?? ''}')`);
    for (const condition of conditions) await this.append(`SELECT * FROM delta WHERE ${condition}`, '');
    if (apart.length === changed.length) return;
    const rest = ['op IS NOT NULL', ...conditions.map((condition) => `NOT ${condition}`)].join(' AND ');
    await this.append(`SELECT * FROM delta WHERE ${rest}`, 'ORDER BY type, op');
  }

  private async append(changes: string, order: string): Promise<void> {
    const size = ['id', 'before', 'image'].map((text) => `coalesce(${this.dialect.byteLength(text)}, 0)`).join(' + ');
    this.lastPos += await this.tx.run(
      `INSERT INTO versions (${VERSION_COLUMNS})
       SELECT ${this.lastPos} + row_number() OVER (${order}), ${this.seq}, CASE WHEN op = 'delete' THEN ${this.seq} END,
         ${this.branch.key}, type, key_hash, ${ENVELOPE_BYTES} + ${size}, op, id, before, image
       FROM (${changes}) changes`,
    );
  }

  async readSegments(types: Map<number, TypeRecord>): Promise<Segment[]> {
    if (this.lastPos === this.branch.headPos) return [];
    const rows = await this.tx.query<Omit<Segment, 'type' | 'kind'> & { type: number; lastPos: number }>(
      `SELECT type, op, min(pos) AS "firstPos", max(pos) AS "lastPos", count(*) AS count, max(size) AS "largestBytes"
       FROM (${this.written}) written GROUP BY type, op ORDER BY min(pos)`,
    );
    return rows.map(({ type, lastPos, ...segment }) => {
      const record = types.get(type);
      // Paging is arithmetic on segments, so a broken one must never be committed.
      if (!record?.definition || lastPos - segment.firstPos + 1 !== segment.count)
        throw new Error(`Type ${type} has a broken segment`);
      return { type: record.name, kind: record.definition.kind, ...segment };
    });
  }

  /** Moves the head, unless nothing changed. */
  async finish(segments: Segment[], schemaChanges: SchemaChange[], actor: string, at: number): Promise<Commit | null> {
    if (segments.length + schemaChanges.length === 0) return null;
    const { key, graph, name, headStamp } = this.branch;
    const authoredAt = Math.max(Math.round(at * 1000), headStamp + 1);
    const summary = { actor, segments, schemaChanges };
    await this.tx.run(`INSERT INTO commits VALUES (${key}, ${this.seq}, ${authoredAt}, $1)`, [JSON.stringify(summary)]);
    await this.tx.run(
      `UPDATE branches SET head_seq = ${this.seq}, head_stamp = ${authoredAt}, head_pos = ${this.lastPos}
       WHERE branch = ${key}`,
    );
    await this.tx.hint(graph, name);
    return { seq: this.seq, authoredAt, ...summary };
  }
}
