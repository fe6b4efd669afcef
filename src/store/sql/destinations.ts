import { TiptoeError } from '../../model/errors.js';
import type { DestinationRecord, DestinationRecords } from '../destinations.js';
import type { Branch } from '../store.js';
import type { Engine, Queryable, Transaction } from './engine.js';
import { Kept } from './kept.js';

const ERASED_ERROR = 'The delivery failed, and the message was erased in case it quoted an erased value.';

type Change = (record: DestinationRecord) => DestinationRecord;

export class SqlDestinationRecords implements DestinationRecords {
  /** Whatever else changes the records must go through its `changing`. */
  readonly kept: Kept<Map<string, DestinationRecord>>;

  constructor(private readonly engine: Engine) {
    this.kept = new Kept(engine);
  }

  read(graph: string) {
    return this.kept.read(graph, () => selectRecords(this.engine.promptly, graph));
  }

  async add(graph: string, name: string, record: DestinationRecord) {
    const sql = 'INSERT INTO destinations VALUES ($1, $2, $3) ON CONFLICT DO NOTHING';
    await this.write((tx) => tx.run(sql, [graph, name, JSON.stringify(record)]));
  }

  update(graph: string, name: string, change: Change) {
    return this.write((tx) => updateRecord(tx, graph, name, change));
  }

  private write<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.kept.changing(() => this.engine.transaction(work));
  }
}

async function selectRecords(db: Queryable, graph: string): Promise<Map<string, DestinationRecord>> {
  const sql = 'SELECT name, record FROM destinations WHERE graph = $1';
  const rows = await db.query<{ name: string; record: string }>(sql, [graph]);
  return new Map(rows.map(({ name, record }) => [name, JSON.parse(record) as DestinationRecord]));
}

async function updateRecord(tx: Transaction, graph: string, name: string, change: Change) {
  const where = 'WHERE graph = $1 AND name = $2';
  // A write takes the row's lock in words that both databases know.
  if (tx.hasRivals) await tx.run(`UPDATE destinations SET record = record ${where}`, [graph, name]);
  const [row] = await tx.query<{ record: string }>(`SELECT record FROM destinations ${where}`, [graph, name]);
  if (!row) throw new TiptoeError('not_found', `The store no longer has the destination ${name} of ${graph}.`);
  const record = change(JSON.parse(row.record) as DestinationRecord);
  const text = JSON.stringify(record);
  if (text !== row.record) await tx.run(`UPDATE destinations SET record = $3 ${where}`, [graph, name, text]);
  return record;
}

/**
 * Replaces the errors of a branch's destinations, and ends their back-off, since a try is what erases from them.
 * Their positions stay, so that a webhook can tell of a reborn branch.
 */
export async function eraseDeliveryErrors(tx: Transaction, { graph, name: branch }: Branch): Promise<void> {
  const erase: Change = ({ failure, ...record }) => ({
    ...record,
    failure: failure && { ...failure, message: ERASED_ERROR, nextTryAt: failure.asked?.until ?? failure.since },
  });
  for (const [name, record] of await selectRecords(tx, graph))
    if (record.branch === branch && record.failure) await updateRecord(tx, graph, name, erase);
}
