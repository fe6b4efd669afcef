import { expect, test } from 'vitest';
import { useStandIn } from '../../e2e/support/snowflake/source.js';
import { quickOrSoak, soakTest } from '../../e2e/support/soak.js';

const world = useStandIn();
const { exec } = world;
const many = (length, make) => Array.from({ length }, (_, i) => make(i));

/** The calls of an idle sync, with the second look at the warehouse that `doctor` takes. */
function probeAll({ source, run }) {
  return run(async () => {
    const sentBefore = world.standIn.statements.length;
    await source.readWarehouseState();
    const relations = await source.listRelations(() => true);
    const descriptions = await source.describeRelations(relations);
    const requests = relations.map((relation, i) => ({ relation, columns: descriptions[i].columns }));
    const tokens = await source.readRelationTokens(requests, new AbortController().signal);
    const { state } = await source.readWarehouseState();
    return { relations, descriptions, tokens, state, sent: world.standIn.statements.length - sentBefore };
  });
}

test.each([
  ['past the cap of SHOW COLUMNS', 12, 1],
  ['in ten schemas', 3, 10],
  ...quickOrSoak([], [['in one schema', 3, 1]]),
])('probing 1,000 tables %s takes at most 20 tagged statements and resumes nothing', async (_, width, schemas) => {
  const names = many(width, (i) => `C${width - i}`);
  const types = ['int primary key', 'varchar(9)', 'timestamp_tz(3)', 'number(5,2)', 'float', 'variant'];
  await exec(
    ...many(schemas, (i) => `create schema s${i}`),
    ...many(
      1000,
      (i) => `create table s${i % schemas}.t${i} (${names.map((name, c) => `${name} ${types[c] ?? 'date'}`)})`,
    ),
  );
  const { descriptions, tokens, state, sent } = await probeAll(world.probe);
  expect(sent).toBeLessThanOrEqual(20);
  expect(descriptions[0].columns.map(({ name }) => name)).toEqual(names);
  expect(descriptions).toEqual(many(1000, () => ({ ...descriptions[0], primaryKey: [names[0]] })));
  expect(tokens.filter((token) => token.value)).toHaveLength(1000);
  expect([state, world.standIn.warehouse.resumes]).toEqual(['suspended', []]);
  expect(new Set(world.standIn.statements.map(({ tag }) => tag))).toEqual(new Set(['tiptoe test/main']));
});

test('past the cap, columns are fresh and whole, also when the short cut is refused', async () => {
  // The cap falls within the first of the narrow tables.
  const made = [...many(11, () => 900), ...many(6, () => 110)];
  await exec(...made.map((width, i) => `create table t${10 + i} (${many(width, (c) => `c${c} int`)})`));
  const widths = async () => (await probeAll(world.probe)).descriptions.map(({ columns }) => columns.length);
  expect(await widths()).toEqual(made);
  await exec('alter table t26 add column late int', 'alter table t25 add column nested object');
  const expected = [...made.slice(0, -2), 111, 111];
  expect(await widths()).toEqual(expected);
  world.standIn.inject('error', { match: /LIMIT 0$/, code: '000606', sqlState: '57P03' });
  expect(await widths()).toEqual(expected);
  expect(world.standIn.warehouse.resumes).toEqual([]);
});

soakTest('pages past 10,000 relations, where the plain listings fail or are cut', async () => {
  await exec(...many(10_001, (i) => `create table t${i} (a int)`));
  await expect(exec('show tables')).rejects.toMatchObject({ code: '090153' });
  expect([(await exec('show objects')).length, (await exec('show columns')).length]).toEqual([10_000, 10_000]);
  expect(new Set((await world.probe.list()).map(({ name }) => name)).size).toBe(10_001);
});

test('lists sizes and kinds, and describes foreign keys and types', async () => {
  await exec(
    'create table p (a int, b number(9,0), primary key (b, a))',
    'create table t (x int, y number(9,0), at_ timestamp(3), foreign key (y, x) references p (b, a))',
    'insert into p values (1, 1), (2, 2)',
    'create view w as select a from p',
    'create materialized view m as select a from p',
  );
  const { relations, descriptions } = await probeAll(world.probe);
  expect(relations.map(({ name, kind, rows, costly }) => [name, kind, rows, costly])).toEqual([
    ['P', 'table', 2, undefined],
    ['T', 'table', 0, undefined],
    ['M', 'table', 2, undefined],
    ['W', 'view', undefined, true],
  ]);
  expect(descriptions[1]).toEqual({
    columns: [
      { name: 'X', type: 'NUMBER(38,0)', exportType: 'DECIMAL(38,0)' },
      { name: 'Y', type: 'NUMBER(9,0)', exportType: 'INTEGER' },
      { name: 'AT_', type: 'TIMESTAMP_NTZ(3)', exportType: 'TIMESTAMP' },
    ],
    foreignKeys: [{ columns: ['Y', 'X'], to: { schema: 'PUBLIC', name: 'P' }, toColumns: ['B', 'A'] }],
  });
});

test('a database and a warehouse match exactly or else by letter case, and any name stays a name', async () => {
  const table = `it's a \\ "t".x`;
  await exec(
    'create warehouse "small_wh" warehouse_size = small auto_suspend = 60',
    'create database "Mixed db"',
    `create table "it's a \\ ""t"".x" (id int, "order" int, "Order" int, "__proto__" text)`,
    `insert into "it's a \\ ""t"".x" values (1, 2, 3, 'p')`,
  );
  const probe = await world.open({ database: 'mixed DB', warehouse: 'Small_WH' });
  const selection = await probe.select(table);
  expect(await probe.tokens(selection)).toMatchObject([{ weak: false }]);
  expect((await probe.scan(selection)).lines[0].image).toBe('{"ID":"1","order":"2","Order":"3","__proto__":"p"}');
  expect(await probe.source.readWarehouseState()).toMatchObject({
    name: 'small_wh',
    state: 'running',
    creditsPerHour: 2,
    autoSuspendSeconds: 60,
    resumedAt: world.standIn.warehouses.get('small_wh').resumes[0].atMs,
  });
  await expect((await world.open({ database: 'nope' })).list()).rejects.toThrow(/database nope .* USAGE/);
  await expect((await world.open({ warehouse: 'nope' })).source.readWarehouseState()).rejects.toThrow(
    /It sees: SYNC_WH/,
  );
});

test('a table that is absent while its keys are listed is not described as keyless', async () => {
  const create = 'create table t (id int primary key, p int references p (id))';
  await exec('create table p (id int primary key)', create);
  const before = await probeAll(world.probe);
  world.standIn.inject('before', { match: /PRIMARY KEYS/, run: () => exec('drop table t') });
  world.standIn.inject('before', { match: /SHOW COLUMNS/, run: () => exec(create) });
  expect((await probeAll(world.probe)).descriptions).toEqual(before.descriptions);
});

test('a probe takes one more statement for keyless tables and one for materialized views', async () => {
  await exec('create table t (id int primary key)', 'create view w as select id from t');
  await probeAll(world.probe);
  const counts = [(await probeAll(world.probe)).sent];
  for (const sql of ['create table u (id int)', 'create materialized view m as select id from t']) {
    await exec(sql);
    counts.push((await probeAll(world.probe)).sent);
  }
  // The last two also look at the policies of the table that is new.
  expect(counts).toEqual([10, 12, 13]);
});
