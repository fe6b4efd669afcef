import { readFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { sharedStore } from '../support/mirror.js';
import { createProject, tempDir } from '../support/project.js';
import { SHOP, daemonConfig, fillStore } from '../support/server.js';

/** A project that has been synced, and whose store nobody holds. */
export async function syncedShop(config = {}) {
  const project = await createProject(daemonConfig(config), SHOP);
  return { ...project, first: await fillStore(project, config.tables) };
}

/** A `sharedStore` whose copies for queries lie in a folder of the test's. */
export function sharedQueryStore() {
  const newGraph = sharedStore();
  return async () => (vi.stubEnv('TMPDIR', await tempDir()), newGraph());
}

/** Each file under a folder, at any depth. */
export async function filesIn(dir) {
  const entries = await readdir(dir, { recursive: true, withFileTypes: true }).catch(() => []);
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

export const cacheOf = (project) => join(project.dir, '.tiptoe', 'query');

/** The ids of the query processes that a process has started. */
export async function queryProcesses(parent = process.pid) {
  const children = (await readFile(`/proc/${parent}/task/${parent}/children`, 'utf8')).split(' ').filter(Boolean);
  const commands = await Promise.all(children.map((pid) => readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')));
  return children.filter((_, i) => commands[i].includes('query/child')).map(Number);
}

/** SQL that takes longer than any test. It sleeps while it is bound, since DuckDB spins while another thread sleeps in a stream. */
export const SLEEP = 'from range(coalesce(sleep_ms(600000)::int, 1))';

/** Resolves once this many queries of a daemon in this process have their turn, and this many wait for one. */
export function queued({ host }, running, waiting = 0) {
  const { pool } = host.queryService.queries;
  return expect.poll(() => [pool.running, pool.waiting.size], { interval: 10 }).toEqual([running, waiting]);
}
