// Opening an embedded store takes a tenth of a second and keeps others out, so a waiting command first looks at its files.
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pause } from '../util/backoff.js';
import { readConfig } from './adapters.js';
import { storePlace } from './stores.js';

const LOOK_EVERY_MS = 500;
/** A file system with coarse times can hide a write. */
const LONGEST_PAUSE_MS = 5000;

/** Pauses until the store may have changed, and for `mostMs` at most. */
export type StoreWatch = (mostMs: number, signal: AbortSignal) => Promise<void>;

/** Call it while the store is held, so that no commit comes between the last read and the first look. */
export async function watchStore(project: string): Promise<StoreWatch> {
  const { STORE_FILE } = await import('../store/duckdb/index.js');
  const { dir = project } = storePlace(await readConfig(project));
  // The folder changes when a daemon starts.
  const paths = [dir, join(dir, STORE_FILE), join(dir, `${STORE_FILE}.wal`)];
  const look = async () => (await Promise.all(paths.map(stampOf))).join();
  const before = await look();
  return async (mostMs, signal) => {
    for (let leftMs = Math.min(mostMs, LONGEST_PAUSE_MS); leftMs > 0; leftMs -= LOOK_EVERY_MS) {
      await pause(Math.min(LOOK_EVERY_MS, leftMs), signal);
      if (signal.aborted || (await look()) !== before) break;
    }
    signal.throwIfAborted();
  };
}

const stampOf = (path: string) =>
  stat(path).then(
    ({ ino, size, mtimeMs }) => `${ino} ${size} ${mtimeMs}`,
    () => '',
  );
