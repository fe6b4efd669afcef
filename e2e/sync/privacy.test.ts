import { beforeEach, expect, test } from 'vitest';
import { openMirror, sharedMirrors } from '../support/mirror.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const openShared = sharedMirrors();

test('an excluded column is never selected, not even for a token', async () => {
  const mirror = await openShared("create view t as select 1 id, error('it was selected')::int card", {
    tables: [{ table: 't', exclude: 'card' }],
  });
  expect((await mirror.sync()).table).toMatchObject({ outcome: 'read', inserted: 1 });
  expect((await mirror.sync()).table.outcome).toBe('skipped');
  expect((await mirror.location.verify()).ok).toBe(true);
  expect((await mirror.location.doctor()).ok).toBe(true);
});

test('a sync that updates nearly all of a large table names the column that changed everywhere', async () => {
  const mirror = await openMirror('create table t as select range id, 0 v, 0 _loaded from range(2000)', {
    tables: [{ table: 't', key: 'id' }],
  });
  await mirror.sync();
  await mirror.sql('update t set v = 1 where id < 1700');
  expect((await mirror.sync()).warnings).toEqual([]);
  await mirror.sql('update t set _loaded = 1, v = id % 2');
  expect((await mirror.sync()).warnings).toEqual([
    expect.stringMatching(/2000 of the 2000 rows of t, and _loaded changed in every row.*exclude/),
  ]);
});
