import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../src/client/index.js';
import { SqlStore } from '../src/store/sql/sql-store.js';
import { sharedStore } from './support/mirror.js';
import { privateCluster } from './support/postgres-source.js';
import { connect, createDatabase, query } from './support/postgres.js';
import { createProject } from './support/project.js';
import { Replica, brief } from './support/replica.js';
import { runCommand } from './support/resident.js';
import { serveHere } from './support/server.js';
import { quickOrSoak, soakTest } from './support/soak.js';

const BY_CURSOR = { tables: [{ table: 't', key: 'id', cursor: 'seen' }] };
const newGraph = sharedStore();

async function database(cluster = null) {
  const made = await createDatabase({ cluster });
  if (!cluster) onTestFinished(made.drop);
  return made;
}

/** A source that is read by a role that can only SELECT, mirrored into a Postgres store and followed through its feed. */
async function mirror(sql, config = {}, cluster = null) {
  const [source, graph] = [await database(cluster), newGraph()];
  const store = { url: graph.store, query: (text) => query(graph.store, text) };
  await source.exec(sql);
  const targets = { main: { adapter: 'postgres', url: source.readerUrl } };
  const project = await createProject({ targets, ...graph, ...config });
  const location = await project.open();
  const replica = new Replica();
  const it = {
    source,
    store,
    project,
    location,
    replica,
    report: undefined,
    rows: (type = 't') => Object.fromEntries(replica.rows(type)),
    /** Runs `statements`, then a sync. Gives the changes that reached the feed, sorted. */
    async sync(statements = '', request = {}) {
      if (statements) await source.exec(statements);
      it.report = await location.sync(request);
      return (await replica.catchUp(location, { limit: 8192 })).map(brief).sort();
    },
    reconcile: (statements) => it.sync(statements, { reconcile: true }),
    reread: () => it.sync('', { force: true }),
    /** Runs `statements` in a transaction that stays open. */
    async begin(statements, { url } = source) {
      const session = await connect(url);
      onTestFinished(() => session.end());
      await session.query(`begin; ${statements}`);
      return session;
    },
    sessions: (condition, where = source) =>
      where.query(`select pid from pg_stat_activity where datname = current_database() and ${condition}`),
  };
  return it;
}

describe('cursors', () => {
  test('rows that tie with the watermark arrive once', async () => {
    const it = await mirror(
      `create table t(id int, tag text, seen date); insert into t values (10, 'old', '2023-11-30')`,
      { ...BY_CURSOR, sync: { overlap: '0s' } },
    );
    await it.sync();
    const changes = await it.sync(`update t set tag = 'new'; insert into t values (11, 'tie', '2023-11-30')`);
    expect(changes).toEqual(['insert t 11', 'update t 10']);
    expect(it.report.tables[0].scan).toBe('incremental');
    const { cursor } = it.replica;
    expect(await it.sync()).toEqual([]);
    expect(it.replica.cursor).toBe(cursor);
  });

  test('a late commit arrives at once, within the overlap and beyond it', async () => {
    const it = await mirror('create table t(id int, seen timestamp)', BY_CURSOR);
    const late = await it.begin(`insert into t values (1, '2023-02-01 11:57'), (2, '2023-02-01 03:00')`);
    expect(await it.sync(`insert into t values (3, '2023-02-01 12:00')`)).toEqual(['insert t 3']);
    await late.query('commit');
    expect(await it.sync()).toEqual(['insert t 1', 'insert t 2']);
    expect(it.report.tables[0].scan).toBe('reconciling');
  });

  test('a NULL cursor hides no row and never becomes the watermark', async () => {
    const it = await mirror(
      `create table t(id int, seen timestamp); insert into t values (1, null), (2, '2022-06-01'), (3, '2021-01-01')`,
      BY_CURSOR,
    );
    expect(await it.sync()).toHaveLength(3);
    const changes = await it.sync('update t set seen = null where id = 2; insert into t values (4, null)');
    expect(changes).toEqual(['insert t 4', 'update t 2']);
    expect(await it.sync(`insert into t values (5, '2022-06-02')`)).toEqual(['insert t 5']);
    expect(it.report.tables[0].scan).toBe('incremental');
    expect(await it.reconcile()).toEqual([]);
  });

  test('a cursor in the future does not blind later scans', async () => {
    const it = await mirror(
      `create table t(id int, seen timestamptz); insert into t values (1, 'infinity'), (2, '3100-07-07'), (3, now())`,
      BY_CURSOR,
    );
    expect(await it.sync()).toHaveLength(3);
    expect(await it.sync('insert into t values (4, now())')).toEqual(['insert t 4']);
    expect(it.report.tables[0].scan).toBe('incremental');
    expect(it.rows()[1].seen).toBe('infinity');
  });
});

describe('values', () => {
  test('do not depend on the zone or formats of the process or the session', async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    vi.stubEnv('TZ', 'Europe/Berlin');
    const it = await mirror(`create table t(id int primary key, d date, wall timestamp, z timestamptz, f float8);
      insert into t values (1, '2023-03-26', '2023-03-26 02:15:00.000001', '2023-03-26 02:15+05:30', 0.1::float8 + 0.2)`);
    await it.sync();
    expect(it.rows()[1]).toEqual({
      id: 1,
      d: '2023-03-26',
      wall: '2023-03-26T02:15:00.000001',
      z: '2023-03-25T20:45:00Z',
      f: 0.1 + 0.2,
    });
    vi.stubEnv('TZ', 'Pacific/Chatham');
    for (const setting of [`timezone = 'America/St_Johns'`, `datestyle = 'German, DMY'`, 'extra_float_digits = -3'])
      await it.source.exec(`alter role ${it.source.reader} set ${setting}`);
    const anew = await it.project.open();
    expect(await anew.sync({ force: true })).toMatchObject({ commit: null, tables: [{ rows_read: 1 }] });
  });

  test('big integers and decimals keep every digit', async () => {
    const it = await mirror(`create table t(id bigint primary key, n numeric(36, 12), a numeric[]); insert into t values
      (9223372036854775806, 1e-12, null), (9223372036854775807, 987654321098765432109876.5, '{0.10000000000000000001}')`);
    await it.sync();
    expect(await it.reconcile('update t set n = n + 1e-12 where n > 1')).toEqual(['update t 9223372036854775807']);
    expect(Object.values(it.rows())).toEqual(
      expect.arrayContaining([
        { id: '9223372036854775806', n: '0.000000000001', a: null },
        { id: '9223372036854775807', n: '987654321098765432109876.500000000001', a: ['0.10000000000000000001'] },
      ]),
    );
  });

  test('NaN, the infinities and NULL stay apart', async () => {
    const it = await mirror(`create table t(id int primary key, f real);
      insert into t values (1, null), (2, '-inf'), (3, 'inf'), (4, 'nan')`);
    await it.sync();
    expect(Object.values(it.rows()).map(({ f }) => f)).toEqual([null, '-Infinity', 'Infinity', 'NaN']);
    expect(await it.reread()).toEqual([]);
    expect(await it.reconcile('update t set f = null where id = 4')).toEqual(['update t 4']);
  });

  test('arrays keep their shape and inner NULLs, and the rules hold at every depth', async () => {
    const it = await mirror(`create type reading as (n bigint, f float8[]);
      create table t(id int primary key, a text[], r reading[]); insert into t values
      (1, '{{a,NULL},{"NULL",""}}', array[row(9007199254740995, '{nan,NULL}')::reading]), (2, '{}', null)`);
    await it.sync();
    expect(it.rows()).toEqual({
      1: {
        id: 1,
        a: [
          ['a', null],
          ['NULL', ''],
        ],
        r: [{ n: '9007199254740995', f: ['NaN', null] }],
      },
      2: { id: 2, a: [], r: null },
    });
    expect(await it.reconcile(`update t set a = '{a,NULL,"NULL",""}' where id = 1`)).toEqual(['update t 1']);
  });

  test('JSON keeps its digits, and its null is not NULL', async () => {
    const it = await mirror(`create table t(id int primary key, j json, b jsonb); insert into t values
      (1, '[1e999, "\\u0000"]', '[18014398509481984]'), (2, 'null', null), (3, null, 'null')`);
    await it.sync();
    expect(await it.reconcile(`update t set b = '[18014398509481985]' where id = 1`)).toEqual(['update t 1']);
    expect(Object.values(it.rows()).map(({ j, b }) => [j, b])).toEqual([
      ['[1e999, "\\u0000"]', '[18014398509481985]'],
      ['null', null],
      [null, 'null'],
    ]);
  });

  test('text that looks like NULL or an escape stays text, in ids too', async () => {
    const texts = ['NULL', 'null', '', '\\N', '\\.', 'a\tb\r\n"', '\x01', '\uFEFFk', 'k', '\u2028🙂', '\\u0000'];
    const it = await mirror('create table t(id text primary key, v text, n numeric(6, 1))');
    await it.source.query('insert into t select x, nullif(x, $2) from unnest($1::text[]) x', [texts, 'k']);
    await it.sync();
    expect(it.rows()).toEqual(Object.fromEntries(texts.map((id) => [id, { id, v: id === 'k' ? null : id, n: null }])));
    expect(await it.reread()).toEqual([]);
  });
});

describe('names and keys', () => {
  test('dotted, quoted and reserved names are exact, in the config and in a URL', async () => {
    const it = await mirror(
      `create schema "a.b"; create schema a; create table "a.b".c(id int primary key, "select" int, "A ""b"" c" text);
       create table a."b.c"(id int primary key); insert into "a.b".c values (1, 2, 'x'); insert into a."b.c" values (1)`,
      { tables: ['"a.b".c', 'a."b.c"'], sync: { every: 'off' } },
    );
    expect(await it.sync()).toEqual(['insert "a.b".c 1', 'insert a."b.c" 1']);
    const { url } = await serveHere(it.project, { role: 'feed' });
    const copy = new Replica();
    await copy.catchUp(new Client({ url }), { type: ['"a.b".c'] });
    expect(copy.toJSON()).toEqual({ '"a.b".c': { 1: { id: 1, select: 2, 'A "b" c': 'x' } } });
  });

  test("columns may be named after an object's members", async () => {
    const it = await mirror(`create table t(id int primary key, "__proto__" int, "constructor" int, "valueOf" int);
      insert into t values (1, 2, 3, 4)`);
    await it.sync();
    expect(await it.reconcile('update t set "__proto__" = 9')).toEqual(['update t 1']);
    expect(JSON.stringify(it.rows()[1])).toBe('{"id":1,"__proto__":9,"constructor":3,"valueOf":4}');
  });

  test('a NULL in a key fails the table by name, and the same rows pass with no key', async () => {
    const it = await mirror(
      `create table t(shelf text, bin int); insert into t values ('', 1), ('null', 1), (null, 1), ('a', null);
       create table loose as table t`,
      { tables: ['loose', { table: 't', key: ['shelf', 'bin'] }] },
    );
    await it.sync();
    expect(it.report.tables.find(({ type }) => type === 't')).toMatchObject({
      outcome: 'failed',
      error: expect.stringMatching(/shelf, bin/),
    });
    expect([it.replica.rows('t').size, it.replica.rows('loose').size]).toEqual([0, 4]);
    expect(await it.reread()).toEqual([]);
  });

  test('a repeated key fails the table and keeps its last good state', async () => {
    const it = await mirror(`create table t(sku text, v int); insert into t values ('p', 1), ('q', 2)`, {
      tables: [{ table: 't', key: 'sku' }],
    });
    await it.sync();
    for (const statements of [`insert into t values ('q', 3); delete from t where sku = 'p'`, '']) {
      expect(await it.reconcile(statements)).toEqual([]);
      expect(it.report).toMatchObject({ ok: false, tables: [{ type: 't', error: expect.stringContaining('sku') }] });
    }
    expect(await it.reconcile('delete from t where v = 2')).toEqual(['delete t p', 'update t q']);
  });

  test('a keyless table keeps its repeated rows', async () => {
    const it = await mirror(`create table t(v text); insert into t values ('x'), ('x'), ('x'), ('x'), (''), (null)`);
    expect(await it.sync()).toHaveLength(6);
    const changes = await it.sync(`delete from t where v = 'x'; insert into t values ('x'), ('x'), ('x')`);
    expect(changes).toEqual([expect.stringMatching(/^delete/)]);
  });

  test('declared foreign keys become edges that follow their rows', async () => {
    const it = await mirror(`create table bins(aisle text, n int, primary key (aisle, n));
      create table owners(id bigint primary key);
      create table items(id int primary key, owner bigint references owners, aisle text, n int, foreign key (aisle, n) references bins);
      insert into bins values ('a"\\', 1); insert into owners values (7), (8);
      insert into items values (1, 7, 'a"\\', 1), (2, null, 'a"\\', null)`);
    await it.sync();
    expect(it.rows('items_owner')).toEqual({ 1: { from: '1', to: '7' } });
    expect(it.rows('items_aisle_n')).toEqual({ 1: { from: '1', to: Object.keys(it.rows('bins'))[0] } });
    await it.sync('update items set owner = 8; update items set n = null where id = 1');
    expect(it.rows('items_owner')).toEqual({ 1: { from: '1', to: '8' }, 2: { from: '2', to: '8' } });
    expect(it.rows('items_aisle_n')).toEqual({});
    expect(await it.sync('delete from items where id = 2')).toEqual(['delete items 2', 'delete items_owner 2']);
  });
});

describe('changes that are easy to miss or to invent', () => {
  test('a new shape reads old rows again, and a lost cursor fails the table', async () => {
    const it = await mirror(
      `create table t(id int, v int, seen date); insert into t values (1, 3, '2020-01-01'), (2, 4, '2023-01-01')`,
      BY_CURSOR,
    );
    await it.sync();
    expect(await it.sync('alter table t add extra boolean default true')).toEqual(['update t 1', 'update t 2']);
    expect(await it.sync('alter table t alter v type bigint')).toEqual(['update t 1', 'update t 2']);
    expect(it.rows()[1]).toEqual({ id: 1, v: '3', seen: '2020-01-01', extra: true });
    expect(await it.sync('alter table t drop seen')).toEqual([]);
    expect(it.report.tables).toMatchObject([{ outcome: 'failed', error: expect.stringContaining('seen') }]);
  });

  test('a truncate deletes, while a reload in one transaction and a stopped server delete nothing', async () => {
    const cluster = await privateCluster();
    const fill = 'insert into t select generate_series(1, 60)';
    const it = await mirror(`create table t(id int primary key); ${fill}`, {}, cluster);
    await it.sync();
    expect(await it.sync('truncate t')).toEqual(Array(60).fill(expect.stringMatching(/^delete/)));
    expect(await it.sync(fill)).toEqual(Array(60).fill(expect.stringMatching(/^insert/)));

    const reload = await it.begin(`truncate t; ${fill}`);
    const during = it.reread();
    await expect.poll(() => it.sessions(`wait_event_type = 'Lock'`)).not.toHaveLength(0);
    await reload.query('commit');
    expect(await during).toEqual([]);

    await cluster.stop();
    await expect(it.reread()).rejects.toThrow(/connect/i);
    expect(await it.replica.catchUp(it.location)).toEqual([]);
  });

  test('a lost grant and row security are errors of that table alone', async () => {
    const it = await mirror(
      'create table t(id int primary key); insert into t values (1), (2); create table other(id int primary key)',
      { tables: ['t', 'other'] },
    );
    await it.sync();
    const { reader } = it.source;
    expect(await it.sync(`revoke all on t from ${reader}; insert into other values (1)`)).toEqual(['insert other 1']);
    expect(it.report.ok).toBe(false);
    expect(it.report.tables.find(({ type }) => type === 't')).toMatchObject({
      outcome: 'missing',
      error: expect.stringMatching(/Give the role .*SELECT/),
    });
    const hide = `grant select on t to ${reader}; alter table t enable row level security`;
    expect(await it.sync(`${hide}; insert into other values (2)`)).toEqual(['insert other 2']);
    expect(it.report.tables.find(({ type }) => type === 't')).toMatchObject({
      outcome: 'failed',
      error: expect.stringMatching(/row-level security/i),
    });
  });

  test('an update and a truncate of a partition are seen in its table and in a view', async () => {
    const it = await mirror(
      `create table t(id int, v int) partition by hash (id); create table part partition of t for values with (modulus 1, remainder 0);
       create view w as table t; insert into t values (1, 1)`,
      { tables: [{ table: '*', key: 'id' }] },
    );
    expect(await it.sync()).toEqual(['insert t 1', 'insert w 1']);
    expect(await it.sync('update part set v = 5')).toEqual(['update t 1', 'update w 1']);
    expect(await it.sync('truncate part')).toEqual(['delete t 1', 'delete w 1']);
  });
});

describe('runs', () => {
  test('a connection lost in mid-scan deletes nothing, and the next sync has each row once', async () => {
    const it = await mirror(
      `create table base as select g as id, 0 as v from generate_series(1, 4500) g;
       create function gate(id int) returns int language plpgsql as $$ begin
         if id = 4000 and current_query() ilike '%to stdout%' then
           perform set_config('lock_timeout', '0', true), pg_advisory_xact_lock_shared(7);
         end if;
         return id; end $$;
       create view t as select gate(id) as id, v from base`,
      { tables: [{ table: 't', key: 'id' }] },
    );
    await it.sync();
    await it.source.exec('update base set v = 1 where id in (1, 4500)');
    const gate = await it.begin('select pg_advisory_xact_lock(7)');
    const cut = it.reread();
    const stuck = () => it.sessions(`wait_event = 'advisory'`);
    await expect.poll(stuck).toHaveLength(1);
    await it.source.query('select pg_terminate_backend($1)', [(await stuck())[0].pid]);
    await gate.query('commit');
    expect(await cut).toEqual([]);
    expect(it.report.tables[0].outcome).toBe('failed');
    expect(await it.sync()).toEqual(['update t 1', 'update t 4500']);
    expect(it.replica.rows('t').size).toBe(4500);
  });

  test('a run that was overtaken after its read cannot bring its old rows back', async () => {
    const it = await mirror('create table t(id int primary key, v int); insert into t values (1, 1)');
    await it.sync();
    await it.source.exec('update t set v = 2');
    const { publish } = SqlStore.prototype;
    vi.spyOn(SqlStore.prototype, 'publish').mockImplementationOnce(async function (...given) {
      // As if this run had stood still until its lease ran out.
      await it.store.query('delete from tiptoe.leases');
      await it.source.exec('update t set v = 3');
      await (await it.project.open()).sync();
      return publish.apply(this, given);
    });
    await it.location.sync();
    const changes = await it.replica.catchUp(it.location);
    expect(changes.map(({ after }) => after.properties.v)).toEqual([3]);
  });

  test('nothing appears behind a cursor when a slow publish and a quick one cross', async () => {
    const it = await mirror('create table big(id int primary key); create table small(id int primary key)');
    await it.sync();
    await it.source.exec('insert into big select generate_series(1, 5000); insert into small values (1)');
    const rival = await it.project.open();
    const blocker = await it.begin('lock tiptoe.commits in share mode', it.store);
    const waiting = () => it.sessions(`wait_event_type = 'Lock'`, it.store);
    const slow = it.location.sync({ tables: ['big'] });
    await expect.poll(waiting).toHaveLength(1);
    // As if the lease had run out: it only saves work, and must not be what keeps the order.
    await it.store.query('delete from tiptoe.leases');
    const quick = rival.sync({ tables: ['small'] });
    await expect.poll(waiting).toHaveLength(2);
    expect(await it.replica.catchUp(rival)).toEqual([]);

    await blocker.query('commit');
    await Promise.race([slow, quick]);
    await it.replica.catchUp(rival);
    await Promise.all([slow, quick]);
    await it.replica.catchUp(rival);
    expect([it.replica.rows('big').size, it.replica.rows('small').size]).toEqual([5000, 1]);
  });

  soakTest("a table larger than the daemon's heap is mirrored while the daemon answers", async () => {
    const rows = quickOrSoak(25_000, 100_000);
    const it = await mirror(
      `create view t as select g as id, repeat(md5(g::text), 128) as v from generate_series(1, ${rows}) g`,
      { tables: [{ table: 't', key: 'id' }], sync: { every: 'off' } },
    );
    const env = { NODE_OPTIONS: '--max-old-space-size=96', TMPDIR: it.project.dir };
    const client = new Client(await it.project.serve([], { env }));
    const syncing = client.sync();
    await expect.poll(() => it.sessions(`application_name = 'tiptoe'`)).not.toHaveLength(0);
    expect(await client.poll()).toMatchObject({ caught_up: true });
    expect((await syncing).tables).toMatchObject([{ inserted: rows }]);
    for (let again = quickOrSoak(0, 1); again > 0; again--)
      expect(await client.sync({ force: true })).toMatchObject({ commit: null, tables: [{ rows_read: rows }] });
  });

  test('an idle sync on a quiet server sends a handful of statements, and none names the table', async () => {
    const cluster = await privateCluster({ settings: { autovacuum: 'off' } });
    const it = await mirror('create table ledger_lines as select generate_series(1, 500) as id', {}, cluster);
    await it.source.exec(`alter role ${it.source.reader} set log_statement = 'all'`);
    const log = async () => (await it.source.query(`select pg_read_file('server.log') as text`))[0].text;
    await it.sync();
    const before = await log();
    expect(before).toContain('ledger_lines');
    expect(await it.sync()).toEqual([]);
    expect(it.report.tables).toMatchObject([{ outcome: 'skipped', rows_read: 0 }]);
    const sent = (await log()).slice(before.length);
    expect(sent.match(/LOG: +(statement|execute)/g).length).toBeLessThanOrEqual(3);
    expect(sent).not.toContain('ledger_lines');
  });
});

describe('commands', () => {
  test('init writes no password, and its config syncs', async () => {
    const source = await database();
    await source.exec('create table t(id int primary key); insert into t values (1)');
    const project = await createProject();
    const { code, stdout, stderr } = await project.run('init', source.readerUrl, '--project', 'fresh');
    const config = await readFile(join(project.dir, 'fresh', 'tiptoe.yaml'), 'utf8');
    expect([code, stdout]).toEqual([0, expect.stringContaining('Found 1 table')]);
    expect(config + stdout + stderr).not.toContain(new URL(source.readerUrl).password);
    const env = { DATABASE_URL: source.readerUrl };
    const synced = await runCommand(['sync', '--json', '--project', 'fresh'], { cwd: project.dir, env });
    expect(JSON.parse(synced.stdout).tables).toMatchObject([{ type: 't', inserted: 1 }]);
  });

  test('an export has the types and values of its source', async () => {
    // A Postgres type, a value of it, and that type and value in DuckDB, where the value is not written alike.
    const columns = [
      ['smallint', `'-32768'`, 'SMALLINT'],
      ['bigint', `'-9223372036854775808'`, 'BIGINT'],
      ['numeric(38, 9)', `'12345678901234567890123456789.000000001'`, 'DECIMAL(38,9)'],
      ['real', `'0.1'`, 'FLOAT'],
      ['float8', `'-Infinity'`, 'DOUBLE'],
      ['boolean', `'true'`, 'BOOLEAN'],
      ['text', `'tab\t"quote" \\ 🙂\n'`, 'VARCHAR'],
      ['bytea', `'\\x00ff'`, 'BLOB', `'\\x00\\xFF'`],
      ['date', `'0044-03-15 BC'`, 'DATE', `'0044-03-15 (BC)'`],
      ['time', `'23:59:59.999999'`, 'TIME'],
      ['timestamp', `'2023-03-26 02:15:00.000001'`, 'TIMESTAMP'],
      ['timestamptz', `'2023-03-26 02:15:00+05:30'`, 'TIMESTAMP WITH TIME ZONE'],
      ['uuid', `'0f8fad5b-d9cb-469f-a165-70867728950e'`, 'UUID'],
      ['json', `'{"n": 1e400}'`, 'JSON'],
      ['int[]', `'{1,NULL,3}'`, 'INTEGER[]', '[1, NULL, 3]'],
      ['pair', `'(9007199254740993,x)'`, 'STRUCT(n BIGINT, s VARCHAR)', `{n: 9007199254740993, s: 'x'}`],
      ['mood', `'calm'`, 'VARCHAR'],
      ['inet', `'10.0.0.0/8'`, 'VARCHAR'],
    ];
    const it = await mirror(`create type pair as (n bigint, s text); create type mood as enum ('calm');
      create table t(id int primary key, ${columns.map(([type], i) => `c${i} ${type}`)});
      insert into t values (1, ${columns.map(([, value]) => value)}); insert into t values (2)`);
    await it.sync();
    expect(await it.project.json('export', '--out', 'copy.duckdb')).toMatchObject({ warnings: [] });
    const ask = (select, id) => it.project.sql(`select ${select} from t where id = ${id}`, 'copy.duckdb');
    const all = (sql) => columns.map(([, source, type, value = source], i) => sql(`c${i}`, type, value));
    expect(
      await ask(
        all((name) => `typeof(${name})`),
        1,
      ),
    ).toEqual([all((_, type) => type)]);
    expect(
      await ask(
        all((name, type, value) => `${name} = ${value}::${type}`),
        1,
      ),
    ).toEqual([all(() => true)]);
    expect(
      await ask(
        all((name) => name),
        2,
      ),
    ).toEqual([all(() => null)]);
  });
});
