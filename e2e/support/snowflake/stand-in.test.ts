import { afterEach, beforeEach, expect, test } from 'vitest';
import { connectToStandIn } from './driver.js';
import { startStandIn } from './index.js';

let standIn, client;
const run = async (...statements) => {
  let rows;
  for (const sql of statements) rows = await client.query(sql, { rowMode: 'array', fetchAsString: ['Number', 'JSON'] });
  return rows;
};
const token = async (name) => (await run(`select system$last_change_commit_time('${name}')`))[0][0];

beforeEach(async () => {
  standIn = await startStandIn({ now: () => Date.UTC(2025, 0, 1) });
  client = await connectToStandIn(standIn, { database: 'shop', role: 'reader' });
  await run('create database shop', 'create table t (id int primary key, v varchar(10))');
});
afterEach(() => standIn.stop());

test('metadata, bare token calls and mistakes leave the warehouse suspended', async () => {
  await run(
    'show tables',
    'show columns in schema shop.public',
    'show primary keys',
    'desc table t',
    'use shop.public',
  );
  expect(await token('shop.public.t')).toBe('0');
  await expect(run('select nope from t')).rejects.toMatchObject({ code: '000904' });
  await expect(run('select "id" from t')).rejects.toMatchObject({ code: '000904' });
  await expect(run('select * from "t"')).rejects.toMatchObject({ code: '002003' });
  await expect(run('selec 1')).rejects.toMatchObject({ code: '001003' });
  expect(await client.query("show warehouses like 'sync_wh'")).toMatchObject([{ state: 'SUSPENDED' }]);
  expect(standIn.warehouse.credits).toBe(0);
});

test.each([
  'select 1',
  'select count(*) from t',
  'select * from t limit 0',
  "select to_varchar(system$last_change_commit_time('t'))",
  "select system$last_change_commit_time('t') + 1",
  'create table u as select * from t',
])('%s resumes it', async (sql) => {
  await run(sql);
  expect(standIn.warehouse.resumes).toEqual([{ atMs: standIn.now(), cause: sql }]);
});

test('bills a minute at least, then each second through the idle tail', async () => {
  await run('select 1', 'alter warehouse sync_wh suspend');
  expect(standIn.warehouse.credits).toBeCloseTo(60 / 3600, 9);
  await run('alter warehouse sync_wh set auto_suspend = 120', 'select 1');
  standIn.advance(100_000);
  await run('select 1');
  standIn.advance(119_000);
  expect(standIn.warehouse.state).toBe('STARTED');
  standIn.advance(2 * 3_600_000);
  expect(await client.query('show warehouses')).toMatchObject([{ state: 'SUSPENDED', auto_suspend: 120 }, {}]);
  expect(standIn.warehouse.credits).toBeCloseTo((60 + 220) / 3600, 9);
});

test('the token moves with any write and with no change of definition, and can go down', async () => {
  await run("insert into t values (1, 'a'), (1, 'keys are not enforced')");
  const first = await token('t');
  expect(first).toMatch(/^\d{13}0{6}$/);
  await run('alter table t add column c int default 7', "alter table t set comment = 'x'", 'select * from t');
  await run('alter table t rename column c to d', 'alter table t drop column d');
  expect(await token('t')).toBe(first);
  await run('update t set v = null where false');
  expect(BigInt(await token('t'))).toBeGreaterThan(BigInt(first));
  await run('create or replace transient table t (id int)');
  expect(await token('t')).toBe('0');
});

test('a missing or ungranted table sinks a whole batch', async () => {
  const batch = "select system$last_change_commit_time('t'), system$last_change_commit_time('u')";
  await expect(run(batch)).rejects.toMatchObject({ code: '002003', sqlState: '42S02' });
  await run('create table u like t', batch, 'revoke select on table u from role reader');
  await expect(run(batch)).rejects.toMatchObject({ code: '002003' });
  expect(await client.query('show tables')).toMatchObject([{ name: 'T' }]);
  expect(await run('grant select on u to role reader', batch)).toEqual([['0', '0']]);
});

test('runs ordinary SQL', async () => {
  await client.query('insert into t (id, v) values (?, ?)', {
    binds: [
      [1, "it's"],
      [2, null],
    ],
  });
  await client.query('update t set v = :2 where id = :1', { binds: [2, 'a\\b'] });
  await run(
    'create schema if not exists "x.y"',
    'create table j (id number(9,0) autoincrement, t_id int references public.t, doc variant, "lower" text not null)',
    `insert into j (t_id, doc, "lower") select column1, parse_json(column2), 'l' from values (1, '{"n": 9007199254740993}')`,
    'create view w as select j.id, a.v, doc, "lower" from j join shop.public.t a on a.id = j.t_id',
  );
  expect(await client.query('select * from w', { fetchAsString: ['JSON'] })).toEqual([
    { ID: 1, V: "it's", DOC: '{"n":9007199254740993}', lower: 'l' },
  ]);
  await run(
    'alter table j alter column "lower" drop not null',
    'insert into j (t_id) values (2)',
    'use schema public',
    "create table u as select id + 10 as id, v from t where v = 'a\\\\b'",
    'alter table t swap with u',
    'alter table u rename to old',
    'delete from old where id = 1',
    "merge into t using old o on t.id = o.id when not matched then insert (id, v) values (o.id, 'm')",
  );
  expect(await run('select * from t order by id')).toEqual([
    ['2', 'm'],
    ['12', 'a\\b'],
  ]);
  expect(await run('truncate table t', 'drop table if exists nope', 'select count(*) from t')).toEqual([['0']]);
});

test('cells have their wire encodings, and doubles are rounded', async () => {
  await run(
    'create table c (f float, b boolean, d date, t time, n timestamp_ntz(9), z timestamp_tz, x binary, m number(2,2))',
    `insert into c values (0.1234567890123456, true, '1970-01-03', '23:59:59.123456789', '2023-11-14 22:13:20.123456789',
       '2023-11-15 03:43:20 +05:30', to_binary('CAFE'), -0.5)`,
  );
  expect(await standIn.exec('select * from shop.public.c')).toEqual([
    ['0.123456789', '1', '2', '86399.123456789', '1700000000.123456789', '1700000000.000000000 1440', 'CAFE', '-0.50'],
  ]);
  expect(await run('select to_varchar(f), z from c')).toMatchObject([['0.123456789', expect.any(Date)]]);
});

test('AT reads an earlier state, but not before the table or after now', async () => {
  const at = (second) => run(`select id from t at(timestamp => '2025-01-01 00:00:0${second} +00:00'::timestamp_tz)`);
  await run("insert into t values (1, 'a')");
  standIn.advance(2000);
  await run('update t set id = 2');
  expect([await at(1), await at(2)]).toEqual([[['1']], [['2']]]);
  await expect(at(3)).rejects.toThrow('Future data');
  await run('create or replace table t (id int)');
  await expect(at(1)).rejects.toMatchObject({ code: '000707' });
});

test('results come in chunks, in order, and a short chunk ends without an error', async () => {
  const sql = 'select seq4() from table(generator(rowcount => 3000)) order by 1';
  expect((await run(sql)).map(Number)).toEqual(Array.from({ length: 3000 }, (_, i) => i));
  standIn.inject('short_chunk');
  expect(await run(sql)).toHaveLength(2999);
});
