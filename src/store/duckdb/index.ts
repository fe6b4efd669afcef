import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SqlStore } from '../sql/sql-store.js';
import type { Store } from '../store.js';
import { DuckdbEngine } from './engine.js';

/** Where runs on this store keep their copies and spools: on the project's disk, where a copy can be a reflink. */
export function scratchRootOf(dir: string): string {
  return join(dir, 'tmp');
}

/** Throws `store_locked` if another process holds it. One process must not open it twice: DuckDB would let it. */
export async function openEmbeddedStore(dir: string): Promise<Store> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const ignoreFile = join(dir, '.gitignore');
  if (!existsSync(ignoreFile)) await writeFile(ignoreFile, '*\n');
  const engine = new DuckdbEngine(dir, join(dir, 'spill'));
  await engine.connect();
  // With the lock held, whatever lies here was left by a process that died.
  for (const stale of [scratchRootOf(dir), join(dir, 'spill')]) await rm(stale, { recursive: true, force: true });
  return SqlStore.open(engine);
}
