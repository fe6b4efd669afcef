import { cp, rm } from 'node:fs/promises';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../support/postgres.js';
import { EMBEDDED, FILE_TARGET, openApp, sharedDatabase, table } from './support.js';

const database = sharedDatabase();

const PEOPLE = { id: 'INTEGER', name: 'VARCHAR', ssn: 'VARCHAR' };
const people = (more) =>
  table(
    PEOPLE,
    [
      [1, 'ann', 'SECRET-1'],
      [2, 'bob', 'SECRET-2'],
    ],
    more,
  );
const orders = (rows = [[7, 1]]) => table({ id: 'INTEGER', person: 'INTEGER' }, rows, { links: { person: 'people' } });
const shop = () => ({ people: people(), orders: orders() });
const indexesOf = async (app, name) =>
  (
    await app.sql(
      `select indexdef from pg_indexes where schemaname = '${app.schema}' and tablename = '${name}' order by 1`,
    )
  ).map(([definition]) => definition.replace(/_[0-9a-f]{12} | ON .* USING btree|ON .* USING btree/g, ''));

async function session(sql) {
  const client = await connect(database.url);
  onTestFinished(() => client.end());
  await client.query(sql);
  return client;
}

test('makes keys, indexes for edges and a position, and writes nothing when it is up to date', async () => {
  const app = await openApp(database);
  await app.publish({ ...shop(), log: table({ line: 'VARCHAR' }, [['a'], ['a']], { key: [] }) });
  expect(await app.tables()).toEqual(['_tiptoe', 'log', 'orders', 'people']);
  expect(await app.columns('log')).toEqual({ _tiptoe_id: 'text', line: 'text' });
  expect(await indexesOf(app, 'orders')).toEqual([
    'CREATE INDEX _tiptoe_edge (person)',
    'CREATE UNIQUE INDEX _tiptoe_key (id)',
  ]);
  const { head_commit_id } = await app.graph().snapshot();
  expect(await app.sql("select commit_id, now() - committed_at < '1 minute' from _tiptoe")).toEqual([
    [head_commit_id, true],
  ]);

  const url = `${database.url}?options=-c default_transaction_read_only=on`;
  const writer = await session(`begin; lock ${app.schema}._tiptoe, ${app.schema}.orders in exclusive mode`);
  expect((await app.deliver({ url })).outcome).toBe('up_to_date');
  await writer.query('commit');
  await expect(app.check({ url })).rejects.toThrow('read-only');
  await expect(app.check({ url: database.readerUrl })).rejects.toThrow(`GRANT USAGE, CREATE ON SCHEMA ${app.schema}`);
  expect(await app.check()).toMatchObject([{ result: 'ok' }]);

  // A database that is restored from a backup has its old position too, and catches up from there.
  await app.sql('create temp table old_rows as table orders; create temp table old_position as table _tiptoe');
  await app.publish({ ...shop(), orders: orders([[9, 1]]) });
  await app.sql('truncate orders, _tiptoe; insert into orders table old_rows; insert into _tiptoe table old_position');
  await app.deliver();
  expect(await app.rows('orders')).toEqual([[9, 1]]);
  await app.publish(shop());

  // Only the rows that changed are written, and an edge that is gone takes its index along.
  const [[version]] = await app.sql('select xmin from orders');
  await app.publish({
    people: people(),
    orders: {
      ...orders([
        [7, 1],
        [8, 2],
      ]),
      links: {},
    },
  });
  expect(await app.sql('select xmin from orders where id = 7')).toEqual([[version]]);
  expect(await indexesOf(app, 'orders')).toHaveLength(1);
});

test('gives odd names distinct ones that stay, and follows a change of `names`', async () => {
  const app = await openApp(database);
  const long = 'é'.repeat(40);
  const odd = table(
    {
      id: 'INTEGER',
      xmin: 'INTEGER',
      Aa: 'INTEGER',
      'Say "hi"': 'INTEGER',
      [`${long}1`]: 'INTEGER',
      [`${long}2`]: 'INTEGER',
    },
    [[1, 2, 3, 4, 5, 6]],
  );
  const { warnings } = await app.publish({ Odd: odd, _tiptoe: people(), 'a.b': people() });
  expect(warnings.map((warning) => warning.replace(/_[0-9a-f]{8},.*/, '').replace(/é+/g, 'é')).sort()).toEqual([
    'Odd.xmin is the column xmin',
    'Odd.é1 is the column é',
    'Odd.é2 is the column é',
    '_tiptoe is the table _tiptoe',
  ]);
  const grown = { columns: { aa: 'INTEGER', ...odd.columns }, rows: [{ ...odd.rows[0], aa: 0 }] };
  await app.publish({ Odd: grown, odd: people(), _tiptoe: people(), 'a.b': people() });
  expect(await app.sql('select aa, "say ""hi""" from odd, "a.b" limit 1')).toEqual([[3, 4]]);
  await app.sql('create view mine as select aa from odd');
  await app.deliver({ names: 'exact', tables: ['Odd'] });
  expect(await app.sql('select "Aa", mine.aa from "Odd", mine')).toEqual([[3, 3]]);
});

test("a user's index, grant, policy, view, trigger and column survive schema changes and a reset", async () => {
  const app = await openApp(database);
  const columns = { ...PEOPLE, age: 'VARCHAR', old: 'INTEGER' };
  await app.publish({
    people: table(columns, [
      [1, 'ann', 's', 'ten', 0],
      [2, 'bob', 't', '20', 0],
      [3, 'cy', 'v', '30', 0],
    ]),
  });
  await app.sql(`create unique index by_name on people (name); create index by_age on people (age);
    grant update on people to ${database.reader}; alter table people enable row level security;
    create policy anns on people using (name = 'ann'); create view names as select id, name from people;
    create table audit (op text); create function note() returns trigger language plpgsql as
      $$ begin insert into ${app.schema}.audit values (tg_op); return null; end $$;
    create trigger noting after insert or truncate on people execute function note();
    create constraint trigger later after delete on people initially deferred for each row execute function note();
    alter table people enable always trigger noting, alter age set not null`);
  const belongings = () =>
    app.sql(`select 'people'::regclass::oid, 'by_name'::regclass::text, 'by_age'::regclass::text, relacl, relrowsecurity,
      (select polname from pg_policy where polrelid = c.oid), (select min(id) from names),
      array(select tgenabled::text from pg_trigger where tgrelid = c.oid order by tgname),
      (select attnotnull from pg_attribute where attrelid = c.oid and attname = 'age') from pg_class c where oid = 'people'::regclass`);
  const before = await belongings();

  // The names trade places, which a unique index refuses in an update.
  const next = { ...PEOPLE, age: 'BIGINT', born: 'DATE' };
  const rows = [
    [1, 'bob', 's', '10', '2014-01-01'],
    [2, 'ann', 't', '20', null],
  ];
  const reader = await session('begin isolation level repeatable read; select 1');
  await app.publish({ people: table(next, rows, { key: ['ssn'] }) });
  // The retype rewrote the table, which an older snapshot must not find empty. The triggers heard only of the merge.
  expect((await reader.query(`select name from ${app.schema}.people order by id`)).rows).toEqual([
    { name: 'bob' },
    { name: 'ann' },
  ]);
  await reader.query('commit');
  expect(await app.rows('audit')).toEqual([['DELETE'], ['DELETE'], ['DELETE'], ['INSERT']]);
  expect(await app.columns('people')).toEqual({
    id: 'integer',
    name: 'text',
    ssn: 'text',
    age: 'bigint',
    born: 'date',
  });
  expect(await indexesOf(app, 'people')).toContain('CREATE UNIQUE INDEX _tiptoe_key (ssn)');
  await app.sql("alter table people add note text default 'mine'; update people set age = 0");
  await app.sql("create table heir () inherits (people); insert into heir (id, ssn, age) values (3, 'u', 0)");
  await app.deliver({ reset: true });
  expect(await app.sql('select id from heir')).toEqual([[3]]);
  await app.sql('drop table heir');
  expect(await app.sql('select id, name, age, note from people order by 1')).toEqual([
    [1, 'bob', '10', 'mine'],
    [2, 'ann', '20', 'mine'],
  ]);
  expect(await belongings()).toEqual(before);

  const retyped = app.publish({ people: table({ ...next, id: 'BIGINT' }, rows, { key: ['ssn'] }) });
  await expect(retyped).rejects.toThrow(`view ${app.schema}.names depends on column "id"`);
  const clashing = app.publish({ people: table({ ...next, note: 'VARCHAR' }, [[...rows[0], 'x']], { key: ['ssn'] }) });
  await expect(clashing).rejects.toThrow('people.note, and tiptoe did not make');
  expect(await belongings()).toEqual(before);
});

test('what the mirror erases leaves every table, also one that has left `tables`', async () => {
  const app = await openApp(database);
  const secrets = table({ id: 'VARCHAR' }, [['SECRET']]);
  const all = {
    people: people(),
    left: people(),
    keyless: people({ key: [] }),
    keyed: people({ key: ['ssn'] }),
    gone: secrets,
    viewed: secrets,
  };
  await app.publish(all);
  await app.sql(
    `create view v as select ssn, viewed.id from people, viewed; create index mine on "left" (name, ssn); analyze people`,
  );
  const ids = (await app.sql('select _tiptoe_id from keyless')).flat();
  const rules = ['people', 'left', 'keyless'].map((name) => ({ table: name, exclude: ['ssn'] }));
  await app.configure({
    exclude: ['gone', 'viewed'],
    tables: [...rules, { table: 'keyed', key: ['id'], exclude: ['ssn'] }],
  });
  await app.sync({ accept: true });
  await app.graph().trimOlderThan(0);
  const { warnings, problems } = await app.deliver({ tables: ['people', 'viewed'] });
  expect(warnings).toEqual([
    '`tables` names viewed, which the mirror does not have.',
    expect.stringMatching(/people.ssn. It is set to NULL .* view .*v\.$/),
    expect.stringMatching(/left.ssn. It is set to NULL .* index .*mine\.$/),
    expect.stringMatching(/viewed. Its table is emptied .* view .*v depends/),
  ]);
  expect(problems).toEqual([]);
  expect(await app.tables()).toEqual(['_tiptoe', 'keyed', 'keyless', 'left', 'people', 'viewed']);
  const dump =
    await app.sql(`select to_json(t)::text from (select histogram_bounds::text from pg_stats where schemaname = '${app.schema}') t
    ${(await app.tables()).map((name) => `union all select to_json(t)::text from "${name}" t`).join(' ')}`);
  expect(dump.join()).not.toMatch(new RegExp(['SECRET', ...ids].join('|')));
  expect(await app.rows('"left"')).toEqual([
    [1, 'ann', null],
    [2, 'bob', null],
  ]);
  expect((await app.deliver({ tables: ['people', 'viewed'] })).outcome).toBe('up_to_date');

  await app.sql('drop view v');
  await app.deliver({ reset: true });
  expect(await app.columns('people')).toEqual({ id: 'integer', name: 'text' });
  expect(await app.rows('keyed')).toEqual([
    [1, 'ann'],
    [2, 'bob'],
  ]);
});

test('an erasure waits neither for a table that fails the delivery, nor for one that cannot be erased', async () => {
  const app = await openApp(database);
  const stays = { bad: table({ id: 'VARCHAR', old: 'INTEGER' }, [['a', 1]]) };
  const all = { bound: people(), gone: people(), people: people() };
  await app.publish({ ...all, ...stays });
  await app.sql(`create table mine (id int references bound); insert into mine values (1);
    create index shouted on people (upper(ssn)); analyze people`);
  const position = await app.sql('select commit_id from _tiptoe');
  await app.configure({ exclude: ['bound', 'gone'], tables: [{ table: '*', exclude: ['ssn'] }] });
  const failure = await app.publish({ ...all, bad: table({ id: 'VARCHAR' }, [['\0']]) }).catch((error) => error);
  expect(failure.redacted).toMatch(
    /bad.id: it has a NUL.*bound still holds excluded values.*people.ssn. It is set to NULL/,
  );
  expect(await app.tables()).toEqual(['_tiptoe', 'bad', 'bound', 'mine', 'people']);
  expect(await app.sql('select count(*)::int, max(ssn) from people')).toEqual([[2, null]]);
  expect(await app.sql("select histogram_bounds::text from pg_stats where tablename = 'shouted'")).toEqual([[null]]);
  // A column that the source merely dropped waits for the next commit that is delivered.
  expect([await app.rows('bad'), await app.sql('select commit_id from _tiptoe')]).toEqual([[['a', 1]], position]);

  await app.sql('drop table mine');
  await app.publish({ ...all, ...stays });
  expect(await app.tables()).toEqual(['_tiptoe', 'bad', 'people']);
});

test("a missing table stays until it is pruned, one changed by hand is rebuilt, and a user's is never touched", async () => {
  const app = await openApp(database, { tables: [{ table: '*', exclude: ['ss*'] }] });
  await app.publish(shop());
  await app.sql('truncate orders');
  await app.publish({
    orders: orders([
      [7, 2],
      [8, 2],
    ]),
  });
  expect(await app.rows('people')).toHaveLength(2);
  expect(await app.rows('orders')).toEqual([
    [7, 2],
    [8, 2],
  ]);
  await app.sync({ prune: true, tables: ['people'] });
  await app.sql('drop table orders');
  await app.deliver();
  expect(await app.tables()).toEqual(['_tiptoe', 'orders']);
  expect(await app.rows('orders')).toHaveLength(2);

  await app.sql(`create table copy (like orders including all); insert into copy values (0, 0);
    drop table orders; alter table copy rename to orders`);
  await expect(app.deliver({ reset: true })).rejects.toThrow(`tiptoe did not make ${app.schema}.orders`);
  await app.configure({ exclude: ['orders'] });
  await app.publish(shop());
  expect(await app.rows('orders')).toEqual([[0, 0]]);
});

describe('nothing is emptied by', () => {
  test('a lost store, a second one with the same config, or another destination', async () => {
    const app = await openApp(database, EMBEDDED);
    await app.publish(shop());
    const { id } = app.host.store;
    await app.loseStore();
    const [next, kept] = [
      { people: table(PEOPLE, [[1, 'new', null]]), orders: { ...orders(), error: 'No.' } },
      [[7, 1]],
    ];
    await expect(app.publish(next)).rejects.toThrow('tiptoe deliver --destination app --reset');
    await expect(app.check()).rejects.toThrow(`store ${id}, and this is`);
    expect(await app.rows('people')).toHaveLength(2);
    const problems = [expect.stringContaining('The mirror has not read orders')];
    expect(await app.deliver({ reset: true })).toMatchObject({ problems });
    expect(await app.publish({ people: next.people })).toMatchObject({ problems });
    await app.sync();
    expect(await app.deliver()).toMatchObject({ outcome: 'up_to_date', problems });
    expect([await app.rows('people'), await app.rows('orders')]).toEqual([[[1, 'new', null]], kept]);
    expect(await app.verify()).toMatchObject([{ outcome: 'equal' }, { type: 'orders', outcome: 'not_compared' }]);
    expect(await app.publish(shop())).toMatchObject({ problems: [] });

    await expect(app.deliver({ name: 'other' })).rejects.toThrow('belong to destination app');
    await app.deliver({ name: 'other', tables: ['people'], reset: true });
    await expect(app.deliver()).rejects.toThrow('belong to destination other');
    expect((await app.deliver({ tables: ['orders'] })).outcome).toBe('up_to_date');
  });

  test('a restored store, whose commits have ids that were used before, or a reborn branch', async () => {
    const app = await openApp(database, { ...EMBEDDED, targets: { main: FILE_TARGET, dev: FILE_TARGET } });
    await app.publish({ people: people() });
    await app.withStoreClosed((dir) => cp(dir, `${dir}.backup`, { recursive: true }));
    await app.publish({ orders: orders(), people: table(PEOPLE, [[1, 'a', null]]) });
    await app.withStoreClosed((dir) =>
      rm(dir, { recursive: true }).then(() => cp(`${dir}.backup`, dir, { recursive: true })),
    );
    const { problems } = await app.publish({ people: table(PEOPLE, [[2, 'b', null]]), other: people() });
    expect([await app.rows('people'), await app.rows('orders'), problems.length]).toEqual([
      [[2, 'b', null]],
      [[7, 1]],
      1,
    ]);

    await app.sync({ target: 'dev' });
    await app.deliver({ branch: 'dev' });
    await app.graph().deleteBranch('dev');
    await app.write({ people: people() });
    await app.sync({ target: 'dev' });
    await app.deliver({ branch: 'dev' });
    expect([(await app.rows('people')).length, (await app.rows('other')).length]).toEqual([2, 2]);
  });
});

test('readers see the old rows while a delivery waits, rivals take turns, and a lock is given up on', async () => {
  const app = await openApp(database);
  await app.publish(shop());
  await app.write({ people: table(PEOPLE, [[1, 'new', null]]), orders: orders([[8, 1]]) });
  await app.sync();
  const holder = await session(`begin; select from ${app.schema}.people where id = 1 for update`);
  const deliveries = Promise.all([app.deliver({ reset: true }), app.deliver()]);
  const waiting = () =>
    app.sql("select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'");
  await vi.waitFor(async () => expect(await waiting()).toHaveLength(2), { timeout: 10_000, interval: 20 });
  expect([await app.rows('orders'), (await app.rows('people')).length]).toEqual([[[7, 1]], 2]);
  await holder.query('commit');
  await deliveries;
  expect(await app.rows('orders')).toEqual([[8, 1]]);

  await holder.query(`begin; select from ${app.schema}.people`);
  // The seconds that a delivery waits for a table pass a hundred times as fast.
  const { query } = pg.Client.prototype;
  vi.spyOn(pg.Client.prototype, 'query').mockImplementation(function (sql, ...rest) {
    return query.call(this, /^SET LOCAL lock_timeout/.test(sql) ? sql.replace(/s'$/, "0ms'") : sql, ...rest);
  });
  await expect(app.publish({ people: table({ id: 'INTEGER' }, [[1]]) })).rejects.toThrow(
    /people could not be written.*holds a lock/,
  );
});
