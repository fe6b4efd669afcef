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
    expect(await tokenOf('t')).toEqual({ value: young.value, weak: false });
    standIn.advance(tick * 2 * 3_600_000);
  }
  expect([standIn.warehouse.resumes.length, standIn.warehouse.state]).toEqual([1, 'SUSPENDED']);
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

test('a token is weak for views, unusual kinds, 0, and while a policy is in sight', async () => {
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
  world.standIn.inject('error', { match: /POLICIES/, times: 2, code: '000002', sqlState: '0A000' });
  expect((await tokenOf('t')).weak).toBe(false);
  await exec('create row access policy p as (id int) returns boolean -> true');
  expect((await tokenOf('t')).weak).toBe(true);
});

test('a grant that is lost after the listing fails that table alone and wakes nothing', async () => {
  await exec('create table u (id int)');
  const [t, u] = [await world.probe.select('t'), await world.probe.select('u')];
  world.standIn.inject('before', { match: /SYSTEM\$/, run: () => exec('revoke select on u from role reader') });
  expect(await world.probe.tokens(t, u)).toMatchObject([{ weak: false }, { code: 'not_found' }]);
  await expect(world.probe.scan(u)).rejects.toMatchObject({ code: 'not_found' });
  expect(world.standIn.warehouse.resumes).toEqual([]);
});

test('a listing of policies that fails leaves the tokens, as weak ones', async () => {
  const { value } = await tokenOf('t');
  world.standIn.inject('error', { match: /POLICIES/, code: '000630', sqlState: '57014' });
  expect(await tokenOf('t')).toEqual({ value, weak: true });
});

test('a statement of tokens that fails takes only its own tables with it', async () => {
  const selection = await world.probe.select('t');
  world.standIn.inject('error', { match: /SYSTEM\$/, code: '000630', sqlState: '57014' });
  const answers = await world.probe.tokens(...Array.from({ length: 251 }, () => selection));
  expect(answers.slice(249)).toMatchObject([{ code: 'source_failed' }, { weak: false }]);
});
