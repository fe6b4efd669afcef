import { describe, expect, onTestFinished, test } from 'vitest';
import { openProbe } from '../../e2e/support/adapter-conformance.js';
import { sharedStore } from '../../e2e/support/mirror.js';
import { execBlocking, privateCluster, seeded } from '../../e2e/support/postgres-source.js';
import { createDatabase } from '../../e2e/support/postgres.js';
import { createProject, outcomes } from '../../e2e/support/project.js';
import { Replica } from '../../e2e/support/replica.js';
import adapter from './index.js';
import { settings } from './settings.js';

const signal = new AbortController().signal;
const scanOf = (selection) => ({ ...selection, since: null, keyHashes: false, signal });
const NOWHERE = { path: '/dev/null' };

const newGraph = sharedStore();

/** A project that mirrors a new database. `sync` runs `during` each time that a table is about to be read. */
async function mirror(sql, { cluster, target, ...config } = {}) {
  const { database } = await seeded(sql, { cluster });
  const targets = { main: { adapter: 'postgres', url: database.readerUrl, ...target } };
  const location = await (await createProject({ ...newGraph(), targets, ...config })).open();
  const replica = new Replica();
  return {
    database,
    rows: (type) => [...replica.rows(type).values()],
    async sync(during = () => {}, request = {}) {
      const report = await location.sync(request, { onProgress: ({ table }) => table && during(table) });
      await replica.catchUp(location);
      return report;
    },
  };
}

describe('one moment', () => {
  const ACCOUNTS = ['a', 'b', 'c']
    .map((name) => `create table ${name} (id int primary key, n int); insert into ${name} values (1, 10);`)
    .join('');

  test('the source token, the listing, tokens, counts and rows of a run ignore later commits, until release', async () => {
    const { database, probe } = await seeded(ACCOUNTS);
    const { source } = probe;
    const a = await probe.select('a');
    const look = async () => [
      await source.readSourceToken(),
      (await source.listRelations(() => true)).map(({ name }) => name),
      await source.readRelationTokens([a], signal),
      await source.countRows(a, 9),
      await source.scanBuckets({ ...scanOf(a), bucketCount: 2 }, NOWHERE),
    ];
    const before = await look();
    await database.exec('insert into a values (2, 0); create table d (id int)');
    expect(await look()).toEqual(before);
    await source.release();
    for (const [i, answer] of (await look()).entries()) expect(answer).not.toEqual(before[i]);
  });

  test.for([
    ['side by side', -1, 3],
    ['in turn where no connection is to spare', 1, 1],
  ])('scans that are asked for at once run %s, on the same snapshot and clock', async ([, limit, connections]) => {
    const { database, probe, sessions } = await seeded('create table t (id int, at timestamptz)');
    await database.exec(`alter role ${database.reader} connection limit ${limit}`);
    const selection = await probe.select('t', { cursor: 'at' });
    await database.exec("insert into t values (1, now() + interval '0.3 s')");
    const [{ at }] = await database.query('select at::text from t');
    await probe.source.readRelationTokens([selection], signal);
    await database.exec(`select pg_sleep_until('${at}'); insert into t values (2, now())`);
    const [first, ...others] = await Promise.all([1, 2, 3].map(() => probe.source.scan(scanOf(selection), NOWHERE)));
    expect([first.rows, others]).toEqual([1, [first, first]]);
    expect(await sessions()).toHaveLength(connections);
    await probe.source.release();
    await expect.poll(sessions).toMatchObject([{}]);
  });

  test('amounts that move during a sync add up, also beside a table that its token skips', async () => {
    const it = await mirror(ACCOUNTS);
    const total = () => ['a', 'b', 'c'].reduce((sum, type) => sum + it.rows(type)[0].n, 0);
    const move = () =>
      execBlocking(it.database.url, 'update a set n = n - 2; update b set n = n + 1; update c set n = n + 1');
    await it.sync(move);
    expect(total()).toBe(30);
    await it.sync();
    await it.database.exec('update b set n = n - 5; update c set n = n + 5');
    expect(outcomes(await it.sync(move)).a).toMatch(/^skipped/);
    expect(total()).toBe(30);
  });

  test('a reload during a sync starts it over, and after three attempts only that table waits', async () => {
    const it = await mirror(ACCOUNTS);
    await it.sync();
    let reloads = 0;
    const reloadUpTo = (most) => (table) => {
      if (table !== 'b' || reloads === most) return;
      execBlocking(it.database.url, `truncate b; insert into b values (1, ${++reloads}); update a set n = ${reloads}`);
    };
    await it.sync(reloadUpTo(2), { force: true });
    expect([it.rows('a'), it.rows('b')]).toEqual([[{ id: 1, n: 2 }], [{ id: 1, n: 2 }]]);

    const report = await it.sync(reloadUpTo(99), { force: true });
    expect([reloads, outcomes(report).b, it.rows('b')]).toEqual([5, 'deferred source_busy', [{ id: 1, n: 2 }]]);
    expect(outcomes(report).c).toMatch(/^read/);
    await it.sync(reloadUpTo(6), { force: true });
    expect(it.rows('b')).toEqual([{ id: 1, n: 6 }]);
  });
});

describe('what a snapshot cannot show', () => {
  const RELATIONS = `
    create table t (id int, v int); insert into t values (1, 1); create table spare (like t);
    create view w as table t; create materialized view m as table t; create unique index on m (id);
    create table p (like t) partition by list (id); create table p1 partition of p for values in (1);
    create table p2 partition of p for values in (2) partition by list (v); create table p21 partition of p2 default;
    insert into p values (1, 1), (2, 2); create view pw as table p;
    create table parent (like t); create table heir () inherits (parent); insert into heir values (1, 1);
    create schema stage; create table stage.t (like t); create table gate (id int); insert into gate values (1);`;
  const FILL = 'insert into spare values (1, 1);';

  /** Takes a snapshot, makes the change, and gives what a token and a scan then say. */
  async function readAcross({ database, probe }, name, change, where = null) {
    const selection = await probe.select(name, { where });
    const { source } = probe;
    await source.readSourceToken();
    await database.exec(change);
    const answers = [
      await source.readRelationTokens([selection], signal).then(
        ([token]) => token,
        (error) => error,
      ),
      await source.scan(scanOf(selection), NOWHERE).catch((error) => error),
    ];
    await source.release();
    return answers.map((answer) => answer.code ?? answer.rows);
  }

  test.for([
    ['a truncate', 't', 'truncate t; insert into t values (1, 1)'],
    ['a truncate under a view', 'w', 'truncate t; insert into t values (1, 1)'],
    ['a truncate under a where', 't', 'truncate gate; insert into gate values (1)', 'id in (table gate)'],
    ['a rewrite', 't', 'alter table t add c float8 default random()'],
    ['a new type', 'gate', 'alter table gate alter id type int8'],
    ['a column that is dropped and added', 't', 'alter table t drop v cascade, add v int; update t set v = 1'],
    [
      'a swap of columns',
      't',
      'alter table t rename id to x; alter table t rename v to id; alter table t rename x to v',
    ],
    ['a swap of tables', 't', `${FILL} alter table t rename to old; alter table spare rename to t`],
    [
      'a swap of schemas',
      't',
      'insert into stage.t table t; alter schema public rename to old; alter schema stage rename to public',
    ],
    ['a view that is pointed elsewhere', 'w', `${FILL} create or replace view w as table spare`],
    ['a refresh', 'm', 'refresh materialized view m'],
    [
      'a swap of partitions',
      'p',
      `${FILL} alter table p detach partition p1; alter table p attach partition spare for values in (1)`,
    ],
    ['a partition dropped two levels under a view', 'pw', 'drop table p21'],
    ['a new partition', 'p', 'alter table p attach partition spare default'],
    ['an heir that leaves', 'parent', 'alter table heir no inherit parent'],
    ['a new heir', 'parent', 'alter table t inherit parent'],
  ])('%s starts the run over', async ([, name, change, where]) => {
    expect(await readAcross(await seeded(RELATIONS), name, change, where)).toEqual(['stale_run', 'stale_run']);
  });

  test('changes that leave the old rows readable start nothing over', async () => {
    const world = await seeded(RELATIONS);
    for (const [name, change, rows] of [
      ['w', 'create index on t (v); analyze t; grant select on t to public; alter table t add note text', 1],
      ['m', 'refresh materialized view concurrently m', 1],
      ['pw', 'begin; alter table p detach partition p1; truncate p2; alter table p rename v to x; rollback', 2],
      ['gate', 'create table first_heir () inherits (gate); alter table t inherit gate', 1],
    ]) {
      expect(await readAcross(world, name, change), change).toEqual([rows, rows]);
    }
  });

  test('a swap of partitions is noticed on a replica too', async () => {
    const cluster = await privateCluster();
    const { database } = await seeded(RELATIONS, { cluster });
    const replica = await privateCluster({ replicaOf: cluster });
    const url = Object.assign(new URL(database.readerUrl), { port: new URL(replica.url).port }).href;
    const probe = await openProbe((context) => adapter.open(settings.parse({ url }), context));
    onTestFinished(probe.close);
    const selection = await probe.select('p');
    await probe.source.readSourceToken();
    await database.exec('alter table p detach partition p1');
    const outcome = () => probe.source.scan(scanOf(selection), NOWHERE).catch((error) => error);
    await expect.poll(async () => (await outcome()).rows).not.toBe(2);
    expect(await outcome()).toMatchObject({ code: 'stale_run' });
  });

  test('a sync in which ever more tables are rebuilt stops starting over', async () => {
    const names = [...'abcdef'];
    const { database, probe } = await seeded(names.map((name) => `create table ${name} (id int);`).join(''));
    const selections = [];
    for (const name of names) selections.push(await probe.select(name));
    const codes = [];
    for (const name of names.slice(1)) {
      await probe.source.readSourceToken();
      await database.exec(`truncate ${name}`);
      codes.push(
        await probe.tokens(...selections).then(
          (all) => all.map((each) => each.code ?? each.rows),
          ({ code }) => code,
        ),
      );
    }
    expect(codes).toEqual([...Array(4).fill('stale_run'), [0, 0, 0, 0, 0, 'source_busy']]);
  });
});

describe('locks', () => {
  test('tables whose partitions together would fill the lock table all sync', async () => {
    const small = {
      max_locks_per_transaction: 10,
      max_connections: 10,
      autovacuum_max_workers: 1,
      max_worker_processes: 0,
      max_wal_senders: 0,
    };
    const cluster = await privateCluster({ settings: small });
    const names = [...'abcdefghij'];
    const it = await mirror('select', { cluster });
    for (const name of names) {
      const partitions = Array.from(
        { length: 10 },
        (_, i) => `create table ${name}${i} partition of ${name} for values in (${i});`,
      );
      const indexes = `create index on ${name} (id);`.repeat(12);
      await it.database.exec(
        `create table ${name} (id int) partition by list (id); ${partitions.join('')} ${indexes} insert into ${name} values (1)`,
      );
    }
    const together = `begin; ${names.map((name) => `table ${name};`).join('')}`;
    await expect(it.database.exec(together)).rejects.toThrow('out of shared memory');
    for (const count of [1, 2]) {
      expect((await it.sync()).ok).toBe(true);
      expect(names.map((name) => it.rows(name).length)).toEqual(names.map(() => count));
      for (const name of names) await it.database.exec(`insert into ${name} values (2)`);
    }
  });

  async function impatient(sql) {
    const database = await createDatabase();
    onTestFinished(database.drop);
    await database.exec(sql);
    const probe = await openProbe((context) =>
      adapter.open(settings.parse({ url: database.readerUrl }), context, 1000),
    );
    onTestFinished(probe.close);
    const alter = () =>
      execBlocking(database.url, "set lock_timeout = '50s'; alter table t set (fillfactor = 90); lock t");
    return { database, probe, alter, selection: await probe.select('t') };
  }

  test('a run that is busy elsewhere holds no lock and keeps its snapshot', async () => {
    const { database, probe, selection } = await impatient('create table t as select 1 as id');
    await probe.source.scan(scanOf(selection), NOWHERE);
    await database.exec('begin; lock t nowait; delete from t; commit; select pg_sleep(1.3)');
    expect((await probe.scan(selection)).rows).toBe(1);
  });

  test('a process that is paused between the statements of a read loses its lock, and starts over', async () => {
    const { probe, selection, alter } = await impatient('create table t as select 1 as id');
    const choose = () => (alter(), null);
    const paused = await probe.scan(selection, { bucketCount: 2, choose }).catch((error) => error);
    expect(paused.code).toBe('stale_run');
    expect((await probe.scan(selection)).rows).toBe(1);
  });

  test('a process that is paused while rows stream to it loses its lock, and starts over', async () => {
    const { probe, selection, alter } = await impatient(
      "create table t as select g as id, repeat('x', 100000) as v from generate_series(1, 400) g",
    );
    const choose = () => (setImmediate(alter), null);
    await expect(probe.scan(selection, { bucketCount: 2, choose })).rejects.toMatchObject({ code: 'stale_run' });
    expect(await probe.source.countRows(selection, 999)).toBe(400);
  });
});

test('a table whose read stalls or ends the connection fails alone, and is tried once in each sync', async () => {
  const it = await mirror(
    `create view a_stalls as select 1 as id from pg_sleep(600);
     create view b_ends as select pg_terminate_backend(pg_backend_pid())::int as id from generate_series(1, 9);
     create table c as select 1 as id`,
    { target: { stall_timeout_seconds: 1 }, tables: ['a_stalls', 'b_ends', 'c'] },
  );
  expect((await it.sync()).tables).toMatchObject([
    { outcome: 'failed', error: expect.stringMatching(/sent nothing for 1 s.*stall_timeout_seconds/) },
    { outcome: 'failed', error: expect.stringMatching(/terminating/) },
    { inserted: 1 },
  ]);
  await expect
    .poll(() =>
      it.database.query("select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"),
    )
    .toEqual([]);
  await it.database.exec(
    'create or replace view a_stalls as select 1 as id; create or replace view b_ends as select 1 as id',
  );
  expect((await it.sync(undefined, { force: true })).ok).toBe(true);
});
