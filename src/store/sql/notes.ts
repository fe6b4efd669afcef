// Small texts kept by name: settings for the whole store, and notes for a branch.
import type { Branch } from '../store.js';
import type { Queryable, Transaction } from './engine.js';
import { upsert } from './upsert.js';

type NoteName = 'listing' | 'count' | 'guard' | 'source memory';

export function noteSql({ key }: Pick<Branch, 'key'>, name: NoteName): string {
  return `SELECT value FROM notes WHERE branch = ${key} AND name = '${name}'`;
}

export async function selectNote(db: Queryable, branch: Branch, name: NoteName): Promise<string | undefined> {
  return (await db.query<{ value: string }>(noteSql(branch, name)))[0]?.value;
}

export async function writeNote(tx: Transaction, { key }: Pick<Branch, 'key'>, name: NoteName, value: string) {
  await tx.run(`DELETE FROM notes WHERE branch = ${key} AND name = '${name}'`);
  await tx.run(`INSERT INTO notes VALUES (${key}, '${name}', $1)`, [value]);
}

export async function selectSetting(db: Queryable, name: string): Promise<string | undefined> {
  return (await db.query<{ value: string }>('SELECT value FROM settings WHERE name = $1', [name]))[0]?.value;
}

export async function writeSetting(tx: Transaction, name: string, value: string): Promise<void> {
  const update = 'UPDATE settings SET value = $2 WHERE name = $1';
  await upsert(tx, update, 'INSERT INTO settings VALUES ($1, $2)', [name, value]);
}
