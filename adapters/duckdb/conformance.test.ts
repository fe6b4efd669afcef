import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { adapterConformance } from '../../e2e/support/adapter-conformance.js';
import { runSql } from '../../e2e/support/duckdb.js';
import { quickOrSoak } from '../../e2e/support/soak.js';
import adapter from './index.js';
import { settings } from './settings.js';

// The two differ only in how the file is opened, which file.test.ts tries for both.
for (const read of quickOrSoak(['copy'], ['copy', 'direct'])) {
  adapterConformance(`DuckDB (read: ${read})`, {
    has: ['readRelationTokens', 'readSourceToken', 'scanBuckets', 'countRows'],
    async start() {
      const dir = await mkdtemp(join(tmpdir(), 'tiptoe-duckdb-'));
      const path = join(dir, 'shop.duckdb');
      return {
        exec: (sql) => runSql(path, sql),
        open: (context) => adapter.open(settings.parse({ path, read }), context),
        stop: () => rm(dir, { recursive: true }),
      };
    },
  });
}
