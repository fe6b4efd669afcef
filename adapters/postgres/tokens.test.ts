import { expect, test } from 'vitest';
import { privateCluster, probeAt, seeded } from '../../e2e/support/postgres-source.js';
import { query } from '../../e2e/support/postgres.js';

const STILL = { settings: { autovacuum: 'off' } };

test('tokens follow partitions, views and a truncate', async () => {
  const { database, probe } = await seeded(`
    create table t (id int, v int) partition by range (id); create table t1 partition of t default;
    create view w as select * from t; insert into t values (1, 1)`);
  const selections = [await probe.select('t'), await probe.select('w')];
  const seen = new Set();
  for (const write of ['select', 'update t1 set v = 2', 'truncate t1']) {
    await database.exec(write);
    const [table, view] = await probe.tokens(...selections);
    expect(view).toEqual(table);
    seen.add(table.value);
  }
  expect(seen.size).toBe(3);
});

test('a token moves when values trade places, and stands for what is not mirrored', async () => {
  const { database, probe } = await seeded(`
    create table t (id int, a int, b int, secret int); insert into t values (1, 1, 2, 0), (2, 3, null, 0), (9, 0, 0, 0)`);
  const selection = await probe.select('t', { columns: ['id', 'a', 'b'], where: 'id < 9' });
  const after = async (write) => database.exec(write).then(async () => (await probe.tokens(selection))[0]);
  const first = await after('select');
  expect(first).toMatchObject({ rows: 2, external: false });
  expect(await after('update t set secret = 1; update t set a = 5 where id = 9')).toEqual(first);
  const values = [first.value];
  for (const set of ['a = 4 - a', 'a = b, b = a', 'a = coalesce(a, 0)']) {
    values.push((await after(`update t set ${set}`)).value);
  }
  expect(new Set(values).size).toBe(4);
});

test('a token moves when a type changes under its rows', async () => {
  const { database, probe } = await seeded(`
    create type e as enum ('a'); create type c as (x e); create table t as select 1 as id, row('a')::c as v`);
  const selection = await probe.select('t');
  const values = new Set();
  for (const write of ['select', "alter type e rename value 'a' to 'b'", 'alter type c rename attribute x to y']) {
    await database.exec(write);
    values.add((await probe.tokens(selection))[0].value);
  }
  expect(values.size).toBe(3);
});

test('whatever can change with no transaction is external, also through nested views', async () => {
  const outside = {
    clock: 'select id from t where now() > at',
    keyword: 'select id, current_date from t',
    parsed: 'select id, word::date from t',
    chance: 'select id from t where random() < 2',
    called: 'select stable() as id',
    sampled: 'select id from t tablesample system (100)',
    far: 'select id from t where id not in (select id from f)',
    far_partition: 'table p',
    counter: 'select last_value as id from s',
    catalog: 'select relpages as id from pg_class where oid = 1259',
    unlogged: 'table u',
  };
  const inside = { plain: 'select id, lower(word), id::text as s, count(*) over () from t', stored: 'table m' };
  const views = Object.entries({ ...outside, ...inside });
  const { probe } = await seeded(`
    create table t as select 1 as id, now() as at, 'today' as word,
      true as current_flag, 'en' as locale, 3 as table_id, true as selected, true as nowhere; create unlogged table u (id int);
    create sequence s; create materialized view m as select 1 as id, now();
    create function stable() returns int stable language sql as 'select 1';
    create extension file_fdw; create server files foreign data wrapper file_fdw;
    create foreign table f (id int) server files options (filename '/dev/null');
    create table p (id int) partition by list (id);
    create foreign table p1 partition of p default server files options (filename '/dev/null');
    ${views.map(([name, sql]) => `create view ${name}_ as ${sql}; create view ${name} as table ${name}_;`).join('')}`);
  const expectExternal = async (name, external, where = null) => {
    const selection = await probe.select(name, { where });
    expect(await probe.tokens(selection), `${name} ${where}`).toMatchObject([{ external }]);
    expect((await probe.scan(selection)).token, `${name} ${where}`).toMatchObject({ external });
  };
  for (const name of [...Object.keys(outside), 'f', 'p', 'u']) await expectExternal(name, true);
  for (const name of [...Object.keys(inside), 't', 'm']) await expectExternal(name, false);
  await expectExternal('t', true, "at > clock_timestamp() - interval '1 day'");
  await expectExternal('t', true, 'at > current_date');
  for (const word of 'current_time current_timestamp localtime localtimestamp current_user current_role current_schema current_catalog'.split(
    ' ',
  )) {
    await expectExternal('t', true, `${word} is not null`);
  }
  await expectExternal('t', true, "at > 'yesterday'");
  await expectExternal('t', true, 'id in (select 1)');
  await expectExternal('t', false, "current_flag and locale = 'en' and table_id = 3 and selected and nowhere");
  await expectExternal('t', false, "id in (1, 2) and (word <> 'draft')");
});

test('a locked, revoked or retyped table fails alone in its batch', async () => {
  const names = ['a', 'locked', 'locked_too', 'revoked', 'retyped', 'z'];
  const { database, probe, begin } = await seeded(names.map((n) => `create table ${n} as select 1 as id;`).join(''));
  const selections = [];
  for (const name of names) selections.push(await probe.select(name));
  await database.exec(`revoke select on revoked from ${database.reader}; alter table retyped alter id type text`);
  await begin('lock locked, locked_too');
  const answers = (await probe.tokens(...selections)).map((answer) => answer.code ?? answer.rows);
  expect(answers).toEqual([1, 'source_busy', 'source_busy', 'not_found', 'source_busy', 1]);
});

test('the source token stands while idle, and moves with a late commit, a grant and a restart', async () => {
  const cluster = await privateCluster(STILL);
  const { database, probe, begin } = await seeded('create table t (id int)', { cluster });
  const idle = await probe.sourceToken();
  await probe.read('t');
  expect(await probe.sourceToken()).toBe(idle);

  const [early, late] = [await begin('insert into t values (1)'), await begin('insert into t values (2)')];
  const tokens = [await probe.sourceToken()];
  const revoke = () => database.exec(`revoke select on t from ${database.reader}`);
  for (const event of [() => late.query('commit'), () => early.query('commit'), revoke, cluster.restart]) {
    await event();
    tokens.push(await probe.sourceToken());
  }
  expect(new Set(tokens).size).toBe(5);
});

test('the source token moves when the server recovers from a crashed backend, which may have lost commits', async () => {
  const cluster = await privateCluster(STILL);
  const { probe, begin } = await seeded('checkpoint', { cluster });
  const before = await probe.sourceToken();
  process.kill((await begin('')).processID, 'SIGKILL');
  await expect.poll(() => probe.sourceToken().catch(() => before)).not.toBe(before);
});

test('two servers that went on from one backup have different source tokens at the same transaction', async () => {
  const primary = await privateCluster(STILL);
  const restored = await privateCluster({ ...STILL, replicaOf: primary });
  await restored.promote();
  const states = [];
  for (const [i, { url }] of [primary, restored].entries()) {
    await query(url, `create table t as select ${i} as id`);
    const [{ snapshot }] = await query(url, 'select pg_current_snapshot() as snapshot');
    states.push({ snapshot, token: await (await probeAt(url)).sourceToken() });
  }
  expect(states[1].snapshot).toBe(states[0].snapshot);
  expect(states[1].token).not.toBe(states[0].token);
});

test('a streaming replica is read, and its source token moves with a late commit', async () => {
  const cluster = await privateCluster(STILL);
  const { database, probe: onPrimary, begin } = await seeded('create table t (id int)', { cluster });
  const replica = await privateCluster({ replicaOf: cluster });
  const probe = await probeAt(Object.assign(new URL(database.readerUrl), { port: new URL(replica.url).port }).href);
  const ids = async () => (await probe.read('t')).ids;

  const early = await begin('insert into t values (1)');
  await database.exec('insert into t values (2)');
  await expect.poll(ids).toEqual(['2']);
  await expect.poll(async () => (await probe.sourceToken()) === (await probe.sourceToken())).toBe(true);
  const before = await probe.sourceToken();
  await early.query('commit');
  await expect.poll(ids).toEqual(['1', '2']);
  expect(await probe.sourceToken()).not.toBe(before);
  expect((await probe.read('t')).token).toEqual((await onPrimary.read('t')).token);
  expect(await probe.source.readChecksumRecipe()).toBe(await onPrimary.source.readChecksumRecipe());
});
