import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { vi } from 'vitest';
import { SqlLookups } from '../../src/store/sql/lookup/lookups.js';
import { TARGET } from '../exclusions/support.js';
import { STORES } from '../support/mirror.js';
import { createProject } from '../support/project.js';

export const START = Date.parse('2026-03-01T09:00:00Z');
export const HOUR = 3_600_000;
const TARGETS = { main: TARGET, pr: { ...TARGET, file: 'pr.json', from: 'main' } };

/** A location on the file adapter, with the targets `main` and `pr`. Its clock moves an hour after each sync. */
export async function openPast(store, config = {}) {
  const base = { ...(await (STORES[store] ?? store)()), targets: TARGETS, ...config };
  const project = await createProject(base);
  const past = {
    project,
    base,
    now: START,
    location: await project.open({ now: () => past.now }),

    /** Syncs a target whose source now has these tables, and gives the report's commit. */
    async sync(tables, { target = 'main', ...request } = {}) {
      if (tables) await writeFile(join(project.dir, TARGETS[target].file), JSON.stringify(tables));
      const { commit } = await past.location.sync({ target, ...request });
      past.now += HOUR;
      return commit;
    },
  };
  return past;
}

/** Every page of a paged operation, by its tokens alone. */
export async function pagesOf(read, query) {
  const pages = [await read(query)];
  for (let token; (token = pages.at(-1).next_page_token); ) pages.push(await read({ page_token: token }));
  return pages;
}

/** Lets something happen in the middle of the next read: just before the store runs this look-up, or just after. */
export function interpose(when, method, event) {
  const spy = vi.spyOn(SqlLookups.prototype, method).mockImplementation(async function (...args) {
    spy.mockRestore();
    if (when === 'before') await event();
    const result = await this[method](...args);
    if (when === 'after') await event();
    return result;
  });
}

export const errorOf = (call) =>
  call.then(
    () => 'no error',
    ({ code, message }) => `${code}: ${message}`,
  );
