import { readFile } from 'node:fs/promises';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { createDatabase, query as queryPostgres } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { SHOP, WITH_EDGE, serveShop } from '../support/server.js';
import { snowflakeProject } from '../support/snowflake/project.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { filesIn, sharedQueryStore } from './support.js';

beforeEach(warmSources);

const newGraph = sharedQueryStore();

async function synced(project) {
  const location = await project.open();
  expect((await location.sync()).ok).toBe(true);
  const rows = async (sql, params) => (await location.query({ sql, params })).rows;
  return { location, rows };
}

test("joins, aggregates, dates and arrays give DuckDB's own answers, before and after a change", async () => {
  const project = await createProject(
    await newGraph(),
    await readFile(new URL('../../fixtures/shop.sql', import.meta.url), 'utf8'),
  );
  const { location, rows } = await synced(project);
  const statements = [
    `select country, sum(price * quantity), count(*) from customers c join orders o on o.customer_id = c.id
       join order_lines on order_id = o.id join products using (sku) group by 1 order by 2 desc, 1`,
    `select date_trunc('month', joined)::date, max(joined - date '2024-01-01') from customers group by 1 order by 1`,
    `select tag, list(sku order by sku) from products, unnest(tags) as t(tag) group by 1 order by 1`,
    'pivot (select status, customer_id % 2 as odd from orders) on status using count(*) order by odd',
    'with recursive r(n) as (select 1 union all select n + 1 from r where n < 3) select n, status from r join orders on id = n order by n',
    'select column_name, min, max, count from (summarize select price from products)',
  ];
  for (const sql of statements) expect(await rows(sql), sql).toEqual(await project.sql(sql));
  await project.sql("update orders set status = 'lost' where id < 9; update products set price = price + 0.01");
  await location.sync();
  // The pivot gains a column.
  for (const sql of [statements[0], statements[3]]) expect(await rows(sql), sql).toEqual(await project.sql(sql));
});

test("Postgres's answers are its own, and a numeric with no precision is a number", async () => {
  const database = await createDatabase();
  onTestFinished(database.drop);
  await database.exec(`create table t (id int primary key, n numeric, ns numeric[], nan numeric, long numeric, zeros numeric,
      none numeric, tags text[], seen timestamptz, "A" int, a int);
    insert into t values (1, 10.5, '{1.25,null}', 'NaN', 1e40, 1e30::numeric(50, 19), null, '{a,b}', '2024-03-31 23:30+00', 1, 2),
      (2, -0.125, '{300}', 1, 1, 0.5, null, '{b}', '2024-04-01 01:30+02', 3, 4)`);
  const project = await createProject({
    ...(await newGraph()),
    targets: { main: { adapter: 'postgres', url: database.readerUrl } },
  });
  const { location, rows } = await synced(project);
  const { columns, warnings } = await location.query({ sql: 'select n, ns, nan, long, zeros, none, a_1 from t' });
  expect(columns.map(({ type }) => type).join(' ')).toBe(
    'DECIMAL(5,3) DECIMAL(5,2)[] VARCHAR VARCHAR DECIMAL(32,1) DECIMAL(1,0) INTEGER',
  );
  expect(warnings.map((warning) => warning.split(' ')[0])).toEqual(['t.nan', 't.long', 't.a']);
  expect(await rows("select data_type from information_schema.columns where column_name = 'n'")).toEqual([
    ['DECIMAL(5,3)'],
  ]);

  const sql = `select sum(n) as s, max(n) > 9 as m, sum(ns[1]) as l, count(*) filter (where 'a' = any(tags)) as c,
    max((seen at time zone 'UTC')::date)::text as d from t`;
  for (const change of ['update t set n = 123456.00001 where id = 2', '']) {
    expect(await rows(sql)).toEqual((await queryPostgres(database.url, sql)).map(Object.values));
    if (change) await database.exec(change).then(() => location.sync());
  }
});

test("Snowflake's answers are its own, and it hears nothing of a query", async () => {
  const project = await snowflakeProject(
    `create table orders (id int primary key, total number(10,2), at timestamp_tz, v variant);
    insert into orders select 1, 10.25, '2024-03-10 23:30:00 -02:00', parse_json('[1,2]');
    insert into orders select 2, 0.50, '2024-03-10 01:00:00 +00:00', parse_json('[3]')`,
    await newGraph(),
  );
  const { rows } = await synced(project);
  const heard = project.standIn.statements.length;
  expect(await rows('select sum(total), max(o.at)::date, sum(json_array_length(v)) from orders o')).toEqual([
    ['10.75', '2024-03-11', '3'],
  ]);
  expect(project.standIn.statements).toHaveLength(heard);
});

test('an answer names its commit and columns, takes parameters, and keeps to its limits', async () => {
  const shop = await serveShop({ ...WITH_EDGE, server: { query: { max_rows: 3000 } } });
  const ask = (sql, more) => shop.client.query({ sql, ...more });
  expect(
    await ask('select c.id, o.id, name from customers c join orders o using (id) where id = $1;', { params: ['2'] }),
  ).toEqual({
    commit: shop.first,
    checked_at: expect.stringMatching(/Z$/),
    not_current: [],
    columns: [
      { name: 'id', type: 'INTEGER' },
      { name: 'id', type: 'INTEGER' },
      { name: 'name', type: 'VARCHAR' },
    ],
    rows: [[2, 2, 'Bo']],
    truncated: false,
  });
  const params = [1, 2 ** 40, 1.5, true, null, "'; --", [1, null], []];
  expect((await ask('select $1, $2, $3, $4, $5, $6, $7, $8', { params })).rows).toEqual([
    params.with(1, String(2 ** 40)),
  ]);
  for (const sql of [
    '\ufeff-- é;\r\nSELECT\u00a01 -- ;\r\n',
    ";select 1;; /* ' */",
    '(values (1))',
    'select 1 where 1e999 > 0',
    "from query('select min(id) from orders')",
  ])
    expect((await ask(sql)).rows, sql).toEqual([[1]]);
  expect((await ask('from "by" order by 1')).rows).toEqual([
    ['1', '1'],
    ['2', '2'],
  ]);
  expect((await ask('explain analyze from orders')).rows[0][1]).toContain('2 rows');
  expect(JSON.parse((await ask('explain (format json) from orders')).rows[0][1])).toHaveLength(1);

  const sizes = [
    ['from range(3000)', {}, 3000, false],
    ['from range(1e12::bigint)', { limit: 1e9 }, 3000, true],
    ['from orders', { limit: 2 }, 2, false],
    ['from orders', { limit: 1 }, 1, true],
    ["select repeat(repeat('é', 1000), 1000) from range(9)", {}, 8, true],
    ["select repeat(repeat('x', 1000), 17000)", {}, 0, true],
  ];
  for (const [sql, more, count, isTruncated] of sizes) {
    const { rows, truncated } = await ask(sql, more);
    expect([rows.length, truncated], sql).toEqual([count, isTruncated]);
  }
  expect((await ask('from range(300000) order by 1 desc')).rows.at(-1)).toEqual(['297000']);
});

test('schemas, odd names, every type and the catalog work, and only the tables that are read are copied', async () => {
  const sql = `${SHOP}; create schema staging; create table staging.orders as select 7 as id; create table "a.b" as select 8 as "é ""x""";
    create table typed as select row_number() over ()::int as id, * exclude (timestamp_tz_ns, tuple, empty_struct),
      chr(65279) || 'x' as marked, {'__proto__': 1} as odd, '-0.0'::double as zero from test_all_types()`;
  const project = await createProject({ ...(await newGraph()), tables: ['*', 'staging.*'] }, sql);
  const { location, rows } = await synced(project);
  expect(await rows('show tables')).toEqual([['a.b'], ['customers'], ['orders'], ['typed']]);
  for (const sql of ['show all tables', 'describe'])
    expect((await rows(sql)).map((row) => row.slice(1, 4))).toContainEqual(['staging', 'orders', ['id']]);
  const listed = `select count(*), max(estimated_size), (select count(*) from pg_tables),
    (select count(*) from information_schema.tables where table_type = 'BASE TABLE') from duckdb_tables()`;
  expect(await rows(listed)).toEqual([['5', null, '5', '5']]);
  await expect(rows('from "a.c"')).rejects.toThrow('The nearest is "a.b".');
  expect(await rows("select count(*) as orders, 'customers' from STAGING.Orders")).toEqual([['1', 'customers']]);
  expect(await filesIn(process.env.TMPDIR)).toHaveLength(1);
  expect(await rows('select "é ""x""" from "a.b"')).toEqual([[8]]);
  expect(await rows("select count(*) from query_table('staging.orders'), memory.main.customers")).toEqual([['2']]);
  for (const describe of ['describe orders', 'show orders'])
    expect((await rows(describe)).map(([name, type]) => `${name} ${type}`)).toEqual([
      'id INTEGER',
      'customer INTEGER',
      'total INTEGER',
    ]);

  const [{ changes }] = (await location.poll({ start: 'beginning', type: ['typed'] })).blocks;
  const images = changes.map(({ after }) => Object.values(after.properties)).sort(([a], [b]) => a - b);
  expect(await rows('from typed order by id'), "the feed's own form").toEqual(images);
});

test('each branch has its own rows, and only the tables in an answer are called not current', async () => {
  const shop = await serveShop(WITH_EDGE);
  await shop.client.createBranch({ name: 'dev' });
  await shop.commit('delete from customers where id = 2; drop table orders');
  const ask = (table, branch) => shop.client.query({ sql: `select count(*) from "${table}"`, branch });
  expect(await ask('customers')).toMatchObject({ rows: [['1']], not_current: [] });
  expect(await ask('customers', 'dev')).toMatchObject({ rows: [['2']], checked_at: null });
  expect(await ask('by')).toMatchObject({ rows: [['2']], not_current: ['orders'] });
  for (const args of [
    ['query', 'from orders'],
    ['export', '--out', 'out.duckdb'],
  ])
    expect(await shop.project.run(...args)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('orders is not current'),
    });
  expect((await shop.project.run('export', '--out', 'out.duckdb', '--table', 'customers')).stderr).toBe('');
  await expect(ask('orders', 'nothing')).rejects.toMatchObject({ code: 'not_found' });
});

test('while a daemon syncs on a clock that stands still, each answer is of one commit, and none is old', async () => {
  const config = { server: { query: { at_once: quickOrSoak(1, 2) } } };
  const shop = await serveShop(config, 'create table a as select 0 as round; create table b as from a', {
    now: () => 1.8e12,
  });
  const rounds = new Map([[shop.first, 0]]);
  const answers = [];
  for (let round = 1; round <= 2; round++) {
    const during = shop.client.query({ sql: 'from a, b' });
    rounds.set(await shop.commit(`update a set round = ${round}; update b set round = ${round}`), round);
    expect((await shop.client.query({ sql: 'from a, b' })).rows).toEqual([[round, round]]);
    answers.push(await during);
  }
  for (const { commit, rows } of answers) expect(rows).toEqual([[rounds.get(commit), rounds.get(commit)]]);
});
