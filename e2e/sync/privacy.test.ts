import { expect, test } from 'vitest';
import { STORES, openMirror } from '../support/mirror.js';
import { query } from '../support/postgres.js';

async function dumpStore({ project }, url) {
  const run = url
    ? async (sql) => (await query(url, sql)).map(Object.values)
    : (sql) => project.sql(sql, '.tiptoe/store.duckdb');
  const tables = await run(
    "select table_schema || '.' || table_name from information_schema.tables where table_schema in ('main', 'tiptoe')",
  );
  const dump = [];
  for (const [table] of tables) dump.push(await run(`select * from ${table}`));
  return JSON.stringify(dump);
}

test('an excluded column is never selected, not even for a token', async () => {
  const mirror = await openMirror("create view t as select 1 id, error('it was selected')::int card", {
    tables: [{ table: 't', exclude: 'card' }],
  });
  expect((await mirror.sync()).table).toMatchObject({ outcome: 'read', inserted: 1 });
  expect((await mirror.sync()).table.outcome).toBe('skipped');
  expect((await mirror.location.verify()).ok).toBe(true);
  expect((await mirror.location.doctor()).ok).toBe(true);
});

test.each(Object.keys(STORES))(
  'excluding a column, then trimming, leaves it in no answer and no table of the %s store',
  async (name) => {
    const config = await STORES[name]();
    const mirror = await openMirror(
      `create table t (id int primary key, card_number text); insert into t values (1, '4111-one'), (2, '4111-two'), (3, '4111-three');
     create table keyless as from t`,
      config,
    );
    await mirror.sync();
    await mirror.sql("update t set card_number = '4111-new' where id = 1; delete from t where id = 2");
    await mirror.sync();
    await mirror.configure({ tables: [{ table: '*', exclude: 'card_number' }] });
    await mirror.sync();
    const { location, replica } = mirror;
    await location.trimHistory({ before: '0s' });

    const answers = [
      await location.snapshot(),
      await location.status(),
      await location.commits(),
      await location.poll({ cursor: replica.cursor }),
    ];
    for await (const lines of location.baseline()) answers.push(lines);
    await expect(location.poll({ start: 'beginning' })).rejects.toMatchObject({ code: 'gone' });
    await location.close();
    const stored = await dumpStore(mirror, config.store);
    expect(stored).toContain('keyless');
    expect(JSON.stringify(answers) + stored).not.toMatch(/4111-|card_number/);
  },
);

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
