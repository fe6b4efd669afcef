import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { sharedStore } from './support/mirror.js';
import { connect, createDatabase, startCluster } from './support/postgres.js';
import { createProject, outcomes } from './support/project.js';
import { Replica } from './support/replica.js';

// A server of its own: these tests crash it, and need it quiet.
let cluster;
beforeAll(async () => {
  cluster = await startCluster({ settings: { autovacuum: 'off' } });
  return cluster.destroy;
});
const newGraph = sharedStore();

async function mirror(sql, { tokens = 'statistics', followed = undefined, ...config } = {}) {
  const source = await createDatabase({ cluster });
  const flushed = (statements) => source.exec(`${statements}; select pg_stat_force_next_flush()`);
  await flushed(sql);
  const project = await createProject({
    ...newGraph(),
    targets: { main: { adapter: 'postgres', url: source.readerUrl, tokens } },
    ...config,
  });
  const location = await project.open();
  const replica = new Replica();
  async function sync(statements) {
    if (statements) await flushed(statements);
    const report = await location.sync();
    await replica.catchUp(location, { type: followed });
    return outcomes(report);
  }
  await sync();
  return { source, location, replica, sync, ids: (type) => [...replica.rows(type).keys()].sort().join() };
}

test('beside a constant writer, quiet tables are not even opened', async () => {
  const it = await mirror(`create table busy (id serial primary key); create table quiet as select 1 as id;
    create table parted (id int) partition by list (id); create table part partition of parted default;
    create view w as select * from busy`);
  // A read of any tuple would wait for this lock, and the table would be deferred.
  const locker = await connect(it.source.url);
  onTestFinished(() => locker.end());
  await locker.query('begin; lock quiet, parted');
  for (const ids of ['1', '1,2']) {
    await expect
      .poll(() =>
        it.sync(it.ids('busy') === ids ? '' : `insert into busy values (${ids.at(-1)}) on conflict do nothing`),
      )
      .toEqual({
        busy: 'read token_changed',
        w: 'read token_changed',
        quiet: 'skipped token_unchanged',
        parted: 'skipped token_unchanged',
      });
    expect(it.ids('busy')).toBe(ids);
  }
});

test('what moves no counter, or moves it late, still ends with the right rows', async () => {
  const it = await mirror(
    `create table t (id int primary key); insert into t values (1);
     create table p (id int primary key) partition by list (id); create table p1 partition of p default; insert into p values (1);
     create schema spare; create table spare.p2 (id int primary key); insert into spare.p2 values (2)`,
  );
  await it.sync('truncate t; alter table p detach partition p1; alter table p attach partition spare.p2 default');
  expect([it.ids('t'), it.ids('p')]).toEqual(['', '2']);

  // Each of these brings the counters back to what the receipt has.
  await it.source.exec('select pg_stat_reset()');
  await it.sync('insert into t values (2)');
  expect(it.ids('t')).toBe('2');
  await it.source.exec("select pg_stat_reset_single_table_counters('t'::regclass)");
  await it.sync('insert into t values (3)');
  expect(it.ids('t')).toBe('2,3');
  await cluster.crash();
  await cluster.start();
  await it.sync('insert into t values (4)');
  expect(it.ids('t')).toBe('2,3,4');

  // A writer keeps its counts to itself for as long as it sits in its next transaction.
  const writer = await connect(it.source.url);
  onTestFinished(() => writer.end());
  await writer.query('begin; insert into t values (5); commit; begin');
  expect((await it.sync()).t).toBe('skipped token_unchanged');
  await writer.query('select pg_stat_force_next_flush(); rollback');
  await expect.poll(async () => (await it.sync(), it.ids('t'))).toBe('2,3,4,5');
});

test('a delete, a late row under a cursor and a change to a type are all seen', async () => {
  const it = await mirror(
    `create table t (id int primary key, seen date); insert into t values (1, '2020-01-01'), (2, '2024-01-01');
     create type pair as (a int); create type mood as enum ('low');
     create table typed as select 1 as id, row(1)::pair as p, 'low'::mood as m`,
    {
      tables: [
        { table: 't', cursor: 'seen' },
        { table: 'typed', key: 'id' },
      ],
    },
  );
  await it.sync('delete from t where id = 1');
  expect(it.ids('t')).toBe('2');
  await it.sync("insert into t values (3, '2019-01-01')");
  expect(it.ids('t')).toBe('2,3');
  await it.sync('alter type pair rename attribute a to b');
  expect(it.replica.rows('typed').get('1').p).toEqual({ b: 1 });
  await it.sync("alter type mood rename value 'low' to 'calm'");
  expect(it.replica.rows('typed').get('1').m).toBe('calm');
});

test('doctor suggests statistics once hashing unchanged tables is most of a sync', async () => {
  const sql = 'create table busy (id int); create table quiet as select generate_series(1, 51000) as id';
  const it = await mirror(sql, { tokens: 'hash', followed: ['busy'] });
  const suggests = async () =>
    (await it.location.doctor()).checks.some(({ detail }) => detail.includes('tokens: statistics'));
  expect(await suggests()).toBe(false);
  await it.sync('insert into busy values (1)');
  expect(await suggests()).toBe(true);
  await it.source.exec('update quiet set id = 0 where id = 1');
  expect(await suggests()).toBe(false);
});
