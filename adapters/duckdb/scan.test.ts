import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { openProbe } from '../../e2e/support/adapter-conformance.js';
import { runSql } from '../../e2e/support/duckdb.js';
import { quickOrSoak, soakTest } from '../../e2e/support/soak.js';
import { warmSources } from '../../e2e/support/warm-sources.js';
import { createSpool, sealSpool } from '../../src/source/spool.js';
import adapter from './index.js';

let dir, probe;
const exec = (sql) => runSql(join(dir, 'shop.duckdb'), sql);
const scan = (table, options = {}, extra = {}) => probe.read(table, { key: [], ...options }, extra);
const images = async (table) => (await scan(table)).lines.map((line) => JSON.parse(line.image));

beforeEach(async () => {
  warmSources();
  dir = await mkdtemp(join(tmpdir(), "tiptoe-it's-"));
  const settings = { path: 'shop.duckdb', schema: 'main', read: 'copy' };
  probe = await openProbe((context) => adapter.open(settings, { ...context, projectDir: dir }));
});
afterEach(async () => {
  await probe.close();
  await rm(dir, { recursive: true });
});

describe('values', () => {
  const cases = [
    ['4294967295::uinteger', 4294967295],
    ['1::ubigint', '1'],
    ['0.5::decimal(3,3)', '0.500'],
    ['-12.5::decimal(38,2)', '-12.50'],
    ['0.1::float', 0.1],
    ["'-0.0'::double", -0],
    ["['nan', 'inf', '-inf', null]::float[]", ['NaN', 'Infinity', '-Infinity', null]],
    ["['0044-03-15 (BC)', '12345-01-01', '-infinity']::date[]", ['0044-03-15 BC', '12345-01-01', '-infinity']],
    ["['0044-03-15 (BC) 12:00:00', '-infinity']::timestamp[]", ['0044-03-15T12:00:00 BC', '-infinity']],
    [
      "['0044-03-15 (BC) 12:00:00+00', '0001-01-01 00:00:00+00', '2024-03-10 02:30:00.10+09', 'infinity']::timestamptz[]",
      ['0044-03-15T12:00:00Z BC', '0001-01-01T00:00:00Z', '2024-03-09T17:30:00.1Z', 'infinity'],
    ],
    ["'2024-03-10 02:30:00.000000001+01'::timestamptz_ns", '2024-03-10T01:30:00.000000001Z'],
    ["'2024-03-10 02:30:00.000000010'::timestamp_ns", '2024-03-10T02:30:00.00000001'],
    ["'02:30:00.50'::time", '02:30:00.5'],
    ["'\\x00\\xFF'::blob", 'AP8='],
    [`['{"n": 1e400}'::json, 'null', null]`, ['{"n": 1e400}', 'null', null]],
    ["[{'n': 9007199254740993}::variant, null]", ['{"n":9007199254740993}', null]],
    ["[null, {'a': null::bigint}, {'a': 1}]", [null, { a: null }, { a: '1' }]],
    ["map([2::bigint], [map(['k'], [1.50])])", [{ key: '2', value: [{ key: 'k', value: '1.50' }] }]],
    ["(1::bigint, 'a')", ['1', 'a']],
    ['chr(65279) || chr(0) || chr(8232)', '\uFEFF\0\u2028'],
    ['null', null],
  ];

  test('follow the value table, in a view and in a table', async () => {
    await exec(`create view w as select ${cases.map(([sql], i) => `${sql} as c${i}`)};
      create table t as select * replace ([1] as c15) from w`);
    const expected = Object.fromEntries(cases.map(([, value], i) => [`c${i}`, value]));
    await probe.run(async () => {
      expect(await images('w')).toEqual([expected]);
      expect(await images('t')).toEqual([{ ...expected, c15: [1] }]);
    });
  });

  test('names are kept code point for code point', async () => {
    await exec(`create table "\uFEFFt.""x" as select 1 as "\uFEFFa", 2 as __proto__, 3 as c0, {'\uFEFF b, "c': 4} as "it's";
      create table nul as pivot (select 'a' || chr(0) || 'b' as k) on k using count(*)`);
    const [line] = (await scan('\uFEFFt."x')).lines;
    expect(line.image).toBe(`{"\uFEFFa":1,"__proto__":2,"c0":3,"it's":{"\uFEFF b, \\"c":4}}`);
    expect(await images('nul')).toEqual([{ 'a\0b': '1' }]);
  });

  test('ids are the ones that the spool would write', async () => {
    await exec(`create table t as select k, 1.50 as n, true as b, 0.5::double as f, [1] as l
      from unnest(['k', 'k' || chr(0), chr(65279) || 'k', chr(31) || '\\u001F', '']) as u(k)`);
    for (const key of [['k'], ['k', 'n', 'b', 'f', 'l']]) {
      const { lines } = await scan('t', { key });
      const texts = ({ values }) => [values[0], '1.50', 'true', '0.5', '[1]'];
      expect(lines).toHaveLength(5);
      for (const line of lines) expect(line.id).toBe(key.length === 1 ? line.values[0] : JSON.stringify(texts(line)));
    }
  });
});

describe('catalog', () => {
  test('gives declared keys in their exact spelling, row estimates, and no nested schema', async () => {
    await exec(`create table Parent (Id int primary key); insert into parent values (1), (2);
      create table child (a int, P int, g int as (a + 1), primary key (A), foreign key (p) references PARENT (ID));
      create schema s; create schema s.main; create table s.main.parent (x int); insert into child values (1, 2)`);
    const relations = await probe.list();
    expect(relations.map(({ name, rows }) => [name, rows])).toEqual([
      ['Parent', 2],
      ['child', 1],
    ]);
    expect((await probe.run(() => probe.source.describeRelations(relations)))[1]).toMatchObject({
      primaryKey: ['a'],
      foreignKeys: [{ columns: ['P'], to: { schema: 'main', name: 'Parent' }, toColumns: ['Id'] }],
    });
    expect(await images('child')).toEqual([{ a: 1, P: 2, g: 2 }]);
  });

  test('a view is described as it binds today, and a broken one fails alone without being missing', async () => {
    await exec(`create table t as select 1 as a; create table gone (a int);
      create view broken as from gone; create view star as from shop.main.t`);
    const [broken, star] = [await probe.select('broken', { key: [] }), await probe.select('star', { key: [] })];
    await exec(`alter table t add column b text default 'x'; alter table t alter a type bigint; drop table gone`);
    const failure = { code: 'source_failed', message: expect.stringContaining('gone') };
    expect(await images('star')).toEqual([{ a: '1', b: 'x' }]);
    await expect(probe.select('broken')).rejects.toMatchObject(failure);
    await expect(probe.scan(broken)).rejects.toMatchObject(failure);
    expect(await probe.tokens(broken, star)).toMatchObject([failure, { rows: 1 }]);
  });
});

describe('tokens', () => {
  /** One token per list of rows. */
  async function tokensOf(...tables) {
    await exec(tables.map((rows, i) => `create or replace table t${i} as from (values ${rows})`).join(';'));
    return probe.run(async () => {
      const relations = await probe.list();
      const descriptions = await probe.source.describeRelations(relations);
      const whole = { key: [], cursor: null, where: null };
      const tokens = await probe.tokens(
        ...relations.map((relation, i) => ({ relation, ...descriptions[i], ...whole })),
      );
      return tokens.map((token) => token.value);
    });
  }

  test.each([
    ["('0.0'::double)", "('-0.0'::double)"],
    ["(['0.0'::double])", "(['-0.0'::double])"],
    ["(interval '1 month')", "(interval '30 days')"],
    ['(0::hugeint)', '(-1::hugeint)'],
    ['(0::decimal(38,0))', '(-1::decimal(38,0))'],
    ["('a' collate nocase)", "('A' collate nocase)"],
    ['(null::int[])', '([]::int[])'],
    ['(null::struct(a int))', "({'a': null::int})"],
    ["(null::text, '')", "('', null::text)"],
    ['(1, 2), (3, 4)', '(1, 4), (3, 2)'],
    ['(1), (1), (2), (2)', '(3), (3), (2), (2)'],
  ])('tell %s from %s', async (...tables) => {
    expect(new Set(await tokensOf(...tables)).size).toBe(2);
  });

  test("tell apart texts that DuckDB's own hash confuses", async () => {
    const texts = Array.from({ length: 100 }, (_, i) => `('aaaaaaa${i % 10}bbbbbbb${Math.floor(i / 10)}cccccccc')`);
    expect(new Set(await tokensOf(...texts)).size).toBe(100);
  });

  test('cover only the selected columns and rows, in any order', async () => {
    await exec(`create table t as from (values (1, 'a'), (2, 'b'), (3, 'c')) as v(id, secret)`);
    const selection = await probe.select('t', { columns: ['id'], where: 'id < 3' });
    const before = await probe.tokens(selection);
    await exec(`create or replace table t as from (values (2, 'x'), (1, 'y'), (4, 'z')) as v(id, secret)`);
    expect(await probe.tokens(selection)).toEqual(before);
  });

  test('every type has one token with and without buckets', async () => {
    await exec('create table t as select row_number() over () as id, * from test_all_types()');
    const selection = await probe.select('t');
    const [token] = await probe.tokens(selection);
    expect(token.rows).toBe(3);
    expect((await probe.scan(selection)).token).toEqual(token);
    expect((await probe.scan(selection, { bucketCount: 2 })).token).toEqual(token);
  });

  test('a bucket scan after the token pass gives what it gives alone', async () => {
    await exec('create table t as select range as id from range(1000)');
    const selection = await probe.select('t', { cursor: 'id' });
    const request = { ...selection, bucketCount: 4, since: null, keyHashes: true, choose: () => [1] };
    const alone = await probe.scan(selection, request);
    const after = await probe.run(async () => {
      const { signal } = new AbortController();
      await probe.source.readRelationTokens([request], signal);
      return probe.source.scanBuckets({ ...request, signal }, createSpool(join(dir, 'spool'), selection));
    });
    expect(after).toMatchObject({ rows: alone.rows, token: alone.token, watermark: '999' });
    expect(new Set(after.checksums)).toEqual(new Set(alone.checksums));
  });

  test("a key's hash ignores its collation", async () => {
    await exec(
      `create table plain as select 'A' as id; create table folded (id text collate nocase); insert into folded values ('A')`,
    );
    const lines = async (table) => (await scan(table, { key: ['id'] }, { keyHashes: true })).lines;
    expect(await lines('folded')).toEqual(await lines('plain'));
  });
});

describe('what rests on something outside the file', () => {
  const inside = [
    'select id + 1, count(*), coalesce(max(id), 0), nullif(1, 2), row_number() over () from shop.main.t group by all',
    'with c as (from t) select twice(id), unnest([1]), list_sum([1]) from c, range(2)',
    "select case when id between 1 and 2 then 'a' like 'b' end, date_trunc('day', date '2024-01-01') from \"a AS b\"",
    'from pure_rows(1)',
  ];
  const outside = [
    'select now()',
    'select current_date',
    "select age(timestamp '2020-01-01')",
    'select ago(interval 1 day)',
    'select random()',
    'from t using sample 1',
    'from (from t tablesample 50%)',
    'select (select max(n) from noisy)',
    'select wrapped(1)',
    'select with_default(1)',
    'from clock_rows()',
    "from query('select 1')",
    'from stamped',
  ];

  test('is external, through views, macros, generated columns and filters', async () => {
    await exec(`create table t as select 1 as id; create view "a AS b" as from t; create view noisy as select random() as n;
      create macro twice(x) as x * 2; create macro jitter(x) as x + random(); create macro wrapped(x) as jitter(x);
      create macro with_default(x, y := now()) as y; create macro clock_rows() as table select now();
      create macro pure_rows(x) as table select x from t;
      create table stamped (a int, b text as (a || ')'), c double as (a + random())); create table derived (a int, b int as (a + 1));
      ${[...inside, ...outside].map((sql, i) => `create view v${i} as ${sql}`).join(';')}`);
    const isExternal = async (table, where = null) => {
      const [token] = await probe.tokens(await probe.select(table, { key: [], where }));
      return token instanceof Error ? token : (token.external ?? false);
    };
    await probe.run(async () => {
      for (const [i, sql] of [...inside, ...outside].entries()) {
        expect([sql, await isExternal(`v${i}`)]).toEqual([sql, outside.includes(sql)]);
      }
      expect([await isExternal('stamped'), await isExternal('derived')]).toEqual([true, false]);
      expect([await isExternal('t', 'id < year(now())'), await isExternal('t', 'id < 2 -- why')]).toEqual([
        true,
        false,
      ]);
    });
  });

  test("a scan's token describes the rows that it spooled", async () => {
    await exec('create view w as select range as id, random() as r from range(20)');
    const { lines, token } = await scan('w', { key: ['id'] }, { bucketCount: 4 });
    await exec(
      `create table t (id bigint, r double); insert into t values ${lines.map(({ values: [id, r] }) => `(${id}, '${r}')`)}`,
    );
    expect(token).toEqual({ ...(await scan('t')).token, external: true });
  });

  test("a relative path is read in the project's folder, and never in the working folder", async () => {
    await writeFile(join(dir, 'outside.csv'), 'a\nx\n');
    await writeFile(join(dir, 'package.json'), '{"name": "mine"}');
    await exec(`set file_search_path = '${dir.replaceAll("'", "''")}'; create view bare as from 'outside.csv';
      create view called as from read_csv('outside.csv'); create view shadowed as select name from read_json('package.json');
      create view globbed as select name from 'packag?.json'; create view listed as select name from read_json(['pack' || 'age.json']);
      create view computed as select name from read_json('pack' || 'age.json');
      create view joined as from read_csv('outsid' || '?.csv')`);
    await writeFile(join(dir, 'outside.csv'), 'a\ny\n');
    await probe.run(async () => {
      for (const view of ['bare', 'called', 'joined']) {
        expect(await scan(view)).toMatchObject({ lines: [{ values: ['y'] }], token: { external: true } });
      }
      expect((await scan('globbed')).lines).toMatchObject([{ values: ['mine'] }]);
      for (const view of ['shadowed', 'listed', 'computed']) {
        await expect(scan(view), view).rejects.toThrow(/absolute path/);
      }
    });
  });
});

describe('scans', () => {
  test.each([
    ['date', '2024-05-01', '2024-05-03', '2924-01-01'],
    ['timestamp_s', '2024-05-01', '2024-05-02', 'infinity'],
    ['timestamp_ms', '2024-05-01', '2024-05-02 00:00:00.001', 'infinity'],
    ['timestamp_ns', '2024-05-01', '2024-05-02 00:00:00.000000999', '2262-01-01'],
    ['timestamptz', '2024-05-01', '2024-05-02 00:00:00.000001+09', 'infinity'],
    ['timestamptz_ns', '2024-05-01', '2024-05-02 00:00:00.000000999+09', '2262-01-01'],
    ['decimal(38,10)', '9007199254740992', '9007199254740992.0000000001', null],
    ['float', '0.05', '0.1', 'nan'],
    ['text', 'a', "\uFEFFit''s", null],
  ])('a %s cursor reads from its watermark', async (type, old, latest, ahead) => {
    await exec(
      `create table t (id int, c ${type}); insert into t values (1, '${old}'), (2, '${latest}'), (3, ${ahead && `'${ahead}'`})`,
    );
    const { selection, watermark } = await probe.read('t', { cursor: 'c' });
    const ids = async (overlapMs) => (await probe.scan(selection, { since: { watermark, overlapMs } })).ids;
    await probe.run(async () => {
      expect(await ids(0)).toEqual(['2', '3']);
      expect(await ids(3 * 86_400_000)).toEqual(/date|time/.test(type) ? ['1', '2', '3'] : ['2', '3']);
    });
  });

  test('a list is refused as a cursor', async () => {
    await exec('create table t as select 1 as id, [1] as c');
    await expect(scan('t', { cursor: 'c' })).rejects.toMatchObject({ code: 'bad_config' });
  });

  test('a read that fails midway is an error, and the same run goes on', async () => {
    const rows = quickOrSoak(10_000, 300_000);
    await exec(`create table src as select if(range = ${rows - 100}, 'x', range::text) as s from range(${rows});
      create view t as select s::int as id from src; create view ok as select 1 as id`);
    const [broken, ok] = [await probe.select('t'), await probe.select('ok')];
    const read = (selection) =>
      probe.source.scan(
        { ...selection, signal: new AbortController().signal },
        createSpool(join(dir, 'spool'), selection),
      );
    await probe.run(async () => {
      await expect(read(broken)).rejects.toMatchObject({
        code: 'source_failed',
        message: expect.stringContaining("'x'"),
      });
      expect([(await read(ok)).rows, (await read(ok)).rows]).toEqual([1, 1]);
    });
    await expect(scan('src', { where: 's::int >= 0' })).rejects.toMatchObject({ code: 'source_failed' });
  });

  soakTest('rows too long for the first memory limit are read, unless the user has set the limit', async () => {
    await exec(`create table t as select range as id, repeat('x', 40000) || range as v from range(2048)`);
    const selection = await probe.select('t');
    const request = { ...selection, signal: new AbortController().signal };
    const spool = createSpool(join(dir, 'spool'), selection);
    const { rows } = await probe.run(() => probe.source.scan(request, spool));
    expect(await sealSpool(spool.path, rows)).toMatchObject({ rows: 2048 });
    const settings = { path: join(dir, 'shop.duckdb'), read: 'direct', memory_limit: '200MB' };
    const limited = await openProbe((context) => adapter.open(settings, context));
    await expect(limited.scan(selection).finally(limited.close)).rejects.toThrow(/higher memory_limit/);
  });

  test('an abort ends an endless read', async () => {
    await exec('create view t as select sum(hash(range)) as id from range(1000000000000000)');
    const selection = await probe.select('t');
    await expect(probe.scan(selection, { signal: AbortSignal.timeout(200) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  });

  test('a view over an attached database fails by name', async () => {
    await exec(`attach ':memory:' as raw; create table raw.t (id int); create view w as from raw.t`);
    await expect(probe.select('w')).rejects.toMatchObject({
      code: 'source_failed',
      message: expect.stringContaining('raw'),
    });
  });
});
