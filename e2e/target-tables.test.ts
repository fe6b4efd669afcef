import { expect, test } from 'vitest';
import { TARGET, openShop, people, shop } from './exclusions/support.js';
import { outcomes } from './support/project.js';
import { projectOnPostgres } from './support/snowflake/project.js';

const targets = (main, dev) => ({ main: { ...TARGET, tables: main }, dev: { ...TARGET, tables: dev } });
const columnsOf = (mirror, branch) =>
  mirror.use(async (location) => {
    const { types } = await location.snapshot(branch);
    const nodes = types.filter(({ kind }) => kind === 'node');
    return Object.fromEntries(nodes.map(({ name, columns }) => [name, columns.map((column) => column.name).join(' ')]));
  });

test('two Snowflake databases fit one project, and sync --all syncs both', async () => {
  const project = await projectOnPostgres(
    `create table orders (id int); insert into orders values (1);
     create database hr; create table hr.public.staff (id int); create table hr.public.salaries (id int)`,
    { live: true },
  );
  const { main } = project;
  await project.configure({
    // Only the second target has it, so main is refused until that one has been synced.
    exclude: ['salaries'],
    targets: { main: { ...main, tables: ['orders'] }, hr: { ...main, database: 'hr', Tables: '*' } },
  });
  const first = await project.json('sync', '--all');
  expect(first.targets.map((report) => [report.branch, outcomes(report), report.warnings])).toEqual([
    ['main', { ORDERS: 'read first_read' }, []],
    ['hr', { STAFF: 'read first_read' }, []],
  ]);
  const reads = project.reads().length;
  const second = await project.run('sync', '--all');
  expect(second).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Target main\n.*ORDERS +skipped.*Target hr/s),
  });
  expect(project.reads()).toHaveLength(reads);
});

test('sync --all takes a parent before its child, and a failed target stops no other', async () => {
  const all = { main: TARGET, broken: { ...TARGET, file: 'absent.json' }, b: { ...TARGET, from: 'a' }, a: TARGET };
  const { project } = await openShop('Postgres', shop(), { targets: all });
  const { code, stdout, stderr } = await project.run('sync', '--all', '--json');
  const report = JSON.parse(stdout);
  const oks = Object.fromEntries(report.targets.map(({ branch, ok }) => [branch, ok]));
  expect([code, report.ok, oks]).toEqual([1, false, { main: true, broken: false, a: true, b: true }]);
  expect(stderr).toMatch(/Target broken: .*absent\.json/);
  expect(await project.run('sync', '--all', '--branch', 'a')).toMatchObject({ code: 2 });
});

test("top-level exclusions hold for a target with its own tables, and its selection is the target's alone", async () => {
  const source = { ...shop(), cards: people(), salaries: people(), hr_pay: people(), hr_sites: shop().orders };
  const mirror = await openShop('embedded', source, {
    exclude: ['salaries', 'hr_*'],
    tables: ['orders', 'hr_sites', { table: 'people', exclude: ['ssn'] }, { table: 'cards', columns: ['id', 'name'] }],
    targets: targets(undefined, [
      'people',
      'salaries',
      'hr_pay',
      'hr_sites',
      { table: 'cards', columns: ['id', 'ssn'] },
    ]),
  });
  expect((await mirror.sync({ target: 'dev' })).ok).toBe(true);
  expect(await columnsOf(mirror, 'dev')).toEqual({ people: 'id name', cards: 'id', hr_sites: 'id person total' });
  expect(await mirror.bytes()).not.toContain('SECRET');

  await mirror.configure({ tables: [{ table: 'people', exclude: ['ssn'] }], targets: targets(undefined, null) });
  await expect(mirror.sync({ target: 'dev' })).rejects.toThrow(/`tables` has no entr/);
});

test("a sync of main erases from other branches, except what a target's own tables selects", async () => {
  const configure = (main, more = {}) =>
    mirror.configure({
      targets: { ...targets(main, ['people']), qa: { ...TARGET, tables: ['orders'], from: 'main' } },
      ...more,
    });
  const mirror = await openShop('Postgres');
  await configure(['*']);
  for (const target of ['main', 'dev', 'qa']) await mirror.sync({ target });

  await configure(['*', { table: 'people', exclude: ['ssn'] }]);
  expect((await mirror.sync()).erased.map(({ branch }) => branch)).toEqual(['main', 'qa']);
  expect(outcomes(await mirror.sync({ target: 'dev' })).people).toMatch(/^skipped/);
  expect(await columnsOf(mirror, 'dev')).toEqual({ people: 'id name ssn' });

  await configure(['*', { table: 'people', exclude: ['ssn'] }], { tables: [{ table: 'people', exclude: ['name'] }] });
  await mirror.sync();
  expect(await columnsOf(mirror, 'dev')).toEqual({ people: 'id ssn' });
  expect((await mirror.sync({ target: 'dev' })).ok).toBe(true);
});

test('an entry with if_selected selects nothing, outranks no exclusion and misses nothing', async () => {
  const edges = { buyer: { columns: 'person', to: 'people' }, seller: { columns: 'gone', to: 'orders' } };
  const entries = ['people', 'absent'].map((table) => ({ table, if_selected: true, key: 'name' }));
  const mirror = await openShop('Postgres', shop(), {
    exclude: ['peo*'],
    tables: ['*', ...entries, { table: 'orders', if_selected: true, key: 'total', edges }],
  });
  expect(outcomes(await mirror.sync())).toEqual({ orders: 'read first_read' });
  expect(Object.keys((await mirror.rows()).orders)).toEqual(['5']);
});

test('the command passes --scheduled on, with --all too', async () => {
  const { project } = await openShop('Postgres', shop(), { targets: { main: TARGET }, sync: { settle: '1h' } });
  expect(outcomes(await project.json('sync', '--scheduled')).orders).toBe('deferred settling');
  expect(outcomes((await project.json('sync', '--scheduled', '--all')).targets[0]).orders).toBe('deferred settling');
});
