import { existsSync } from 'node:fs';
import { mkdir, readFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { exportMirror } from '../src/typed/export.js';
import { spoolBaseline } from '../src/typed/spool.js';
import { quoteName, quoteText } from '../src/util/sql.js';
import { runSqlInDuckdb1 } from './support/duckdb-1.js';
import { runSql } from './support/duckdb.js';
import { sharedStore } from './support/mirror.js';
import { createDatabase } from './support/postgres.js';
import { DUCKDB_TARGET, createProject, tempDir } from './support/project.js';
import { serveHere } from './support/server.js';
import { snowflakeProject } from './support/snowflake/project.js';
import { soakTest } from './support/soak.js';
import { warmSources } from './support/warm-sources.js';

beforeEach(warmSources);

const newGraph = sharedStore();

/** Every export is read by DuckDB 1.x. */
const query = (sql) => runSqlInDuckdb1(`set TimeZone = 'UTC'; ${sql}`);

/** Exports in this process, from a function that gives a baseline's lines. */
const exporter = (project, baseline) => (out, more) =>
  exportMirror({
    out: join(project.dir, out),
    project: project.dir,
    spool: (dir) => spoolBaseline(baseline, undefined, dir),
    signal: new AbortController().signal,
    ...more,
  });

async function synced(project) {
  const location = await project.open();
  expect((await location.sync()).ok).toBe(true);
  return { ...project, exportTo: exporter(project, () => location.baseline({ describe: true })) };
}

/** The lines of a baseline whose tables each have one column, `v`, with these values. */
function baselineOf(tables, exportType = 'INTEGER') {
  const columns = [{ name: 'v', type: 'any', export_type: exportType }];
  const entries = Object.entries(tables);
  const types = entries.map(([name, values]) => ({ name, kind: 'node', count: values.length, columns }));
  const rows = entries.flatMap(([type, values]) => values.map((v, id) => ({ type, id: String(id), data: { v } })));
  return [{ snapshot: { types } }, ...rows].map((line) => `${JSON.stringify(line)}\n`);
}

/** A table of a database or a Parquet file: for each column, its type and its values as sorted text. */
async function contents(path, table, run = query) {
  const isDatabase = path.endsWith('.duckdb');
  const open = isDatabase ? `attach ${quoteText(path)} as db (read_only);` : '';
  const from = isDatabase ? `db.main.${quoteName(table)}` : `read_parquet(${quoteText(join(path, table))})`;
  const types = await run(`${open} select column_name, column_type from (describe from ${from})`);
  // DuckDB 1.x rounds the text of a zoned time in its last years, so that goes by way of the epoch.
  const textOf = (name, type) =>
    type === 'TIMESTAMP WITH TIME ZONE' ? `make_timestamp(epoch_us(${name})) || '+00'` : `${name}::varchar`;
  const lists = types.map(([name, type]) => `list_sort(coalesce(list(${textOf(quoteName(name), type)}), []))`);
  const [values] = await run(`${open} select ${lists} from ${from}`);
  return Object.fromEntries(types.map(([name, type], i) => [name, { type, values: values[i] }]));
}

test('every DuckDB type keeps its values, and its type where DuckDB 1.x or Parquet has one that holds them', async () => {
  const project = await synced(await createProject(newGraph(), 'create table t as from test_all_types()'));
  const source = await contents(join(project.dir, DUCKDB_TARGET.path), 't', (sql) =>
    runSql(':memory:', `set TimeZone = 'UTC'; ${sql}`),
  );
  // The same instants, and below the same fields: these two only print in another way.
  source.timestamp_tz_ns.values = source.timestamp_tz_ns.values.map((text) => text?.replace('+00', ''));
  async function exported(out, table) {
    const result = await project.exportTo(out);
    const copy = await contents(result.out, table);
    copy.tuple.values = copy.tuple.values.map((text) =>
      text?.replace(/^\{(.*)\}$/s, '($1)').replace(/'element\d': /g, ''),
    );
    const differing = (part) =>
      Object.keys(source).filter((name) => String(source[name][part]) !== String(copy[name][part]));
    expect(Object.keys(copy)).toEqual(Object.keys(source));
    return {
      changed: differing('values'),
      retyped: Object.fromEntries(differing('type').map((name) => [name, copy[name].type])),
      ...result,
    };
  }

  const database = await exported('out.duckdb', 't');
  expect([database.changed, database.warnings]).toEqual([
    [],
    [expect.stringMatching(/timestamp_tz_ns .* TIMESTAMP_NS, in UTC/)],
  ]);
  expect(database.retyped).toEqual({
    union: 'VARCHAR',
    empty_struct: 'VARCHAR',
    timestamp_tz_ns: 'TIMESTAMP_NS',
    tuple: 'STRUCT(element1 INTEGER, element2 VARCHAR)',
  });

  const { changed, retyped, warnings } = await exported('out', 't.parquet');
  expect(changed).toEqual([]);
  const warned = warnings.map((warning) => /^t\.(\w+)/.exec(warning)[1]);
  expect(warned.map((name) => `${name} ${retyped[name]}`).sort()).toEqual([
    'hugeint VARCHAR',
    'interval VARCHAR',
    'time_tz VARCHAR',
    'timestamp_tz_ns TIMESTAMP_NS',
    'uhugeint VARCHAR',
  ]);
});

test('Parquet keeps big integers, intervals and zoned times typed when they fit, and never rounds them', async () => {
  const project = await synced(
    await createProject(
      newGraph(),
      `create table t as select 9007199254740993::hugeint as big, {'HUGEINT': [9007199254740993::uhugeint]} as deep,
        interval '1 month 2 days 3.004 seconds' as whole, interval '1 microsecond' as fine, interval '2000 hours' as long,
        timetz '01:02:03+00' as utc, timetz '01:02:03+00:30' as zoned`,
    ),
  );
  const { out, warnings } = await project.exportTo('out');
  expect(await contents(out, 't.parquet')).toEqual({
    big: { type: 'DECIMAL(38,0)', values: ['9007199254740993'] },
    deep: { type: 'STRUCT(HUGEINT DECIMAL(38,0)[])', values: ["{'HUGEINT': [9007199254740993]}"] },
    whole: { type: 'INTERVAL', values: ['1 month 2 days 00:00:03.004'] },
    fine: { type: 'VARCHAR', values: ['00:00:00.000001'] },
    long: { type: 'VARCHAR', values: ['2000:00:00'] },
    utc: { type: 'TIME WITH TIME ZONE', values: ['01:02:03+00'] },
    zoned: { type: 'VARCHAR', values: ['01:02:03+00:30'] },
  });
  expect(warnings).toHaveLength(3);
});

test("Snowflake's types are kept, and so is a timestamp in the year 9999", async () => {
  const columns = {
    SMALL: ['number(9,0)', '7', 'INTEGER', '7'],
    BIG: ['int', '9007199254740993', 'DECIMAL(38,0)', '9007199254740993'],
    PRICE: ['number(10,2)', '12.5', 'DECIMAL(10,2)', '12.50'],
    F: ['float', "'NaN'", 'DOUBLE', 'nan'],
    B: ['boolean', 'true', 'BOOLEAN', 'true'],
    S: ['text', "'NULL'", 'VARCHAR', 'NULL'],
    BIN: ['binary', "to_binary('CAFE')", 'BLOB', '\\xCA\\xFE'],
    V: ['variant', `parse_json('{"n":9007199254740993}')`, 'JSON', '{"n":9007199254740993}'],
    D: ['date', "'9999-12-31'", 'DATE', '9999-12-31'],
    T: ['time', "'23:59:59.123456789'", 'TIME_NS', '23:59:59.123456789'],
    NANOS: ['timestamp_ntz(9)', "'2024-03-10 02:30:00.000000001'", 'TIMESTAMP_NS', '2024-03-10 02:30:00.000000001'],
    ZONED: ['timestamp_tz', "'2024-03-10 02:30:00 +02:00'", 'TIMESTAMP WITH TIME ZONE', '2024-03-10 00:30:00+00'],
    NEVER: ['timestamp_ntz', "'9999-12-31 23:59:59.999999'", 'TIMESTAMP', '9999-12-31 23:59:59.999999'],
    NEVER_Z: ['timestamp_tz', "'9999-12-31 00:00:00 +00:00'", 'TIMESTAMP WITH TIME ZONE', '9999-12-31 00:00:00+00'],
  };
  const entries = Object.entries(columns);
  const project = await synced(
    await snowflakeProject(
      `create table t (${entries.map(([name, [type]]) => `${name} ${type}`)});
      insert into t select ${entries.map(([, [, literal]]) => literal)}`,
      newGraph(),
    ),
  );
  const expected = Object.fromEntries(entries.map(([name, [, , type, value]]) => [name, { type, values: [value] }]));
  expect(await contents((await project.exportTo('out.duckdb')).out, 'T')).toEqual(expected);
  expect(await contents((await project.exportTo('out')).out, 'T.parquet')).toEqual(expected);
});

test.each([
  ['TIMESTAMP_NS', '9999-12-31T23:59:59.999999999', 'VARCHAR', '9999-12-31T23:59:59.999999999'],
  ['TIMESTAMPTZ_NS', '2024-03-10T00:30:00.000000001Z', 'TIMESTAMP_NS', '2024-03-10 00:30:00.000000001'],
  ['TIMESTAMPTZ_NS', '9999-12-31T00:30:00.000000001Z', 'VARCHAR', '9999-12-31T00:30:00.000000001Z'],
  ['TIMESTAMPTZ_NS[]', ['2024-03-10T00:30:00.0000001Z'], 'TIMESTAMP_NS[]', "['2024-03-10 00:30:00.0000001']"],
])('a %s of %s keeps its nanoseconds, as %s', async (exportType, ts, type, text) => {
  const exportTo = exporter({ dir: await tempDir() }, () => baselineOf({ t: [ts] }, exportType));
  const { out, warnings } = await exportTo('out.duckdb');
  expect(await contents(out, 't')).toEqual({ v: { type, values: [text] } });
  expect(warnings).toEqual([expect.stringMatching(/^t\.v has values/)]);
});

test("Postgres's types are kept, with every digit", async () => {
  const long = '1234567890123456789012345678901234567890.1230';
  const uuid = '00000000-0000-0000-0000-0000000000ff';
  const columns = [
    ['true', 'BOOLEAN', 'true'],
    ['1::int2', 'SMALLINT', '1'],
    ['4294967295::oid', 'UINTEGER', '4294967295'],
    ['9007199254740993', 'BIGINT', '9007199254740993'],
    [long, 'VARCHAR', long],
    ['1.5::numeric(38,37)', 'DECIMAL(38,37)', `1.5${'0'.repeat(36)}`],
    ['0.1::float4', 'FLOAT', '0.1'],
    ["'-Infinity'::float8", 'DOUBLE', '-inf'],
    [`'${uuid}'::uuid`, 'UUID', uuid],
    ["'0044-03-15 BC'::date", 'DATE', '0044-03-15 (BC)'],
    ["'24:00'::time", 'TIME', '24:00:00'],
    ["'infinity'::timestamp", 'TIMESTAMP', 'infinity'],
    ["'2024-01-01 01:00:00.000001+01'::timestamptz", 'TIMESTAMP WITH TIME ZONE', '2024-01-01 00:00:00.000001+00'],
    ["'\\xcafe'::bytea", 'BLOB', '\\xCA\\xFE'],
    ["'[9007199254740993]'::jsonb", 'JSON', '[9007199254740993]'],
    ["'10.0.0.1'::inet", 'VARCHAR', '10.0.0.1'],
    ['array[1, null]', 'INTEGER[]', '[1, NULL]'],
    ['array[[1], [2]]', 'VARCHAR', '[[1],[2]]'],
    ["row(1, '{a}')::pair", 'STRUCT(n BIGINT, tags VARCHAR[])', "{'n': 1, 'tags': [a]}"],
  ];
  const database = await createDatabase();
  onTestFinished(database.drop);
  await database.exec(`create type pair as (n int8, tags text[]);
    create table t as select ${columns.map(([sql], i) => `${sql} as c${i}`)}`);
  const project = await synced(
    await createProject({ ...newGraph(), targets: { main: { adapter: 'postgres', url: database.readerUrl } } }),
  );
  const expected = columns.map(([, type, value]) => ({ type, values: [value] }));
  expect(Object.values(await contents((await project.exportTo('out.duckdb')).out, 't'))).toEqual(expected);
});

test('from Postgres, names that differ only in case all arrive, and so does a numeric NaN', async () => {
  const database = await createDatabase();
  onTestFinished(database.drop);
  await database.exec(`create table "T" as select 1 as a, 2 as "A"; create table t as select 'NaN'::numeric(5,2) as n, 1.5::numeric(5,2) as m;
    create table t_2 as select 3 as c`);
  const project = await synced(
    await createProject({ ...newGraph(), targets: { main: { adapter: 'postgres', url: database.readerUrl } } }),
  );
  const { out, tables, warnings } = await project.exportTo('out.duckdb');
  expect(tables.map(({ type, name }) => `${type} as ${name}`)).toEqual(['T as T', 't as t_3', 't_2 as t_2']);
  expect(Object.values(await contents(out, 'T')).map(({ values }) => values)).toEqual([['1'], ['2']]);
  expect(await contents(out, 't_3')).toEqual({
    n: { type: 'VARCHAR', values: ['NaN'] },
    m: { type: 'DECIMAL(5,2)', values: ['1.50'] },
  });
  expect(warnings).toHaveLength(3);
  const parquet = await project.exportTo('out');
  for (const [told, table] of [
    [warnings, await contents(out, 'T')],
    [parquet.warnings, await contents(parquet.out, 'T.parquet')],
  ])
    expect(told).toContain(`T.A cannot keep its name, and is called ${Object.keys(table)[1]}.`);
});

test('odd names and ids, edges and empty tables arrive, also at an odd path', async () => {
  const names = ['../up', 'a/b', `q"'`, ',"id":', 'lines', 'é😀', 'x'.repeat(300)];
  const ids = ['","data":', '",', ',', '\\', 'é😀\u0301\t\r\n', ''];
  const values = ids.map((id) => `(${quoteText(id)}, ${quoteText(id)})`);
  const odd = names.map(
    (name) =>
      `create table ${quoteName(name)} (id text primary key, v text); insert into ${quoteName(name)} values ${values};`,
  );
  const project = await synced(
    await createProject(
      newGraph(),
      `${odd.join('')} create table empty (id bigint primary key, line text references lines (id));
       create table child (id int primary key, line text references lines (id)); insert into child values (1, '","data":'), (2, null)`,
    ),
  );
  for (const path of ['out [1].duckdb', "it's [1]/out"]) {
    const { out, tables } = await project.exportTo(path);
    const of = (type) => contents(out, tables.find((table) => table.type === type).name);
    const texts = (sorted) => ({ type: 'VARCHAR', values: sorted });
    const oddTypes = tables.filter(({ type }) => !/^(child|empty)/.test(type));
    expect(oddTypes).toHaveLength(names.length);
    for (const { type } of oddTypes)
      expect(await of(type), `${type} in ${path}`).toEqual({ id: texts(ids.toSorted()), v: texts(ids.toSorted()) });
    expect(await of('empty')).toEqual({ id: { type: 'BIGINT', values: [] }, line: texts([]) });
    expect(await of('empty_line')).toEqual({ from: texts([]), to: texts([]) });
    expect(await of('child_line')).toEqual({ from: texts(['1']), to: texts(['","data":']) });
    if (!path.endsWith('.duckdb')) expect(await readdir(out)).toHaveLength(tables.length);
  }
});

describe('exporting again to the same place', () => {
  async function projectOf(tables = { t: [1] }) {
    const project = await createProject();
    return { ...project, exportTo: exporter(project, () => baselineOf(tables)) };
  }

  test.each([
    ['out.duckdb', 't'],
    ['out', 't.parquet'],
  ])('replaces %s, unless the new export fails', async (path, table) => {
    const project = await projectOf({ t: [1], old: [1] });
    const { out } = await project.exportTo(path);
    const before = await readdir(project.dir);
    const lines = baselineOf({ t: [1, 2] });
    const exportAgain = exporter(project, () => lines);
    await expect(exporter(project, () => lines.slice(0, 1))(path)).rejects.toThrow('0 of the 2 rows');
    await expect(exportAgain(path, { signal: AbortSignal.abort(new Error('stopped')) })).rejects.toThrow('stopped');
    expect((await contents(out, table)).v.values).toEqual(['1']);

    await exportAgain(path);
    expect((await contents(out, table)).v.values).toEqual(['1', '2']);
    expect([existsSync(join(out, 'old.parquet')), await readdir(project.dir)]).toEqual([false, before]);
  });

  test('replaces a database that was only queried, and not one that was written to', async () => {
    const project = await projectOf();
    const { out } = await project.exportTo('out.duckdb');
    await runSql(out, 'from t');
    await project.exportTo('out.duckdb');
    await runSql(out, 'create table mine as select 1 as kept');
    await expect(project.exportTo('out.duckdb')).rejects.toThrow('has changed since it was exported');
    expect(await runSql(out, 'from mine')).toEqual([[1]]);
  });

  test('leaves alone whatever an export did not write', async () => {
    const project = await projectOf();
    await mkdir(join(project.dir, 'out'));
    await project.exportTo('out');
    await mkdir(join(project.dir, 'theirs'));
    const files = ['out/notes.txt', 'theirs/t.parquet', 'theirs.duckdb', 'notes.txt', 'open.duckdb.wal'];
    for (const file of files) await writeFile(join(project.dir, file), 'mine');
    for (const out of ['out', 'theirs', 'theirs.duckdb', 'notes.txt', 'notes.txt/out', 'open.duckdb', '.']) {
      await expect(project.exportTo(out), out).rejects.toMatchObject({ code: 'bad_config' });
    }
    for (const file of files) expect(await readFile(join(project.dir, file), 'utf8')).toBe('mine');
  });

  test('leaves alone an export that has become a source', async () => {
    const project = await projectOf();
    await project.exportTo('copy.duckdb');
    await project.configure({ targets: { main: DUCKDB_TARGET, copy: { adapter: 'duckdb', path: 'copy.duckdb' } } });
    await expect(project.exportTo('copy.duckdb')).rejects.toThrow('would touch a source');
  });
});

test('while a daemon syncs, each export is of one commit', async () => {
  const project = await createProject(
    { sync: { every: 'off' } },
    'create table a as select range as id, 0 as round from range(9000); create table b as from a',
  );
  const daemon = await serveHere(project);
  const rounds = new Map();
  const advance = async () => {
    await project.sql('begin; update a set round = round + 1; update b set round = round + 1; commit');
    rounds.set((await daemon.graph.sync()).commit, rounds.size + 1);
  };
  await advance();
  const read = daemon.store.readRows.bind(daemon.store);
  // A commit lands between two batches of rows.
  vi.spyOn(daemon.store, 'readRows').mockImplementation(async function* (...args) {
    for await (const batch of read(...args)) {
      yield batch;
      if (rounds.size < 2) await advance();
    }
  });
  const { out, commit } = await project.json('export', '--out', 'out.duckdb');
  expect([rounds.get(commit), rounds.size > 1]).toEqual([1, true]);
  expect(await runSql(out, 'select round, count(*)::int from (from a union all from b) group by 1')).toEqual([
    [1, 18_000],
  ]);
});

soakTest('a table of 1,000 columns is exported in each format', async () => {
  const columns = Array.from({ length: 1000 }, (_, i) => `(range + ${i})::int as c${i}`);
  const project = await synced(await createProject({}, `create table t as select ${columns} from range(500)`));
  const sum = 'select count(*)::int, sum(c999)::int from';
  const [database, parquet, csv] = [
    await project.exportTo('out.duckdb'),
    await project.exportTo('out'),
    await project.exportTo('csv', { format: 'csv' }),
  ].map(({ out }) => out);
  for (const sql of [`attach '${database}' as db (read_only); ${sum} db.t`, `${sum} '${parquet}/t.parquet'`])
    expect(await query(sql)).toEqual([[500, 624_250]]);
  const lines = (await readFile(join(csv, 't.csv'), 'utf8')).trimEnd().split('\n').slice(1);
  expect([lines.length, lines.reduce((total, line) => total + Number(line.split(',')[999]), 0)]).toEqual([
    500, 624_250,
  ]);
});

test('the command takes --table, --ids and --format, alone and through a daemon', async () => {
  const project = await createProject(
    {
      sync: { every: 'off' },
      tables: ['*', { table: 'notes', edges: { about: { columns: ['a', 'b'], to: 'Pairs' } } }],
    },
    `create table Pairs (a int, b text, _id text, primary key (a, b)); insert into Pairs values (-1, 'x', 'own'), (2, 'y', null);
     create table notes as select -1 as a, 'x' as b, '=1+1' as "@note", -1.50 as n, '-5' as minus, '' as empty, null::text as none,
       'a;=1' as "b;=""", e'\\n=1,"' as lines`,
  );
  const location = await project.open();
  await location.sync().finally(() => location.close());
  const { out, warnings } = await project.json('export', '--out', 'all.bin', '--format', 'duckdb', '--ids');
  const joined = `select n."@note", p._id_1 from db.about join db.notes n on n._id = "from" join db.Pairs p on p._id = "to"`;
  expect(await query(`attach '${out}' as db (read_only); ${joined}`)).toEqual([['=1+1', 'own']]);
  expect(warnings).toEqual(['Pairs._id cannot keep its name, and is called _id_1.']);

  async function expectRefusal(args, message) {
    const before = await readdir(project.dir);
    expect(await project.run('export', ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect(await readdir(project.dir)).toEqual(before);
  }
  await expectRefusal(['--out', 's3://key:secret@bucket/x'], 'cannot write to s3://. ');
  await expectRefusal(['--out', 'x', '--format', 'xlsx'], 'duckdb, parquet, csv');

  for (const how of ['alone', 'served']) {
    if (how === 'served') await serveHere(project);
    const csv = await project.json('export', '--out', how, '--format', 'csv', '--table', 'NOTES', '--table', 'pairs');
    expect((await readdir(csv.out)).sort(), how).toEqual(['Pairs.csv', 'notes.csv']);
    expect(await readFile(join(csv.out, 'notes.csv'), 'utf8'), how).toBe(
      `a,b,'@note,n,minus,empty,none,"b;=""",lines\n-1,x,'=1+1,-1.50,'-5,"",,"a;=1","'\n=1,"""\n`,
    );
    await expectRefusal(['--out', 'x', '--table', 'nots'], 'The nearest is notes');
  }
});
