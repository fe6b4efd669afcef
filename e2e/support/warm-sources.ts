import { vi } from 'vitest';
import { Snapshot } from '../../adapters/duckdb/connection.js';
import { readHeader } from '../../adapters/duckdb/file.js';
import { openDuckdb } from '../../src/util/duckdb.js';
import { quoteName, quoteText } from '../../src/util/sql.js';
import { inTurn } from './duckdb.js';
import { quickOrSoak } from './soak.js';
import { warmTake } from './warm-snapshot.js';

const takeWarm = warmTake({ Snapshot, readHeader, openDuckdb, quoteName, quoteText }, inTurn);

/**
 * For `beforeEach`, where a DuckDB source only supplies rows, in this process or to `project.run`. The adapter then lists, hashes
 * and scans as ever, but needs no child process and no new instance, which are two thirds of a sync. The soak does without.
 */
export function warmSources() {
  if (quickOrSoak(false, true)) return;
  vi.spyOn(Snapshot, 'take').mockImplementation(takeWarm);
  vi.stubEnv('TIPTOE_TEST_WARM_SOURCES', '1');
}
