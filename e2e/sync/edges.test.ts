import { beforeEach, describe, expect, test } from 'vitest';
import { openMirror, sharedStore } from '../support/mirror.js';
import { outcomes } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const newGraph = sharedStore();
const openShared = (sql, config) => openMirror(sql, { ...newGraph(), ...config });

const SQL = `create table people (id bigint primary key, mail text unique); insert into people values (1, 'a'), (2, 'b');
  create table orders (id int primary key, buyer bigint references people (id), seller int, note text);
  insert into orders values (10, 1, 2, ''), (11, null, 99, '')`;

const edgesOf = (edges) => ({ tables: ['*', { table: 'orders', edges }] });

describe.each([
  ['embedded', openMirror],
  ['Postgres', openShared],
])('edges on the %s store', (_, open) => {
  test('a declared foreign key gives edges that follow their rows', async () => {
    const mirror = await open(SQL);
    await mirror.sync();
    expect(mirror.rows('orders_buyer')).toEqual({ 10: { from: '10', to: '1' } });
    await mirror.sql("update orders set note = 'no edge moves'");
    expect((await mirror.sync()).changes).toEqual(['update orders 10', 'update orders 11']);
    await mirror.sql('update orders set buyer = 2');
    expect((await mirror.sync()).changes).toEqual([
      'insert orders_buyer 11',
      'update orders 10',
      'update orders 11',
      'update orders_buyer 10',
    ]);
    await mirror.sql('update orders set buyer = null where id = 10; delete from orders where id = 11');
    expect((await mirror.sync()).changes).toEqual([
      'delete orders 11',
      'delete orders_buyer 10',
      'delete orders_buyer 11',
      'update orders 10',
    ]);
  });

  test('adding, renaming and removing a relationship reads no rows', async () => {
    const mirror = await open(SQL);
    await mirror.sync();
    await mirror.configure(edgesOf({ sold_by: { columns: 'SELLER', to: 'People' } }));
    const added = await mirror.sync();
    expect(outcomes(added)).toEqual({ orders: 'skipped token_unchanged', people: 'skipped token_unchanged' });
    expect(mirror.rows('sold_by')).toEqual({ 10: { from: '10', to: '2' }, 11: { from: '11', to: '99' } });
    await mirror.configure(edgesOf({ bought_by: { columns: ['buyer'], to: 'people' } }));
    expect((await mirror.sync()).changes).toEqual([
      'delete orders_buyer 10',
      'delete sold_by 10',
      'delete sold_by 11',
      'insert bought_by 10',
    ]);
  });

  test("a composite edge is written as its target's id, whatever order it was declared in", async () => {
    const mirror = await open(
      `create table lines (n int, code text, primary key (n, code)); insert into lines values (4, 'x"y');
       create table notes (id int primary key, n int, code text, foreign key (n, code) references lines (n, code));
       insert into notes values (1, 4, 'x"y'), (2, 4, null)`,
      { tables: ['notes', { table: 'lines', key: ['code', 'n'] }] },
    );
    await mirror.sync();
    expect(mirror.rows('notes_n_code')).toEqual({ 1: { from: '1', to: Object.keys(mirror.rows('lines'))[0] } });
  });
});

test('an edge that misses its key is an error when configured, and a warning when inferred', async () => {
  const mirror = await openShared(
    `${SQL}; create table mails (id int primary key, mail text references people (mail))`,
  );
  expect(await mirror.sync()).toMatchObject({
    ok: true,
    warnings: [expect.stringMatching(/mails_mail .* must point at the key of people \(id\)/)],
  });
  for (const [edges, error] of [
    [{ e: { columns: ['seller', 'buyer'], to: 'people' } }, /must point at the key/],
    [{ e: { columns: ['seller'], to: 'peeple' } }, /peeple is not mirrored/],
    [{ people: { columns: ['seller'], to: 'people' } }, /A table has its name/],
  ]) {
    await mirror.configure(edgesOf(edges));
    expect(await mirror.sync()).toMatchObject({
      ok: false,
      changes: [],
      tables: [{}, { type: 'orders', error: expect.stringMatching(error) }, {}],
    });
  }
});

test('edges stay while either end is missing, and go when it is pruned', async () => {
  const mirror = await openShared(SQL);
  await mirror.sync();
  for (const only of ['orders', 'people']) {
    await mirror.configure({ tables: [only] });
    expect((await mirror.sync()).changes).toEqual([]);
  }
  expect((await mirror.sync({ prune: true, tables: ['orders'] })).changes).toEqual([
    'delete orders 10',
    'delete orders 11',
    'delete orders_buyer 10',
  ]);
});

test('a new table may take the name of an edge', async () => {
  const mirror = await openShared(SQL);
  await mirror.sync();
  await mirror.sql('create table orders_buyer as select 1 id');
  const report = await mirror.sync();
  expect([report.ok, report.tables[1]]).toMatchObject([true, { type: 'orders_buyer', inserted: 1, deleted: 0 }]);
  expect((await mirror.sync()).commit).toBeNull();
});

test('an edge reaches its row whatever its number of decimal places', async () => {
  const link = (column) => ({ tables: ['a', { table: 'b', edges: { e: { columns: [column], to: 'a' } } }] });
  const mirror = await openShared(
    `create table a (id int primary key); insert into a values (1);
     create table b (id int primary key, whole decimal(20,0), padded decimal(9,2)); insert into b values (7, 1, 1)`,
    link('padded'),
  );
  expect([(await mirror.sync()).ok, mirror.rows('e')]).toEqual([true, { 7: { from: '7', to: '1' } }]);
  await mirror.configure(link('whole'));
  expect([(await mirror.sync()).ok, mirror.rows('e')]).toEqual([true, { 7: { from: '7', to: '1' } }]);
});
