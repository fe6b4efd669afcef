import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { runSql } from '../../e2e/support/duckdb.js';
import { STORES, openMirror } from '../../e2e/support/mirror.js';
import { tempDir } from '../../e2e/support/project.js';
import { warmSources } from '../../e2e/support/warm-sources.js';
import { isOutOfMemory } from '../../src/source/duckdb-memory.js';
import { isDiskFull } from '../../src/util/errors.js';

beforeEach(warmSources);

/** What DuckDB and the system say when the trouble is the machine's. */
const ALARMS = [
  'IO Error: Could not write file "x": File too large',
  'x: No space left on device',
  'Out of Memory Error: max_temp_directory_size',
  'Out of Memory Error: failed to allocate',
  'TransactionContext Error: Failed to commit: failed to pin',
  'IO Error: Could not set lock on file',
  'FATAL Error: database has been invalidated',
  'IO Error: Corrupt database file',
  '{"exception_type":"IO","exception_message":"x: File too large"}',
];

test('no value, raised error or path passes for a full disk or a lack of memory', async () => {
  const file = join(await tempDir(), 'empty.duckdb');
  const queries = ALARMS.flatMap((text) => [
    `select '${text}'::int`,
    `select error('${text}')`,
    `from read_csv('${text}')`,
  ]);
  for (const sql of queries) {
    const error = await runSql(file, sql).catch((failure) => failure);
    expect([error instanceof Error, isDiskFull(error), isOutOfMemory(error)], sql).toEqual([true, false, false]);
  }
  const full = await runSql(file, "copy (select 1) to '/dev/full' (use_tmp_file false)").catch((failure) => failure);
  expect(isDiskFull(full)).toBe(true);
});

test.for(Object.keys(STORES))('a view that casts such words fails alone, on the %s store', async (store) => {
  const mirror = await openMirror(
    `create table t (id int primary key, v text); insert into t values ${ALARMS.map((text, i) => `(${i}, '${text}')`)};
     ${ALARMS.map((_, i) => `create view v${i} as select v::int as n from t where id = ${i};`).join('')}`,
    await STORES[store](),
  );
  const [table, ...views] = (await mirror.sync()).tables;
  expect(table).toMatchObject({ inserted: ALARMS.length });
  expect(views).toMatchObject(
    ALARMS.map(() => ({
      outcome: 'failed',
      error: expect.stringMatching(/^(?!.*(Free some|memory_limit)).*Could not convert/),
    })),
  );
});
