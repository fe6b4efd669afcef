import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, onTestFinished, test } from 'vitest';
import adapter from '../../adapters/duckdb/index.js';
import { openProbe } from '../../e2e/support/adapter-conformance.js';
import { runSql } from '../../e2e/support/duckdb.js';
import { quickOrSoak } from '../../e2e/support/soak.js';
import { quoteName } from '../util/sql.js';
import { writeTable } from './table.js';
import { Workbench } from './workbench.js';

/** Makes the table `back` from images, in a new database file. */
async function restore(columns, images) {
  const dir = await mkdtemp(join(tmpdir(), 'tiptoe-typed-'));
  const described = columns.map(({ exportType = 'VARCHAR', ...column }) => ({ ...column, export_type: exportType }));
  const type = { name: 'back', kind: 'node', count: images.length, columns: described };
  const longestLineBytes = Math.max(...images.map((image) => Buffer.byteLength(image)));
  const spool = { type, path: join(dir, 'spool'), rows: images.length, longestLineBytes };
  await writeFile(spool.path, images.map((image) => `"1"\t${image}\n`).join(''));
  await Workbench.use(dir, new AbortController().signal, (bench) =>
    bench.writeDatabase(join(dir, 'out.duckdb'), [type], (database) =>
      writeTable(bench, spool, { format: 'duckdb' }, (select) => `create table ${database}.back as ${select}`),
    ),
  );
  const instance = await DuckDBInstance.create(join(dir, 'out.duckdb'));
  const connection = await instance.connect();
  onTestFinished(async () => {
    connection.closeSync();
    instance.closeSync();
    await rm(dir, { recursive: true });
  });
  const rows = async (sql) => (await connection.runAndReadAll(sql)).getRowsJson();
  await rows(`set TimeZone = 'UTC'`);
  return rows;
}

/** Sends a query's rows through the adapter and back. Gives the columns whose type or whose values differ. */
async function roundTrip(query) {
  const probe = await openProbe(async (context) => {
    await runSql(join(context.projectDir, 'in.duckdb'), `create view t as ${query}`);
    return adapter.open({ path: 'in.duckdb', schema: 'main', read: 'direct' }, context);
  });
  onTestFinished(probe.close);
  const selection = await probe.select('t', { key: [] });
  const rows = await restore(
    selection.columns,
    (await probe.scan(selection)).lines.map((line) => line.image),
  );
  await rows(`create temp view source as ${query}`);
  const types = (table) => rows(`select to_json(column_name), column_type from (describe ${table})`);
  const [before, after] = [await types('source'), await types('back')];
  expect(after.map(([name]) => name)).toEqual(before.map(([name]) => name));
  // As text, which tells -0.0 from 0.0 and a month from 30 days.
  const values = (table, name) => rows(`select to_json(${quoteName(name)}::varchar) from ${table} order by all`);
  for (const { name } of selection.columns)
    expect([name, await values('back', name)]).toEqual([name, await values('source', name)]);
  return after.filter(([, type], i) => type !== before[i][1]).map(([name, type]) => `${JSON.parse(name)} ${type}`);
}

test('the whole range of every type that DuckDB 1.x has comes back inside lists, structs and maps', async () => {
  const all = '(select * exclude ("union", timestamp_tz_ns, tuple, empty_struct) from test_all_types()) as r';
  const nestings = quickOrSoak(
    "map([1], [{'s': [r, null]}]) as m",
    "[r, null] as l, {'s': r} as s, map([1], [r]) as m",
  );
  expect(await roundTrip(`select ${nestings} from ${all}`)).toEqual([]);
});

test('awkward names and values come back', async () => {
  const query = `select 1 as "a/b", 2 as "~0", 3 as "0", 4 as "*", 5 as "$.x", 6 as "q""'", 7 as "\uFEFFa", 8 as image,
    {'\uFEFFk': chr(65279) || chr(0), '1': 'null', 'a, b)': ['null', null, '']} as s, '-0.0'::double as z, '-0.0'::float as fz,
    0.1::float as f, '7.038531e-26'::float as g, 5e-324 as tiny, '{"n": 1e400, "m": 9007199254740993}'::json as j,
    ['null'::json, null, '"x"'] as js, map([['\\xFF'::blob]], [date '0044-03-15 (BC)']) as m,
    timestamptz '0044-03-15 (BC) 12:00:00.5+00' as bc, timestamptz '1582-10-10 00:00:00+00' as gap,
    [interval '-1 month 30 days -1 microsecond', to_microseconds(9223372036854775807)] as i`;
  expect(await roundTrip(query)).toEqual([]);
});

test('rows of a few megabytes all come back', async () => {
  const lengths = [0, 3e6, 0, 3e6, 0];
  const images = lengths.map((length) => `{"v":"${'x'.repeat(length)}"}`);
  const rows = await restore([{ name: 'v', type: 'text' }], images);
  expect((await rows('select length(v)::int from back order by 1')).flat()).toEqual(lengths.toSorted());
});

test("another adapter's image: no export type means text, and an absent field is NULL", async () => {
  const columns = [
    { name: 'n', type: 'numeric' },
    { name: 'list', type: 'numeric[]' },
    { name: 'f', type: 'float8', exportType: 'DOUBLE' },
    { name: 'v', type: 'VARIANT', exportType: 'VARIANT' },
    { name: 'later', type: 'int4', exportType: 'INTEGER' },
  ];
  const rows = await restore(columns, ['{"n":"1.50","list":["1.0",null],"f":1e+300,"v":"{\\"a\\":1}"}']);
  expect(await rows('select n, list, f, v.a::int, later from back')).toEqual([
    ['1.50', '["1.0",null]', 1e300, 1, null],
  ]);
});
