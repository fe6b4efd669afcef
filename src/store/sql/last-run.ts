import { type LastRun, NEVER_RUN } from '../../model/mirror.js';
import type { Queryable, Transaction } from './engine.js';
import { upsert } from './upsert.js';

export const parseLastRun = (record: string | null | undefined) =>
  record ? (JSON.parse(record) as LastRun) : NEVER_RUN;

export async function selectLastRun(db: Queryable, graph: string, target: string): Promise<LastRun> {
  const sql = 'SELECT record FROM last_runs WHERE graph = $1 AND target = $2';
  return parseLastRun((await db.query<{ record: string }>(sql, [graph, target]))[0]?.record);
}

export async function updateLastRun(
  tx: Transaction,
  graph: string,
  target: string,
  update: (before: LastRun) => LastRun,
) {
  await upsert(
    tx,
    'UPDATE last_runs SET record = $3 WHERE graph = $1 AND target = $2',
    'INSERT INTO last_runs VALUES ($1, $2, $3)',
    [graph, target, JSON.stringify(update(await selectLastRun(tx, graph, target)))],
  );
}
