import { expect, test } from 'vitest';
import { seeded } from '../../e2e/support/postgres-source.js';

const TYPES = `
  create type mood as enum ('ok', 'so "so"'); create domain price as numeric(8,2); create domain ids as int8[];
  create type pair as (n int8, "a%""b" timestamptz, tags bytea[]); create type nothing as ();
  create extension hstore; create extension citext;
  create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);`;

/** By column type: the export type, then pairs of a literal and its JSON value. */
const VALUES = {
  bool: ['BOOLEAN', ['t', true], ['f', false]],
  int2: ['SMALLINT', ['-32768', -32768], ['0', 0]],
  oid: ['UINTEGER', ['4294967295', 4294967295]],
  int8: ['BIGINT', ['1', '1'], ['4294967296', '4294967296'], ['-9223372036854775808', '-9223372036854775808']],
  numeric: [
    'VARCHAR',
    ['1.5', '1.5'],
    ['1.50', '1.50'],
    ['-1.5', '-1.5'],
    ['NaN', 'NaN'],
    ['1e21', `1${'0'.repeat(21)}`],
  ],
  'numeric(38,10)': ['DECIMAL(38,10)', ['1e-10', '0.0000000001']],
  'numeric(39,0)': ['VARCHAR', ['7', '7']],
  price: ['DECIMAL(8,2)', ['3', '3.00']],
  money: ['VARCHAR', ['-1234.5', '-$1,234.50']],
  float4: ['FLOAT', ['0.1', 0.1], ['NaN', 'NaN']],
  float8: [
    'DOUBLE',
    ['0.30000000000000004', 0.1 + 0.2],
    ['0', 0],
    ['-0', -0],
    ['-inf', '-Infinity'],
    ['inf', 'Infinity'],
  ],
  text: [
    'VARCHAR',
    ...['', 'null', '\\.', '\\N', '\x01\r\n\t"', '\ufeffk\u2028🙂', '+00:00'].map((text) => [text, text]),
  ],
  'text collate caseless': ['VARCHAR', ['a', 'a'], ['A', 'A']],
  citext: ['VARCHAR', ['a', 'a'], ['A', 'A']],
  'char(3)': ['VARCHAR', ['a', 'a  ']],
  bpchar: ['VARCHAR', ['a', 'a'], ['a ', 'a ']],
  bytea: ['BLOB', ['', ''], [`\\x${'00ff'.repeat(60)}`, Buffer.from('00ff'.repeat(60), 'hex').toString('base64')]],
  json: ['JSON', ['{"e":\n1e400}', '{"e":\n1e400}'], ['null', 'null'], ['"\\u0000"', '"\\u0000"']],
  jsonb: ['JSON', ['[9007199254740993]', '[9007199254740993]']],
  uuid: ['UUID', ['A0EEBC999C0B4EF8BB6D6BB9BD380A11', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11']],
  date: ['DATE', ...['0044-03-15 BC', '0044-03-15', '12345-01-02', 'infinity'].map((text) => [text, text])],
  time: ['TIME', ['24:00', '24:00:00'], ['00:00', '00:00:00'], ['02:30:00.50', '02:30:00.5']],
  timetz: ['VARCHAR', ['02:30+02', '02:30:00+02']],
  timestamp: ['TIMESTAMP', ['0044-03-15 12:00 BC', '0044-03-15T12:00:00 BC'], ['-infinity', '-infinity']],
  timestamptz: [
    'TIMESTAMPTZ',
    ['2024-03-10 02:30:00.0001-05', '2024-03-10T07:30:00.0001Z'],
    ['0044-03-15 12:00+00 BC', '0044-03-15T12:00:00Z BC'],
    ['12345-01-02 00:00+00', '12345-01-02T00:00:00Z'],
    ['infinity', 'infinity'],
  ],
  interval: ['VARCHAR', ['1 day', '1 day'], ['24 hours', '24:00:00']],
  inet: ['VARCHAR', ['10.0.0.1', '10.0.0.1']],
  tstzrange: ['VARCHAR', ['[2024-01-02 00:00+01,)', '["2024-01-01 23:00:00+00",)']],
  hstore: ['VARCHAR', ['a=>1', '"a"=>"1"']],
  mood: ['VARCHAR', ['so "so"', 'so "so"']],
  'int[]': [
    'INTEGER[]',
    ['{{1,2},{3,NULL}}', JSON.parse('[[1,2],[3,null]]')],
    ['{1,2,3,NULL}', [1, 2, 3, null]],
    ['{}', []],
  ],
  'bytea[][]': ['VARCHAR', ['{{a,NULL},{%s,b}}', JSON.parse('[["YQ==",null],["JXM=","Yg=="]]')], ['{}', []]],
  'ids[]': ['BIGINT[][]', ['{"{1,2}",NULL,"{}"}', [['1', '2'], null, []]]],
  pair: [
    'STRUCT("n" BIGINT, "a%""b" TIMESTAMPTZ, "tags" BLOB[])',
    ['(1,2024-01-01 00:00+00,{a})', { n: '1', 'a%"b': '2024-01-01T00:00:00Z', tags: ['YQ=='] }],
    ['(,,)', { n: null, 'a%"b': null, tags: null }],
  ],
  nothing: ['VARCHAR', ['()', {}]],
};

const COLUMNS = Object.entries(VALUES).map(([type, [exportType, ...pairs]]) => ({
  type,
  exportType,
  cases: [...pairs, [null, null]],
}));
const TABLES = COLUMNS.map(
  ({ type, cases }, i) => `create table t${i} (n int, v ${type});
    insert into t${i} values ${cases.map(([text], n) => `(${n}, ${text === null ? null : `$$${text}$$`})`)};
    create view w${i} as select n, v, ${type.includes('[]') ? 'null::int' : 'array[v]'} as a from t${i}`,
);

const HOSTILE_DEFAULTS = [
  "timezone = 'Asia/Kathmandu'",
  "datestyle = 'SQL, DMY'",
  'intervalstyle = iso_8601',
  'extra_float_digits = -5',
  'bytea_output = escape',
  'standard_conforming_strings = off',
  'quote_all_identifiers = on',
  "client_encoding = 'LATIN1'",
  "search_path = ''",
  "default_transaction_isolation = 'serializable'",
];

test.for([
  ['the usual session', []],
  ['hostile session defaults', HOSTILE_DEFAULTS],
])(
  'every type follows the value table under %s: alone, in an array, as a key and in its hash',
  async ([, defaults]) => {
    const { database, probe } = await seeded(`${TYPES} ${TABLES.join(';')};
    create function to_json(text) returns json language sql as $$ select '"shadowed"'::json $$`);
    await database.exec(defaults.map((setting) => `alter role ${database.reader} set ${setting}`).join(';'));
    for (const [i, { type, exportType, cases }] of COLUMNS.entries()) {
      expect((await probe.select(`t${i}`, { key: [] })).columns[1].exportType, type).toBe(exportType);
      const { lines } = await probe.read(`w${i}`, { key: ['v'] }, { keyHashes: true });
      const values = lines.map((line) => line.values.slice(1));
      expect(values, type).toEqual(cases.map(([, value]) => [value, type.includes('[]') ? null : [value]]));
      for (const { id, values, image } of lines) {
        if (values[1] === null || typeof values[1] === 'string') expect(id, type).toBe(values[1]);
        else expect(image, type).toContain(`"v":${id},`);
      }
      expect(new Set(lines.map((line) => line.keyHash)).size, type).toBe(cases.length);
    }
  },
);

test("a column's JSON is the same to the byte whether the server or the client writes it", async () => {
  const { probe } = await seeded(String.raw`
    create table t as select n as id, n % 2 = 0 as b, n::int8 as big, n / 7.0 as d, s, s::char(9) as c, to_jsonb(s) as j, array[s] as a,
      at, at::timestamp as local, at::date as day
    from generate_series(1, 300) n, concat(chr(n), '\N"', repeat(chr(n), (n = 1)::int * 300000)) s,
      cast((array['2024-03-10 02:30:00.25+05', '0044-03-15 12:00Z BC', '12024-01-01', 'infinity', '-infinity'])[n % 6] as timestamptz) at;
    create table nested as select id, t from t`);
  const [flat, nested] = [await probe.read('t'), await probe.read('nested')];
  expect(flat.lines).toHaveLength(300);
  expect(flat.lines.map(({ id, image }) => `{"id":${id},"t":${image}}`)).toEqual(
    nested.lines.map(({ image }) => image),
  );
});

test('the widest table, with columns of any name', async () => {
  const names = ['__proto__', 't', '100%s', 'a\\"b\n', ...Array.from({ length: 1596 }, (_, i) => `c${i}`)];
  const columns = names.map((name, i) => `${i}::int2 as "${name.replaceAll('"', '""')}"`);
  const { probe } = await seeded(`create table t as select ${columns}`);
  const { lines } = await probe.read('t', { key: ['t'] });
  expect(lines[0].image).toBe(JSON.stringify(Object.fromEntries(names.map((name, i) => [name, i]))));
});

test('a table with no columns has empty rows', async () => {
  const { probe } = await seeded('create table t as select from generate_series(1, 2)');
  expect((await probe.read('t', { key: [] })).lines.map((line) => line.image)).toEqual(['{}', '{}']);
});

test.for([
  ['LATIN1', 'é'],
  ['EUC_JP', '表'],
  ['SQL_ASCII', 'é🙂'],
])('a database in %s is read as UTF-8', async ([encoding, text]) => {
  const { probe } = await seeded(`create table t as select '${text}' as "${text}"`, { encoding });
  const { lines } = await probe.read('t', { key: [text] });
  expect(lines).toMatchObject([{ id: text, image: JSON.stringify({ [text]: text }) }]);
});

test('bytes that are no text fail the read', async () => {
  const { probe } = await seeded(`create table t as select 1 as id, E'\\xff' as v`, { encoding: 'SQL_ASCII' });
  await expect(probe.read('t')).rejects.toThrow('invalid byte sequence');
});
