import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { createDatabase } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { snowflakeProject } from '../support/snowflake/project.js';
import { soakTest } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { EMBEDDED, openApp, sharedDatabase, table } from './support.js';

beforeEach(warmSources);

const database = sharedDatabase();

/** Each case is `[source type, source value, Postgres type, the value as Postgres prints it]`. */
const createSql = (cases, value = (type, sql) => `cast(${sql} as ${type})`) => `
  create table t (id int primary key, ${cases.map(([type], i) => `c${i} ${type}`).join()});
  insert into t select 1, ${cases.map(([type, sql]) => value(type, sql)).join()}; insert into t (id) values (2)`;

async function expectDelivered(app, cases) {
  expect((await app.sync()).tables).toMatchObject([{ error: null }]);
  await app.deliver();
  const types = await app.columns('t');
  const texts = cases.map((_, i) => `case when c${i} is not null then concat(c${i}) end`);
  const [values, nulls] = await app.sql(`select ${texts.join()} from t order by id`);
  expect(cases.map(([type, sql], i) => [type, sql, types[`c${i}`], values[i]])).toEqual(cases);
  expect(nulls).toEqual(cases.map(() => null));
  expect(await app.verify()).toMatchObject([{ outcome: 'equal', rows: 2 }]);
}

const TIMESTAMP = 'timestamp without time zone';
const ZONED = 'timestamp with time zone';
const TIME = 'time without time zone';
const UUID = '0f8fad5b-d9cb-469f-a165-70867728950e';
/** A case whose value is written and printed alike. */
const same = (type, text, to = type) => [type, `'${text}'`, to, text];

describe('every type arrives as it is', () => {
  test('from DuckDB', async () => {
    const cases = [
      ['boolean', 'true', 'boolean', 't'],
      same('tinyint', '-128', 'smallint'),
      same('utinyint', '255', 'smallint'),
      same('smallint', '-32768'),
      same('usmallint', '65535', 'integer'),
      same('integer', '-2147483648'),
      same('uinteger', '4294967295', 'bigint'),
      same('bigint', '-9223372036854775808'),
      same('ubigint', '18446744073709551615', 'numeric(20,0)'),
      same('hugeint', '-170141183460469231731687303715884105727', 'numeric(39,0)'),
      same('uhugeint', '340282366920938463463374607431768211455', 'numeric(39,0)'),
      same('bignum', '9'.repeat(60), 'numeric'),
      same('decimal(38,10)', '1234567890123456789012345678.0123456780', 'numeric(38,10)'),
      same('decimal(3,3)', '-0.500', 'numeric(3,3)'),
      ...['0.1', '3.4028235e+38', '1e-45', '7.038531e-26'].map((text) => same('float', text, 'real')),
      ...['0.30000000000000004', '5e-324', '1.7976931348623157e+308', '-0', 'NaN', '-Infinity'].map((text) =>
        same('double', text, 'double precision'),
      ),
      ...['', 'NULL', '\\N', '\\.', '\uFEFFa\t"b",\r\n\\ 🦶 '].map((text) => same('varchar', text, 'text')),
      ...['2024-02-29', '12345-01-01', 'infinity'].map((text) => same('date', text)),
      ['date', "'0044-03-15 (BC)'", 'date', '0044-03-15 BC'],
      same('time', '24:00:00', TIME),
      same('time_ns', '01:02:03.000004', TIME),
      same('timetz', '01:02:03.5-09:30', 'time with time zone'),
      ...['2024-03-10 02:30:00.000001', '12345-01-01 00:00:00', '-infinity'].map((text) =>
        same('timestamp', text, TIMESTAMP),
      ),
      ['timestamp', "'0044-03-15 (BC) 12:00:00'", TIMESTAMP, '0044-03-15 12:00:00 BC'],
      same('timestamp_s', '2024-01-02 03:04:05', TIMESTAMP),
      same('timestamp_ms', '2024-01-02 03:04:05.678', TIMESTAMP),
      same('timestamp_ns', '2024-01-02 03:04:05.678901', TIMESTAMP),
      ['timestamptz', "'2024-01-02 03:04:05.5+02'", ZONED, '2024-01-02 01:04:05.5+00'],
      ['timestamptz', "'0044-03-15 (BC) 12:00:00+00'", ZONED, '0044-03-15 12:00:00+00 BC'],
      same('timestamptz_ns', '2024-01-02 03:04:05.678901+00', ZONED),
      ['interval', "'-14 months 3 days -4.5 seconds'", 'interval', '-1 years -2 mons +3 days -00:00:04.5'],
      ['interval', "'-3 days 100 hours'", 'interval', '-3 days +100:00:00'],
      same('uuid', UUID),
      ['blob', "'\\x00\\xFF\\x5C'", 'bytea', '\\x00ff5c'],
      ['blob', "''", 'bytea', '\\x'],
      same('bit', '00101', 'bit varying'),
      same("enum('a]', 'b')", 'a]', 'text'),
      ['union(n int, s text)', '7', 'text', '7'],
      same('geometry', 'POINT (1 2)', 'text'),
      ...['null', '"a\\\\u0000\\n"', '{"n": 9007199254740993.10}', '[{"a": 1}, {"a": 2}]'].map((text) =>
        same('json', text, 'jsonb'),
      ),
      ['variant', "{'a': [1, 2]}", 'jsonb', '{"a": [1, 2]}'],
      ['int[][]', '[[1], [null], []]', 'jsonb', '[[1], [null], []]'],
      ['double[2]', "[0.1, 'nan'::double]", 'jsonb', '[0.1, "NaN"]'],
      [
        'struct(n hugeint, s text)',
        "{'n': 9007199254740993, 's': 'a\"\t'}",
        'jsonb',
        '{"n": "9007199254740993", "s": "a\\"\\t"}',
      ],
      ['map(int, date)', "map([2], ['2024-01-01'])", 'jsonb', '[{"key": 2, "value": "2024-01-01"}]'],
    ];
    await expectDelivered(await openApp(database, {}, await createProject({}, createSql(cases))), cases);
  });

  test('from Postgres', async () => {
    const cases = [
      same('boolean', 'f'),
      ...[
        ['smallint', '1'],
        ['integer', '2'],
        ['bigint', '9223372036854775807'],
        ['uuid', UUID],
      ].map(([type, text]) => same(type, text)),
      same('oid', '4294967295', 'bigint'),
      ...['1.500', 'NaN', '-Infinity', `${'7'.repeat(80)}.1`].map((text) => same('numeric', text)),
      same('numeric(6,2)', 'NaN'),
      same('numeric(50,2)', `${'7'.repeat(48)}.10`),
      same('numeric(2,-3)', '12000', 'numeric'),
      same('numeric(2,4)', '0.0012', 'numeric'),
      ['money', "'-1234.50'", 'numeric', '-1234.50'],
      ...['-0', '0', '1.1754944e-38', '7.038531e-26', '1e+10'].map((text) => same('real', text)),
      ...['-0', '1e+15', '-0.5', 'Infinity'].map((text) => same('double precision', text)),
      same('text', 'a\\b\n":-0,'),
      same('varchar(5)', 'ab ', 'text'),
      same('char(4)', 'ab  ', 'text'),
      same('name', 'n', 'text'),
      same('bytea', `\\x${'00ff'.repeat(60)}`),
      ...['4713-01-01 BC', '5874897-12-31'].map((text) => same('date', text)),
      same('time(3)', '23:59:59.999', TIME),
      same('time with time zone', '01:00:00+15:59'),
      same('timestamp', '294276-12-31 23:59:59.999999', TIMESTAMP),
      ...['0001-01-01 00:00:00+00 BC', 'infinity', '2024-01-01 00:00:00.25+00'].map((text) => same(ZONED, text)),
      same('interval', '1 year -3 days +24:00:00.000001'),
      same('interval day to second(2)', '1 day', 'interval'),
      same('json', '{"a": 1.0}', 'jsonb'),
      same('jsonb', `[1${'0'.repeat(400)}, null]`),
      same('inet', '10.0.0.1'),
      same('cidr', '10.0.0.0/8'),
      same('macaddr', '08:00:2b:01:02:03'),
      same('macaddr8', '08:00:2b:01:02:03:04:05'),
      same('bit(3)', '010', 'bit varying'),
      same('int4range', '[1,5)'),
      same('datemultirange', '{[2024-01-01,2024-02-01)}'),
      same('tstzrange', '["2024-01-01 00:00:00+00",)'),
      same('point', '(0.1,2)'),
      same('polygon', '((0,0),(1,1),(1,0))'),
      same('xml', 'a<b/>'),
      ['tsvector', "'a:1'", 'tsvector', "'a':1"],
      same('pg_lsn', '16/B374D848'),
      same('mood', 'glad', 'text'),
      same('positive', '3', 'integer'),
      ['pair', "'(1,x)'", 'jsonb', '{"a": 1, "b": "x"}'],
      ['bigint[]', "'{1,NULL}'", 'jsonb', '["1", null]'],
      ['int[][]', "'{{1},{2}}'", 'jsonb', '[[1], [2]]'],
      ['mood[]', "'{glad}'", 'jsonb', '["glad"]'],
    ];
    await database.exec(`create schema source; set search_path = source; create type mood as enum ('glad');
      create domain positive as int check (value > 0); create type pair as (a int, b text); ${createSql(cases)}`);
    const targets = { main: { adapter: 'postgres', url: database.url, schema: 'source' } };
    const app = await openApp(database, { targets });
    await expectDelivered(app, cases);

    // The destination is in the source's own database, so it must stay out of what is mirrored.
    await expect(app.deliver({ schema: 'source' })).rejects.toThrow(
      'The mirror reads source.t, which this destination',
    );
    await app.configure({ tables: ['t', `${app.schema}.t`] });
    await app.sync();
    const url = database.url.replace('127.0.0.1', 'localhost');
    await expect(app.deliver({ url })).rejects.toThrow(`put \`${app.schema}.*\` under \`exclude\``);
  });

  test('from Snowflake, under names that need no quotes', async () => {
    const cases = [
      same('number(9,0)', '-999999999', 'integer'),
      same('number', '9'.repeat(38), 'numeric(38,0)'),
      same('number(10,2)', '0.50', 'numeric(10,2)'),
      ...['0.30000000000000004', '1e+300', 'NaN'].map((text) => same('float', text, 'double precision')),
      ['boolean', 'true', 'boolean', 't'],
      same('varchar', 'a,"b"', 'text'),
      ['binary', "to_binary('00ff', 'hex')", 'bytea', '\\x00ff'],
      same('date', '9999-12-31'),
      same('time', '01:02:03.456', TIME),
      same('timestamp_ntz', '9999-12-31 23:59:59.999999', TIMESTAMP),
      ['timestamp_tz', "'2024-01-02 03:04:05+02:00'", ZONED, '2024-01-02 01:04:05+00'],
      ['timestamp_ltz(3)', "'2024-01-02 03:04:05.5+00:00'", ZONED, '2024-01-02 03:04:05.5+00'],
      ['variant', `parse_json('9007199254740993')`, 'jsonb', '9007199254740993'],
      ['object', `parse_json('{"a":null}')`, 'jsonb', '{"a": null}'],
      ['array', `parse_json('[1,"b"]')`, 'jsonb', '[1, "b"]'],
      ['geography', "'POINT(1 2)'", 'text', 'SRID=4326;POINT(1 2)'],
    ];
    const project = await snowflakeProject(
      createSql(cases, (_, sql) => sql),
      { live: true },
    );
    await expectDelivered(await openApp(database, {}, project), cases);
  });
});

test('a value that Postgres cannot hold fails by name, and `approximate` lets two kinds through', async () => {
  const app = await openApp(database);
  const cases = [
    ['VARCHAR', 'SECRET\0', 'it has a NUL', 'SECRET\uFFFD'],
    ['VARCHAR[]', ['SECRET\0\0', '\\u0000'], 'it has a NUL', '["SECRET\uFFFD\uFFFD", "\\\\u0000"]'],
    ['TIMESTAMP_NS', '2024-01-01T00:00:00.9999999', 'it has nanoseconds', '2024-01-01 00:00:00.999999'],
    ['TIME_NS', '01:00:00.000000001', 'it has nanoseconds', '01:00:00'],
    ['JSON', '[{"SECRET": 1, "SECRET": 2}]', 'an object in it has one key twice'],
    ['JSON', '{"SECRET": NaN}', 'it is not a valid jsonb'],
    ['DATE', '5000-01-01 BC', 'it is not a valid date'],
  ];
  const ids = ['a\nb', 'c\\d', 'e'];
  const tableOf = ([type, value]) =>
    table(
      { id: 'VARCHAR', V: type },
      ids.map((id, i) => [id, i === 1 ? value : null]),
    );
  await app.write(Object.fromEntries(cases.map((one, i) => [`t${i}`, tableOf(one)])));
  await app.sync();
  for (const [i, [, , why, near]] of cases.entries()) {
    const tables = [`t${i}`];
    const error = await app.deliver({ tables, approximate: !near }).catch((thrown) => thrown);
    expect(error.message).toContain(`value of t${i}.V, in the row with id c\\d: ${why}`);
    expect(error.message + error.redacted).not.toContain('SECRET');
    expect(error.redacted).not.toContain('c\\d');
    expect(await app.tables()).not.toContain(`t${i}`);
    if (!near) continue;
    await app.deliver({ tables, approximate: true });
    expect(await app.sql(`select v::text from t${i} where v is not null`)).toEqual([[near]]);
  }
});

test('a key is never approximated, merged with another or cut', async () => {
  const app = await openApp(database);
  const keyed = (type, ...ids) => ({
    t: table(
      { id: type },
      ids.map((id) => [id]),
    ),
  });
  const long = Array.from({ length: 200 }, () => crypto.randomUUID()).join();
  await expect(app.publish(keyed('VARCHAR', 'b', long))).rejects.toThrow(
    `t.id, in the row with id ${long.slice(0, 99)}`,
  );
  await app.publish(keyed('VARCHAR', 'a'), { approximate: true });
  await expect(app.publish(keyed('VARCHAR', 'a', 'a\0'), { approximate: true })).rejects.toThrow(
    'id a\\u0000: it has a NUL',
  );
  // A row that came and went is never typed.
  await app.publish(keyed('VARCHAR', 'a', 'b'), { approximate: true });
  expect(await app.rows('t')).toEqual([['a'], ['b']]);

  await app.publish(keyed('NUMERIC', '1.0'));
  await expect(app.publish(keyed('NUMERIC', '1.0', '1.00'))).rejects.toThrow(
    'takes two values of the key (id) for one',
  );
  await app.publish(keyed('NUMERIC', '1.00'));
  expect(await app.rows('t')).toEqual([['1.00']]);
});

soakTest('a database that is not UTF8 gets the characters that it has, and fails on the others', async () => {
  const latin = await createDatabase({ encoding: 'LATIN1' });
  onTestFinished(latin.drop);
  const app = await openApp(latin, EMBEDDED);
  const notes = (note) => ({ t: table({ id: 'INTEGER', note: 'VARCHAR' }, [[7, note]]) });
  await app.publish(notes('é'));
  expect(await latin.query(`select ascii(note) from ${app.schema}.t`)).toEqual([{ ascii: 0xe9 }]);
  await expect(app.publish(notes('🦶'))).rejects.toThrow("id 7: it has a character that the database's encoding lacks");
});

test('verify finds what was changed by hand, down to a trailing zero, and a reset mends it', async () => {
  const app = await openApp(database);
  const rows = [1, 2, 3].map((id) => [id, '1.0']);
  const one = table({ id: 'INTEGER', n: 'NUMERIC' }, rows);
  const tables = { a: one, b: one, c: one, d: { ...one, key: [] }, e: table({ id: 'JSON' }, [['[1]']]) };
  await app.publish(tables);
  await app.sql(`update a set n = 1.00 where id = 2; update b set id = 9 where id = 3; alter table c drop n`);
  expect(await app.verify()).toMatchObject([
    { outcome: 'different', different: 1, only_in_mirror: 0, error: 'One row that differs has (id) = (2).' },
    { outcome: 'different', different: 0, only_in_mirror: 1, only_in_destination: 1 },
    { outcome: 'different', error: expect.stringContaining('columns') },
    { outcome: 'equal', rows: 3 },
    { outcome: 'equal' },
  ]);
  await app.deliver({ reset: true });
  // Both of the mirror's rows match the one that Postgres has.
  await app.write({ ...tables, e: table({ id: 'JSON' }, [['[1]'], ['[ 1 ]']]) });
  await app.sync();
  expect((await app.verify()).map(({ outcome }) => outcome)).toEqual(['equal', 'equal', 'equal', 'equal', 'failed']);
});
