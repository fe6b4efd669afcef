import { expect, test } from 'vitest';
import { openMirror } from '../support/mirror.js';
import { createProject } from '../support/project.js';

const column = (mirror, name) => Object.fromEntries(Object.entries(mirror.rows()).map(([id, row]) => [id, row[name]]));

test("dates and times are as written, whatever the process's zone and locale", async () => {
  const project = await createProject(
    {},
    `create table t (id int primary key, d date, ts timestamp, z timestamptz, at_time time);
     insert into t values (1, '2025-03-09', '2025-03-09 02:15:00.00025', '2025-03-09 04:15:00+02', '02:30:00.50')`,
  );
  const sync = async (env) => JSON.parse((await project.start(['sync', '--force', '--json'], { env }).exited).stdout);
  await sync({ TZ: 'America/New_York' });
  expect(await sync({ TZ: 'Asia/Tokyo', LC_ALL: 'th_TH.UTF-8' })).toMatchObject({
    commit: null,
    tables: [{ rows_read: 1 }],
  });
  const { blocks } = await project.json('changes', 'poll', '--start', 'beginning');
  expect(blocks[0].changes[0].after.properties).toEqual({
    id: 1,
    d: '2025-03-09',
    ts: '2025-03-09T02:15:00.00025',
    z: '2025-03-09T02:15:00Z',
    at_time: '02:30:00.5',
  });
});

test('big integers and decimals keep every digit', async () => {
  const mirror = await openMirror(`create table t (id bigint primary key, n decimal(38,10));
    insert into t values (18014398509481984, 0.0000000001), (18014398509481985, '9876543210987654321098765432.1098765432')`);
  await mirror.sync();
  await mirror.sql('update t set n = n + 0.0000000001 where id = 18014398509481985');
  expect((await mirror.sync()).changes).toEqual(['update t 18014398509481985']);
  expect(column(mirror, 'n')).toEqual({
    '18014398509481984': '0.0000000001',
    '18014398509481985': '9876543210987654321098765432.1098765433',
  });
});

test('NaN, the infinities and NULL stay apart', async () => {
  const mirror = await openMirror(`create table t (id int primary key, f double);
    insert into t values (1, 'NaN'), (2, 'Infinity'), (3, '-Infinity'), (4, null)`);
  await mirror.sync();
  expect(column(mirror, 'f')).toEqual({ 1: 'NaN', 2: 'Infinity', 3: '-Infinity', 4: null });
  expect((await mirror.sync({ force: true })).changes).toEqual([]);
  await mirror.sql('update t set f = null where id = 1');
  expect((await mirror.sync()).changes).toEqual(['update t 1']);
});

test('keys that differ only in odd code points stay distinct and exact', async () => {
  const keys = ['q', 'q\0y', '\uFEFFq', 'q\u2028', 'ñ', 'n\u0303', '🦶', 'q\t\r\n"\\', '', 'null'];
  const literal = (key) => ["''", ...[...key].map((character) => `chr(${character.codePointAt(0)})`)].join(' || ');
  const mirror = await openMirror(
    `create table t (id text primary key); insert into t values (${keys.map(literal).join('), (')})`,
  );
  await mirror.sync();
  expect(column(mirror, 'id')).toEqual(Object.fromEntries(keys.map((key) => [key, key])));
  expect((await mirror.sync({ force: true })).changes).toEqual([]);
});

test('nested values follow the same rules at every depth, and a change of shape alone is an update', async () => {
  const mirror =
    await openMirror(`create table t (id int primary key, s struct(n hugeint, l double[]), m map(int, text), g int[][]);
    insert into t values (1, {'n': 36028797018963969, 'l': ['-inf'::double, null]}, map([5, 4], ['e', null]), [[1], [2, null]])`);
  await mirror.sync();
  expect(mirror.rows()[1]).toEqual({
    id: 1,
    s: { n: '36028797018963969', l: ['-Infinity', null] },
    m: [
      { key: 5, value: 'e' },
      { key: 4, value: null },
    ],
    g: [[1], [2, null]],
  });
  await mirror.sql('update t set g = [[1, 2], [null]]');
  expect((await mirror.sync()).changes).toEqual(['update t 1']);
});

test('JSON keeps its digits, and its null is not NULL', async () => {
  const mirror = await openMirror(`create table t (id int primary key, j json);
    insert into t values (1, '[18014398509481984]'), (2, '{"e": 1e999}'), (3, 'null'), (4, null)`);
  await mirror.sync();
  await mirror.sql(`update t set j = '[18014398509481985]' where id = 1`);
  expect((await mirror.sync()).changes).toEqual(['update t 1']);
  expect(column(mirror, 'j')).toEqual({ 1: '[18014398509481985]', 2: '{"e": 1e999}', 3: 'null', 4: null });
});

test('NULL, the word and the empty string stay apart', async () => {
  const mirror = await openMirror(
    `create table t (id int primary key, v text); insert into t values (1, null), (2, 'NULL'), (3, '')`,
  );
  await mirror.sync();
  expect(column(mirror, 'v')).toEqual({ 1: null, 2: 'NULL', 3: '' });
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
