import { type Log, silentLog } from '../../util/log.js';
import { SqlStore } from '../sql/sql-store.js';
import type { Store } from '../store.js';
import { openEngine } from './folder.js';

export { STORE_FILE, scratchRootOf } from './file.js';

export async function openEmbeddedStore(dir: string, log: Log = silentLog): Promise<Store> {
  return SqlStore.open(await openEngine(dir), log);
}
