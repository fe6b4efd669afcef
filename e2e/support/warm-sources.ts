import { copyFileSync, existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { vi } from 'vitest';
import { Snapshot } from '../../adapters/duckdb/connection.js';
import { readHeader } from '../../adapters/duckdb/file.js';
import { openDuckdb } from '../../src/util/duckdb.js';
import { quoteName, quoteText } from '../../src/util/sql.js';
import { inTurn } from './duckdb.js';
import { quickOrSoak } from './soak.js';

const { take } = Snapshot;
const idle = [];

/** What `Snapshot` needs of an instance, for a file that is attached to one which was there. */
async function attach(path) {
  const name = quoteName(basename(path, '.duckdb'));
  const instance = (await idle.pop()) ?? (await openDuckdb(':memory:', { threads: '1' }));
  const own = await instance.connect();
  await own.run(`ATTACH ${quoteText(path)} AS ${name} (READ_ONLY)`);
  return {
    async connect() {
      const connection = await instance.connect();
      await connection.run(`USE ${name}`);
      return connection;
    },
    closeSync: () => idle.push(own.run(`DETACH ${name}; SET threads = 1`).then(() => (own.closeSync(), instance))),
  };
}

async function takeWarm(path, settings, context, signal) {
  if (settings.read !== 'copy' || settings.memory_limit) return take(path, settings, context, signal);
  const takenAt = new Date();
  const scratchDir = await context.makeScratchDir();
  const opened = join(scratchDir, basename(path));
  try {
    await inTurn(() => ['', '.wal'].forEach((end) => existsSync(path + end) && copyFileSync(path + end, opened + end)));
    const { writer } = await readHeader(opened, path);
    const place = { path, opened, scratchDir, projectDir: context.projectDir };
    return new Snapshot(await attach(opened), place, undefined, settings.statement_timeout_seconds, takenAt, writer);
  } catch {
    // A file that is missing or broken gets the adapter's own error.
    await rm(scratchDir, { recursive: true, force: true });
    return take(path, settings, context, signal);
  }
}

/**
 * For `beforeEach`, where a DuckDB source only supplies rows. The adapter then lists, hashes and scans as ever, but its copy
 * is made in this process and attached to a warm instance, which saves two thirds of a sync. The soak does without.
 */
export function warmSources() {
  vi.spyOn(Snapshot, 'take').mockImplementation(quickOrSoak(takeWarm, take));
}
