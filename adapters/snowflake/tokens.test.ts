import { createHash } from 'node:crypto';
import { beforeEach, expect, test } from 'vitest';
import { useStandIn } from '../../e2e/support/snowflake/source.js';

const world = useStandIn();
const { exec } = world;
const tokenOf = async (table) => (await world.probe.tokens(await world.probe.select(table)))[0];

beforeEach(() => exec('create table t (id int)', 'insert into t values (1)'));

test('one inserted row costs one wake; idle hours and a comment cost none', async () => {
  const { probe, standIn } = world;
  const before = await tokenOf('t');
  await exec('insert into t values (2)');
  const young = await tokenOf('t');
  expect(young).not.toEqual(before);
  expect((await probe.scan(await probe.select('t'), { bucketCount: 2, choose: () => [0, 1] })).ids).toEqual(['1', '2']);
  await exec("alter table t set comment = 'x'");
  for (let tick = 0; tick < 5; tick++) {
    expect(await tokenOf('t')).toEqual({ ...young, weak: false });
    standIn.advance(tick * 2 * 3_600_000);
  }
  expect([standIn.warehouse.resumes.length, standIn.warehouse.state]).toEqual([1, 'SUSPENDED']);
});

test('a commit time, which is too large for a number, sends no telemetry', async () => {
  for (let i = 0; i < 2; i++) await tokenOf('t');
  expect(world.standIn.telemetry).toEqual([]);
});

test('a token moves with the columns and with a replaced table, though the commit time does not', async () => {
  const values = [(await tokenOf('t')).value];
  const replace = 'create or replace table t (id int)';
  for (const change of ['alter table t add column c int', 'alter table t rename column c to d', replace, replace]) {
    await exec(change);
    values.push((await tokenOf('t')).value);
  }
  expect(new Set(values).size).toBe(5);
});

test('a token is weak for views, unusual kinds, 0, and a table with a policy', async () => {
  await exec(
    'create view w as select id from t',
    'create materialized view m as select id from t',
    'create iceberg table i as select id from t',
    'create table e (id int)',
    'create transient table r as select id from t',
  );
  const weak = [];
  for (const name of 'wmiert') weak.push((await tokenOf(name)).weak);
  expect(weak).toEqual([true, true, true, true, false, false]);
  await exec(
    'create row access policy p as (id int) returns boolean -> true',
    'alter table t add row access policy p on (id)',
  );
  await exec('insert into t values (2)', 'insert into r values (2)');
  expect([(await tokenOf('t')).weak, (await tokenOf('r')).weak]).toEqual([true, false]);
});

test('a grant that is lost after the listing fails that table alone and wakes nothing', async () => {
  await exec('create table u (id int)');
  const [t, u] = [await world.probe.select('t'), await world.probe.select('u')];
  world.standIn.inject('before', { match: /SYSTEM\$/, run: () => exec('revoke select on u from role reader') });
  expect(await world.probe.tokens(t, u)).toMatchObject([{ weak: false }, { code: 'not_found' }]);
  await expect(world.probe.scan(u)).rejects.toMatchObject({ code: 'not_found' });
  expect(world.standIn.warehouse.resumes).toEqual([]);
});

test('a token is weak until its policies have been read once, and has the same value after', async () => {
  world.standIn.inject('error', { match: /GET_DDL/, code: '000630', sqlState: '57014' });
  const doubtful = await tokenOf('t');
  await exec('insert into t values (2)');
  expect([doubtful.weak, await tokenOf('t')]).toMatchObject([true, { weak: false, basis: doubtful.basis }]);
});

test('the token of a whole plain table is the one that 0.1.0 stored, so an upgrade wakes nothing', async () => {
  const columns = createHash('sha256').update('[["ID","NUMBER(38,0)"]]').digest('base64url').slice(0, 16);
  expect((await tokenOf('t')).value.split('/')).toEqual([
    expect.stringMatching(/^\d{19}$/),
    expect.stringMatching(/^\d{13}$/),
    columns,
  ]);
});

test('a statement of tokens that fails takes only its own tables with it', async () => {
  const names = Array.from({ length: 251 }, (_, i) => `T${i}`);
  await exec(...names.map((name) => `create table ${name} (id int)`));
  const selection = await world.probe.select('t');
  world.standIn.inject('error', { match: /SYSTEM\$/, code: '000630', sqlState: '57014' });
  const answers = await world.probe.tokens(
    ...names.map((name) => ({ ...selection, relation: { schema: 'PUBLIC', name } })),
  );
  expect(answers.slice(249)).toMatchObject([{ code: 'source_failed' }, { value: expect.any(String) }]);
});
