import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { chmod } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sharedStore } from './support/mirror.js';
import { privateCluster, probeAt } from './support/postgres-source.js';
import { createDatabase } from './support/postgres.js';
import { createProject, outcomes, tempDir } from './support/project.js';
import { Replica } from './support/replica.js';
import { installDebianPackage } from './support/system-packages.js';

const newGraph = sharedStore();

async function mirror(sql, config = {}, { cluster = null, store = 'Postgres' } = {}) {
  const source = await createDatabase({ cluster });
  if (!cluster) onTestFinished(source.drop);
  await source.exec(sql.replaceAll('THIS', source.name));
  const base = { targets: { main: { adapter: 'postgres', url: source.url } }, ...(store === 'Postgres' && newGraph()) };
  const project = await createProject({ ...base, ...config });
  const location = await project.open();
  const replica = new Replica();
  return {
    source,
    location,
    configure: (next) => project.configure({ ...base, ...next }),
    rows: (type) => [...replica.rows(type).values()],
    async sync(statements = '', request = {}) {
      if (statements) await source.exec(statements);
      const report = await location.sync(request);
      return { ...report, changes: await replica.catchUp(location, { schema: 'continue' }) };
    },
  };
}

const errorOf = ({ tables }, name) => tables.find(({ type }) => type === name).error;

test("views and filters mean what they mean in the user's session, and values and types do not follow it", async () => {
  const it = await mirror(
    `create schema extensions; create extension citext schema extensions;
     create table people (id int primary key, login extensions.citext, seen timestamptz, during tstzrange);
     insert into people values (1, 'Ann', '2024-02-01 20:00Z', '[2024-02-01 20:00Z,)'), (2, 'Bob', null, null);
     create function extensions.twice(int) returns int immutable language sql as 'select $1 * 2';
     create function four_times(int) returns int immutable language plpgsql as 'begin return twice(twice($1)); end';
     create type span as range (subtype = timestamptz);
     create view daily as select seen::date as day, four_times(id) as n, span(seen, null), span_multirange(span(seen, null)) as spans from people where id = 1;
     alter database THIS set search_path = public, extensions;
     alter database THIS set timezone = 'Asia/Tokyo'; alter database THIS set datestyle = 'SQL, DMY'`,
    {
      tables: [
        'daily',
        { table: 'people', where: "login = 'ann' and seen::date = '02/02/2024' and '01/02/2024' < seen" },
      ],
    },
  );
  expect((await it.sync()).ok).toBe(true);
  expect(it.rows('people')).toEqual([
    { id: 1, login: 'Ann', seen: '2024-02-01T20:00:00Z', during: '["2024-02-01 20:00:00+00",)' },
  ]);
  expect(it.rows('daily')).toEqual([
    { day: '2024-02-02', n: 4, span: '["2024-02-01 20:00:00+00",)', spans: '{["2024-02-01 20:00:00+00",)}' },
  ]);
  // A type's name as 0.1.0 stored it, so that an upgrade retypes nothing.
  expect((await (await probeAt(it.source.url)).select('people')).columns[1].type).toBe('extensions.citext');
});

test("money has the amount that the server's locale gives it", async () => {
  if (!existsSync('/usr/share/i18n/locales/ja_JP')) installDebianPackage('locales');
  const dir = await tempDir();
  await chmod(dir, 0o755);
  execFileSync('localedef', ['-i', 'ja_JP', '-f', 'UTF-8', join(dir, 'ja_JP.UTF-8')]);
  const it = await mirror(
    `alter database THIS set lc_monetary = 'ja_JP.UTF-8'; set lc_monetary = 'ja_JP.UTF-8';
     create table t as select 1500::money as m, array[(-7)::money] as list; create view w as select m::numeric from t`,
    {},
    { cluster: await privateCluster({ env: { LOCPATH: dir } }) },
  );
  await it.sync();
  expect([...it.rows('t'), ...it.rows('w')]).toEqual([{ m: '$1,500', list: ['-$7'] }, { m: '1500' }]);
});

test('no pattern selects what an extension owns, and such a view that was mirrored is held for erasure', async () => {
  const it = await mirror(
    `create extension pg_buffercache; create extension citext;
     create table t as select 1 as id; create table lookup as select 2 as id; create view stats as select 'hunter2' as q`,
  );
  expect(Object.keys(outcomes(await it.sync()))).toEqual(['lookup', 'stats', 't']);
  const held = await it.sync('alter extension citext add view stats; alter extension citext add table lookup');
  expect(outcomes(held)).toEqual({ lookup: 'missing', stats: 'failed held', t: 'skipped token_unchanged' });
  expect(errorOf(held, 'stats')).toMatch(/would be erased.*view of an extension.*name it.*--accept/);
  const accepted = await it.location.sync({ accept: true });
  expect(accepted).toMatchObject({ ok: true, erased: [{ type: 'stats', columns: null }] });
  expect(JSON.stringify(await it.location.poll({ start: 'beginning', schema: 'continue' }))).not.toContain('hunter2');
  await it.configure({ tables: ['*', 'stats', 'lookup'] });
  expect(outcomes(await it.location.sync())).toMatchObject({
    stats: 'read first_read',
    lookup: 'skipped token_unchanged',
  });
});

test('`only` leaves out inherited rows, and a repeated key names it', async () => {
  const it = await mirror(
    `create table price (id int primary key, v text); create table price_old () inherits (price);
     insert into price values (1, 'own'); insert into price_old values (1, 'old');
     create table parted (id int) partition by list (id); create table part partition of parted default;
     insert into parted values (1)`,
  );
  expect(errorOf(await it.sync(), 'price')).toMatch(/repeated.*`only: true`/);
  await it.configure({ tables: [{ table: '*', only: true }] });
  await it.sync();
  expect([it.rows('price'), it.rows('parted')]).toEqual([[{ id: 1, v: 'own' }], [{ id: 1 }]]);
  expect(outcomes(await it.sync('insert into price_old values (2)')).price).toBe('skipped token_unchanged');
  await it.configure({ tables: [{ table: 'parted', only: true }] });
  expect(errorOf(await it.sync(), 'parted')).toMatch(/partitioned.*Remove `only`/);
});

test.each(['embedded', 'Postgres'])(
  'an edge reaches a row whose key is spelt otherwise, on the %s store',
  async (store) => {
    const pairs = [
      ['int', '70', 'numeric(10,2)', '70'],
      ['numeric(8,3)', '7.5', 'numeric', '7.50'],
      ['citext', 'ann', 'citext', 'Ann'],
      ['varchar', 'ab', 'char(4)', 'ab'],
      ['date', '2024-01-01', 'timestamp', '2024-01-01'],
      ['interval', '24 hours', 'interval', '1 day'],
    ];
    const tables = pairs.map(
      (
        [type, value, keyType, key],
        i,
      ) => `create table p${i} (k ${keyType} primary key); insert into p${i} values ('${key}');
      create table c${i} (id int primary key, k ${type} references p${i}); insert into c${i} values (1, '${value}'), (2, null);`,
    );
    const it = await mirror(
      `create extension citext; ${tables.join('')}
     create table p (a citext, b numeric(4,1), primary key (a, b)); insert into p values ('X', 2);
     create table c (id int primary key, a citext, b int, foreign key (a, b) references p); insert into c values (1, 'x', 2);
     create table town (k citext primary key); create table visit (id int primary key, k citext);
     insert into town values ('Évry'); insert into visit values (1, 'évry')`,
      { tables: ['*', { table: 'visit', edges: { at: { columns: 'k', to: 'town' } } }] },
      { store },
    );
    const ends = ({ changes }) =>
      Object.fromEntries(
        changes.flatMap(({ kind, type, after }) => (kind === 'edge' ? [[type.name, after.endpoints.to]] : [])),
      );
    const first = await it.sync();
    expect(ends(first)).toEqual({
      c0_k: '70.00',
      c1_k: '7.50',
      c2_k: 'Ann',
      c3_k: 'ab  ',
      c4_k: '2024-01-01T00:00:00',
      c_a_b: '["X","2.0"]',
      at: 'Évry',
    });
    expect(first).toMatchObject({ edges_changed: 7, warnings: [expect.stringMatching(/c5_k of c5 cannot be made/)] });
    expect(ends(await it.sync("update p2 set k = 'ANN'; update c0 set k = 70 where id = 2"))).toEqual({
      c2_k: 'ANN',
      c0_k: '70.00',
    });
    expect((await it.sync('', { force: true })).commit).toBeNull();
  },
);

test('a view of summed floats is not updated by writes to another table', async () => {
  const it = await mirror(
    `alter database THIS set min_parallel_table_scan_size = 0; alter database THIS set parallel_setup_cost = 0;
     create table facts as select g % 3 as g, random() * 1e9 as x from generate_series(1, 100000) g; analyze facts;
     create view sums as select g, sum(x) from facts group by g; create table other (id int)`,
    { tables: ['sums'] },
  );
  await it.sync();
  for (let i = 0; i < 3; i++) expect((await it.sync('insert into other values (1)')).commit).toBeNull();
});

test('a new type that changes no value is listed, and is no boundary', async () => {
  const it =
    await mirror(`create table t (id int primary key, a varchar(50), b numeric(6,2), c smallint, d timestamp(0), e int);
    insert into t values (1, 'x', 1, 1, '2024-01-01', 1)`);
  await it.sync();
  const { cursor } = await it.location.poll({ start: 'now' });
  await it.sync(
    'alter table t alter a type varchar(100), alter b type numeric(9,2), alter c type int, alter d type timestamp',
  );
  const { blocks } = await it.location.poll({ cursor });
  expect(blocks).toMatchObject([
    {
      changes: [],
      schema_changes: [...'abcd'].map((column) => ({ column, change: 'column_retyped', boundary: false })),
    },
  ]);
  await it.sync('alter table t alter e type bigint');
  await expect(it.location.poll({ cursor: (await it.location.poll({ cursor })).cursor })).rejects.toMatchObject({
    code: 'conflict',
  });
});
