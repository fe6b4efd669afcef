import { expect, test } from 'vitest';
import { holdShop, openShop } from '../exclusions/support.js';
import { STORES } from '../support/mirror.js';
import { outcomes } from '../support/project.js';
import { HOUR, projectOnPostgres } from '../support/snowflake/project.js';

const table = (count, first = 0) => ({
  key: ['id'],
  rows: Array.from({ length: count }, (_, i) => ({ id: first + i })),
});
const limited = (max_deletes) => ({ tables: [{ table: '*', max_deletes }] });

test.each(Object.keys(STORES))('holds a table until it changes or is accepted, on the %s store', async (store) => {
  const shop = await openShop(store, { a: table(10), b: table(10), c: table(10) }, limited('20%'));
  const location = await shop.project.open();
  const sync = async (request) => outcomes(await location.sync(request));
  await sync();
  // Inserts do not make up for deletes.
  await shop.write({ a: table(10, 3), b: table(1), c: table(8) });
  const report = await location.sync();
  expect(report.tables.map(({ outcome, deleted }) => `${outcome} ${deleted}`)).toEqual([
    'failed 0',
    'failed 0',
    'read 2',
  ]);
  const [{ problems }] = (await location.status()).targets;
  expect(problems[0].message).toMatch(/3 of the 10 rows of a.*\(20%\).*`tiptoe sync --accept --table a`\.$/);
  expect(await sync({ now: true })).toMatchObject({ a: 'failed failure_unchanged', b: 'failed failure_unchanged' });
  expect((await sync({ force: true })).a).toBe('failed forced');

  expect((await location.sync({ accept: true, tables: ['a'] })).tables).toMatchObject([{ deleted: 3 }]);
  expect(await sync()).toMatchObject({ a: 'skipped token_unchanged', b: 'failed failure_unchanged' });
  await shop.write({ a: table(1), b: table(9), c: table(8) });
  expect(await sync()).toMatchObject({ a: 'failed token_changed', b: 'read last_read_failed' });
});

test('takes a count, reads again once the limit is raised, and refuses anything else', async () => {
  const shop = await holdShop('Postgres', { a: table(10) }, limited(0));
  await shop.sync();
  await shop.write({ a: table(8) });
  expect((await shop.sync()).ok).toBe(false);
  await shop.configure(limited('2'));
  expect((await shop.sync()).tables).toMatchObject([{ deleted: 2 }]);
  for (const wrong of [-1, 0.2, '101%', '%', true]) {
    await shop.configure(limited(wrong));
    await expect(shop.sync()).rejects.toThrow(/max_deletes must be a count of rows or a share/);
  }
});

test('wakes nothing while it holds, and remembers an acceptance whose read is put off', async () => {
  const project = await projectOnPostgres('create table a (id int primary key); insert into a values (1), (2)', {
    ...limited(1),
    target: { wake: 'when-running', max_staleness: '6h' },
  });
  const { graph, tick } = await project.schedule();
  await graph.sync({ force: true });
  await project.load('delete from a');
  expect(outcomes(await tick(HOUR, { now: true })).A).toBe('failed token_changed');
  for (const hours of [1, 30]) expect(outcomes(await tick(hours * HOUR)).A).toBe('failed failure_unchanged');
  expect(outcomes(await tick(HOUR, { accept: true })).A).toBe('deferred warehouse_asleep');
  expect(project.wakes()).toBe(2);
  expect((await tick(7 * HOUR)).tables).toMatchObject([{ outcome: 'read', deleted: 2 }]);
});
