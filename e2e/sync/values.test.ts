import { beforeEach, expect, test } from 'vitest';
import { openMirror } from '../support/mirror.js';
import { createProject } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

test("dates and times are as written, whatever the process's zone and locale", async () => {
  const project = await createProject(
    {},
    `create table t (id int primary key, d date, ts timestamp, z timestamptz, at_time time);
     insert into t values (1, '2025-03-09', '2025-03-09 02:15:00.00025', '2025-03-09 04:15:00+02', '02:30:00.50');
     create view w as select day(z) as day, year(z) as year from t`,
  );
  // The timestamp is one that New York's clocks skipped, and a Thai locale has another calendar.
  const env = { TZ: 'America/New_York', LC_ALL: 'th_TH.UTF-8' };
  expect((await project.start(['sync'], { env }).exited).code).toBe(0);
  const location = await project.open();
  expect(await location.sync({ force: true })).toMatchObject({
    commit: null,
    tables: [{ rows_read: 1 }, { rows_read: 1 }],
  });
  const { blocks } = await location.poll({ start: 'beginning' });
  const [row, ofView] = blocks[0].changes.map(({ after }) => after.properties);
  expect(ofView).toEqual({ day: '9', year: '2025' });
  expect(row).toEqual({
    id: 1,
    d: '2025-03-09',
    ts: '2025-03-09T02:15:00.00025',
    z: '2025-03-09T02:15:00Z',
    at_time: '02:30:00.5',
  });
});

const ODD_KEYS = ['q', 'q\0y', '\uFEFFq', 'q\u2028', 'ñ', 'n\u0303', '🦶', 'q\t\r\n"\\', '', 'null'];
const literal = (key) => ["''", ...[...key].map((character) => `chr(${character.codePointAt(0)})`)].join(' || ');

/** By table: its key's type and its value's, its rows in SQL, what a reader gets, and an edit as `[id, SQL, what a reader gets]`. */
const VALUES = {
  big_numbers: {
    types: ['bigint', 'decimal(38,10)'],
    rows: "(18014398509481984, 0.0000000001), (18014398509481985, '9876543210987654321098765432.1098765432')",
    expected: { '18014398509481984': '0.0000000001', '18014398509481985': '9876543210987654321098765432.1098765432' },
    edit: ['18014398509481985', 'v + 0.0000000001', '9876543210987654321098765432.1098765433'],
  },
  non_finite: {
    types: ['int', 'double'],
    rows: "(1, 'NaN'), (2, 'Infinity'), (3, '-Infinity'), (4, null)",
    expected: { 1: 'NaN', 2: 'Infinity', 3: '-Infinity', 4: null },
    edit: [1, 'null', null],
  },
  odd_keys: {
    types: ['text', 'text'],
    rows: ODD_KEYS.map((key) => `(${literal(key)}, ${literal(key)})`).join(),
    expected: Object.fromEntries(ODD_KEYS.map((key) => [key, key])),
  },
  structs: {
    types: ['int', 'struct(n hugeint, l double[])'],
    rows: "(1, {'n': 36028797018963969, 'l': ['-inf'::double, null]})",
    expected: { 1: { n: '36028797018963969', l: ['-Infinity', null] } },
  },
  maps: {
    types: ['int', 'map(int, text)'],
    rows: "(1, map([5, 4], ['e', null]))",
    expected: {
      1: [
        { key: 5, value: 'e' },
        { key: 4, value: null },
      ],
    },
  },
  list_shapes: {
    types: ['int', 'int[][]'],
    rows: '(1, [[1], [2, null]])',
    expected: { 1: [[1], [2, null]] },
    edit: [1, '[[1, 2], [null]]', [[1, 2], [null]]],
  },
  json_digits_and_null: {
    types: ['int', 'json'],
    rows: `(1, '[18014398509481984]'), (2, '{"e": 1e999}'), (3, 'null'), (4, null)`,
    expected: { 1: '[18014398509481984]', 2: '{"e": 1e999}', 3: 'null', 4: null },
    edit: [1, "'[18014398509481985]'", '[18014398509481985]'],
  },
  null_as_text: {
    types: ['int', 'text'],
    rows: "(1, null), (2, 'NULL'), (3, '')",
    expected: { 1: null, 2: 'NULL', 3: '' },
  },
};

test('values arrive exact, are the same at every read, and the least change to one is an update', async () => {
  const tables = Object.entries(VALUES);
  const mirror = await openMirror(
    tables
      .map(
        ([name, { types, rows }]) =>
          `create table ${name} (id ${types[0]} primary key, v ${types[1]}); insert into ${name} values ${rows}`,
      )
      .join(';'),
  );
  const valuesOf = (name) => Object.fromEntries(Object.entries(mirror.rows(name)).map(([id, { v }]) => [id, v]));
  await mirror.sync();
  for (const [name, { expected }] of tables) expect(valuesOf(name), name).toEqual(expected);
  expect((await mirror.sync({ force: true })).changes).toEqual([]);

  const edits = tables.flatMap(([name, { edit }]) => (edit ? [[name, ...edit]] : []));
  await mirror.sql(edits.map(([name, id, sql]) => `update ${name} set v = ${sql} where id = ${id}`).join(';'));
  expect((await mirror.sync()).changes).toEqual(edits.map(([name, id]) => `update ${name} ${id}`).sort());
  for (const [name, id, , value] of edits) expect(valuesOf(name)[id], name).toEqual(value);
});

test('dotted, quoted and reserved names are exact, and each can be addressed', async () => {
  const mirror = await openMirror(
    `create schema "a.b"; create schema a; create table "a.b".c (id int primary key, "select" int, "It's ""So""" text);
     create table a."b.c" (id int primary key); insert into "a.b".c values (1, 2, 'q'); insert into a."b.c" values (1)`,
    { tables: ['"a.b".c', 'a."b.c"'] },
  );
  expect((await mirror.sync()).changes).toEqual(['insert "a.b".c 1', 'insert a."b.c" 1']);
  expect(mirror.rows('"a.b".c')).toEqual({ 1: { id: 1, select: 2, 'It\'s "So"': 'q' } });
  expect((await mirror.location.poll({ start: 'beginning', type: ['a."b.c"'] })).blocks[0].changes).toHaveLength(1);
  expect((await mirror.sync({ tables: ['"a.b".c'] })).tables).toHaveLength(1);
});

test("tables and columns named after Object's members are like any others", async () => {
  const mirror =
    await openMirror(`create table "__proto__" (id int primary key, "__proto__" text, "constructor" text, "valueOf" struct("__proto__" int));
    insert into "__proto__" values (1, 'a', 'b', row(3))`);
  await mirror.sync();
  await mirror.sql(`update "__proto__" set "__proto__" = 'z'`);
  expect((await mirror.sync()).changes).toEqual(['update __proto__ 1']);
  expect(JSON.stringify(mirror.rows('__proto__')[1])).toBe(
    '{"id":1,"__proto__":"z","constructor":"b","valueOf":{"__proto__":3}}',
  );
});

test('the whole range of every DuckDB type reaches a reader, the same at every read', async () => {
  const mirror = await openMirror('create table t as select row_number() over ()::int as id, * from test_all_types()', {
    tables: [{ table: 't', key: 'id' }],
  });
  expect((await mirror.sync()).changes).toHaveLength(3);
  const { 1: least, 2: most, 3: nulls } = mirror.rows();
  const [[width]] = await mirror.sql("select count(*)::int from duckdb_columns() where table_name = 't'");
  expect([least, most, nulls].map((row) => Object.keys(row).length)).toEqual([width, width, width]);
  expect(Object.values(nulls).filter((value) => value !== null)).toEqual([3]);
  expect(least).toMatchObject({
    int: -2147483648,
    bigint: '-9223372036854775808',
    double: -Number.MAX_VALUE,
    date: '5877642-06-25 BC',
  });
  expect(most).toMatchObject({
    uint: 4294967295,
    uhugeint: String(2n ** 128n - 1n),
    timestamp: '294247-01-10T04:00:54.775806',
  });
  expect((await mirror.sync({ force: true })).commit).toBeNull();
});
