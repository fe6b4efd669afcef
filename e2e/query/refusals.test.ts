import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { Client } from '../../src/client/index.js';
import { REFUSED_FUNCTIONS } from '../../src/query/child/statement.js';
import { runSql } from '../support/duckdb.js';
import { createProject } from '../support/project.js';
import { daemonConfig, serveHere, serveShop, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';
import { SLEEP, cacheOf, filesIn, queryProcesses, queued } from './support.js';

beforeEach(warmSources);

/** A daemon that has never synced, for tests that need no table. */
const serveEmpty = async (server) => serveHere(await createProject(daemonConfig({ server })));
const two = async (daemon) => (await daemon.post('query', { sql: 'select 2' })).body.rows;

test('bad SQL, a write, and a reach for a file, the network, a setting or another graph are each a 400', async () => {
  const finance = await createProject(daemonConfig({ name: 'finance' }), 'create table pay as select 1 as amount');
  const shop = await serveShop({ locations: [finance.dir], server: { query: { memory: '200MB', timeout: '20s' } } });
  await shop.host.graph('finance').sync();
  await shop.host.graph('finance').query({ sql: 'from pay' });
  const [theirs] = await filesIn(cacheOf(shop.project));
  const path = (name) => join(shop.project.dir, name);
  const refusals = {
    'Parser Error': ['selec 1', "select 'a", `select ${'('.repeat(5000)}1${')'.repeat(5000)}`],
    'Binder Error': ['select nothing from orders', `with x as (copy orders to '${path('leak')}') select 1`],
    'Conversion Error': ['select name::int from customers'],
    'The nearest is orders': ['from ordrs'],
    'does not exist': ['from pay', 'from finance.pay', 'from versions', 'from meta'],
    'no SQL': ['', ' ; -- nothing'],
    NUL: ['select 1\0; drop table orders'],
    'one statement': ['select 1; select 2', 'select 1; drop table orders'],
    'not provided': ['select $1'],
    'read-only': [
      ...['delete from orders', 'drop view orders', 'create temp table t as select 1', 'create macro m() as 1'],
      ...['with x as (select 1) insert into orders select 9, 9, 9', 'explain analyze create table t (a int)'],
      ...['set threads = 1', 'reset lock_configuration', 'set variable v = 1', 'pragma enable_profiling', 'begin'],
      ...[`copy orders to '${path('leak')}'`, `export database '${path('leak')}'`, `attach '${theirs}'`],
      ...['install httpfs', 'load httpfs', 'call enable_logging()', 'use temp', 'prepare p as select 1', 'checkpoint'],
    ],
    'Permission Error': [
      ...[`from read_text('${path('tiptoe.yaml')}')`, `from read_blob('${path('.tiptoe/store.duckdb')}')`],
      ...[`from glob('${path('*')}')`, `from read_duckdb('${theirs}')`, `from read_csv('${shop.url}/healthz')`],
      ...[
        "select current_setting('allowed_paths')",
        'from duckdb_settings()',
        'from pg_settings',
        'show allowed_paths',
      ],
      ...['from system.main."ENABLE_LOGGING"\u00a0/**/()', "from query('from enable_logging()')"],
      "from query('from enable_' || 'logging()')",
    ],
  };
  for (const [message, statements] of Object.entries(refusals)) {
    for (const sql of statements) {
      const { status, body } = await shop.post('query', { sql });
      expect.soft([status, body.error], sql.slice(0, 80)).toEqual([400, expect.stringContaining(message)]);
    }
  }
  const bodies = [{}, { sql: 1 }, { sql: 'select 1', limit: 0 }, { sql: 'select 1', params: [1] }];
  for (const params of [[{}], [[1, 'a']], [2 ** 53]]) bodies.push({ sql: 'select $1', params });
  for (const body of bodies) expect(verdict(await shop.post('query', body))).toBe('400 bad_request');
  const counted = await shop.post('query', { sql: 'select count(*) from orders' });
  expect([counted.body.rows, existsSync(path('leak'))]).toEqual([[['2']], false]);
  const shown = await shop.post('query', {
    sql: 'from orders, duckdb_databases(), pragma_database_list, duckdb_views',
  });
  expect([shown.status, shown.text.includes(shop.project.dir)]).toEqual([200, false]);
});

test("each of DuckDB's table functions has been judged", async () => {
  const harmless = `check_peg_parser generate_series histogram(_values)? icu_calendar_names json_(each|tree) pg_timezone_names range
    repeat(_row)? seq_scan sql_tokenize summary test_\\w+ unnest pragma_\\w+ duckdb_(approx_database_count|available_metrics|columns|
    connection_count|constraints|coordinate_systems|databases|dependencies|dialects|eviction_queues|functions|grammar_extensions|
    indexes|keywords|memory|optimizers|prepared_statements|profiling_settings|schemas|secret_type\\w+|sequences|table_sample|tables|
    triggers|types|variables|views)`;
  const [lockedOut, checked] = ['glob parquet_\\w+ read_\\w+ sniff_csv', 'query(_table)?'];
  const known = [harmless.replace(/\|\s+/g, '|'), lockedOut, checked, REFUSED_FUNCTIONS].join(' ').split(/\s+/);
  const sql = `select distinct function_name from duckdb_functions() where function_type like 'table%'
    and not regexp_full_match(function_name, '${known.join('|')}')`;
  expect(await runSql(':memory:', sql)).toEqual([]);
});

test('`query` allows queries alone, of which nothing reaches the next, in a process with none of the environment', async () => {
  const actors = { reader: { token: 'r', allow: ['read', 'export'] }, analyst: { token: 'q', allow: 'query' } };
  const shop = await serveShop({ server: { actors } });
  expect(verdict(await shop.as('r').post('query', { sql: 'select 1' }))).toBe('403 forbidden');
  expect(verdict(await shop.as('q').poll())).toBe('403 forbidden');
  const rows = async (sql) => (await new Client({ url: shop.url, token: 'q', graph: 'shop' }).query({ sql })).rows;
  const [seeded, leftovers] = [
    'select random() from orders limit 1',
    'select count(*) from orders, duckdb_types() where not internal',
  ];
  const after = async (sql) => (await rows(sql), rows(seeded));
  expect(await after('select setseed(0.5) from orders')).not.toEqual(await after('select setseed(0.5) from orders'));
  await rows('pivot orders on customer');
  expect(await rows(leftovers)).toEqual([['0']]);
  const [pid] = await queryProcesses();
  expect(await readFile(`/proc/${pid}/environ`, 'utf8')).toMatch(/^(NODE_CHANNEL_\w+=\w+\0)*$/);
});

test('past the memory or the time it is a 413 that names the setting, and the next query is answered', async () => {
  const daemon = await serveEmpty({ query: { memory: '50MB' } });
  const expectRefusal = async (sql, setting) => {
    const { status, body } = await daemon.post('query', { sql });
    expect([status, body.error], sql).toEqual([413, expect.stringContaining(`server.query.${setting}`)]);
    expect(await two(daemon)).toEqual([[2]]);
  };
  await expectRefusal("select length(repeat('x', 2000000000))", 'memory');
  await expectRefusal('select length(list(range)) from range(200000000)', 'memory');
  await daemon.project.configure(daemonConfig({ server: { query: { memory: '50MB', timeout: '2s' } } }));
  await daemon.reload();
  await expectRefusal(SLEEP, 'timeout');
});

test('32 queries wait their turn and the next is a 429; a closed connection stops its query, and so does a stop', async () => {
  const daemon = await serveEmpty({ query: { at_once: 1, timeout: '10m' } });
  const [running, leaving] = [new AbortController(), new AbortController()];
  const sleep = ({ signal }) => daemon.post('query', { sql: SLEEP }, { signal }).catch(() => 'left');
  await two(daemon);
  const [pid] = await queryProcesses();
  void sleep(running);
  await queued(daemon, 1);
  for (let i = 0; i < 30; i++) void sleep(leaving);
  const patient = [two(daemon), two(daemon)];
  await queued(daemon, 1, 32);
  const refused = await daemon.post('query', { sql: 'select 1' });
  expect([verdict(refused), refused.headers.get('retry-after')]).toEqual(['429 too_many_requests', '1']);
  expect((await daemon.get('snapshot')).status).toBe(200);
  leaving.abort();
  await queued(daemon, 1, 2);
  running.abort();
  expect(await Promise.all(patient)).toEqual([[[2]], [[2]]]);
  expect(await queryProcesses()).not.toContain(pid);

  const last = sleep({});
  await queued(daemon, 1);
  await daemon.stop();
  expect([verdict(await last), await queryProcesses()]).toEqual(['503 unavailable', []]);
});
