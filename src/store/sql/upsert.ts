import type { Param, Transaction } from './engine.js';

/** Updates a row, or else inserts it. Both statements take the same parameters. */
export async function upsert(tx: Transaction, update: string, insert: string, params: Param[]) {
  if (await tx.run(update, params)) return 'updated';
  // DuckDB is slow to plan an ON CONFLICT, and only a rival can cause one.
  if (await tx.run(tx.hasRivals ? `${insert} ON CONFLICT DO NOTHING` : insert, params)) return 'inserted';
  await tx.run(update, params);
  return 'updated';
}
