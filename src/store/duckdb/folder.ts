import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { TiptoeError } from '../../model/errors.js';
import { duckdbErrorClass } from '../../util/errors.js';
import { makePrivate } from '../../util/private.js';
import { DuckdbEngine } from './engine.js';
import { STORE_FILE, scratchRootOf } from './file.js';
import { GITIGNORE, SPILL, leftoversIn } from './leftovers.js';

/** Throws `store_locked` if another process holds it. One process must not open it twice: DuckDB would let it. */
export async function openEngine(dir: string): Promise<DuckdbEngine> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const held = await readdir(dir);
  // The store clears and git-ignores what is in its folder, so it must have that to itself.
  const isNew = !held.includes(STORE_FILE);
  const leftovers = isNew ? await leftoversIn(dir, held) : [];
  if (!leftovers) throw notOurs(dir);
  if (isNew) await claimFolder(dir, held);
  // DuckDB empties it when it closes, and by then the folder may be another process's store.
  const engine = new DuckdbEngine(dir, join(dir, `spill-${process.pid}`));
  await engine.open();
  if (!isNew && !(await isOurs(engine, held))) {
    await engine.close();
    throw notOurs(dir);
  }
  if (!isNew) await claimFolder(dir, held);
  // The file too, since a copy of it keeps its mode and not its folder's.
  await makePrivate(join(dir, STORE_FILE));
  // With the lock held, whatever lies here was left by a process that died.
  const left = [
    ...leftovers.filter((name) => !name.startsWith(STORE_FILE)),
    ...held.filter((name) => SPILL.test(name)),
  ];
  for (const stale of [scratchRootOf(dir), ...left.map((name) => join(dir, name))])
    await rm(stale, { recursive: true, force: true });
  return engine;
}

/** Closes a folder to other users and to git. */
export async function claimFolder(dir: string, held: string[]): Promise<void> {
  await makePrivate(dir);
  if (!held.includes('.gitignore')) await writeFile(join(dir, '.gitignore'), GITIGNORE);
}

/** A user's database may have the file's name. An empty one is ours if its first open got as far as the `.gitignore`. */
async function isOurs(engine: DuckdbEngine, held: string[]): Promise<boolean> {
  try {
    // Far quicker than listing the tables, for which DuckDB first parses all its own views.
    await engine.query('SELECT signing_key FROM meta LIMIT 0');
    return true;
  } catch (error) {
    if (!['Catalog', 'Binder'].includes(duckdbErrorClass(error) ?? '')) throw error;
    return held.includes('.gitignore') && (await engine.query('FROM duckdb_tables()')).length === 0;
  }
}

export function notOurs(dir: string): TiptoeError {
  return new TiptoeError('bad_config', `${dir} holds other files, so it cannot be the store`, {
    hint: 'Point `store` at a new or empty folder.',
  });
}
