import { appendFile, chmod, lstat, readFile, readdir, rename, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { suggestLocally } from '../../src/cli/local-suggestions.js';
import { Client } from '../../src/client/index.js';
import { FullScans } from '../../src/query/suggest/full-scans.js';
import { TARGET, openShop } from '../exclusions/support.js';
import { sharedStore } from '../support/mirror.js';
import { createProject, outcomes } from '../support/project.js';
import { serveHere } from '../support/server.js';
import { snowflakeProject } from '../support/snowflake/project.js';
import { warmSources } from '../support/warm-sources.js';
import { expectedOf, foundIn, tablesSql } from './support.js';

beforeEach(warmSources);

const newGraph = sharedStore();

const SHOP = {
  people: { rows: [1, 2].map((id) => ({ id, ssn: `SECRET-${id}` })) },
  orders: { rows: [7, 8].map((id) => ({ order_id: id, person_id: 1, total: id * 3 })) },
  tmp_orders: { rows: [{ id: 1 }] },
};

test("dbt's entities, merge keys, grouping and upstream tests count where names say nothing", async () => {
  const tables = {
    parties: [5, `i * 2 score, i AS ticket`, 'ticket'],
    visits: [5, `'v' || i slug, pick(i, 1, 5) guest`, 'slug', 'guest > parties'],
    recent: [3, `moment(i) seen_at, 'v' || i slug, pick(i, 1, 5) guest`, 'slug', 'guest > parties'],
    merged: [4, `money(i) amount, 'a' || i % 2 lane, 'b' || i // 3 shift`, 'lane shift'],
    tally: [4, `'a' || i lane, 'b' || i shift, money(i) amount, 'x' remark`, 'lane shift'],
    routes: [4, `i origin_id, i + 1 stop_id, i % 2 passenger_count, i n_trips`, ''],
    priced: [4, `money(i) price`, ''],
  };
  const project = await createProject({ ...newGraph(), targets: { main: { dbt: {} } } }, tablesSql(tables));
  const model = (name, more) => [
    `model.p.${name}`,
    { resource_type: 'model', package_name: 'p', name, alias: name, schema: 'main', ...more },
  ];
  const unique = (name, column_name) => [
    `test.p.${name}`,
    {
      resource_type: 'test',
      name,
      attached_node: `model.p.${name}`,
      test_metadata: { name: 'unique', kwargs: { column_name } },
    },
  ];
  const semantic = (name, entity) => ({ depends_on: { nodes: [`model.p.${name}`] }, entities: [entity] });
  const manifest = {
    metadata: {},
    nodes: Object.fromEntries([
      ...['parties', 'visits', 'priced'].map((name) => model(name)),
      model('recent', { depends_on: { nodes: ['model.p.visits'] } }),
      model('merged', { config: { unique_key: ['lane', 'shift'] } }),
      model('tally', { raw_code: "select lane, shift, sum(a) amount, 'x' remark from t group by 1, 2" }),
      model('routes', {
        raw_code: 'select origin_id, stop_id, passenger_count, count(*) n_trips from t group by 1, 2, 3',
      }),
      unique('visits', 'slug'),
      unique('priced', 'price'),
    ]),
    semantic_models: {
      a: semantic('parties', { name: 'party', type: 'primary', expr: 'ticket' }),
      b: semantic('visits', { name: 'party', type: 'foreign', expr: 'guest' }),
    },
  };
  const write = (name, text) => writeFile(join(project.dir, name), text);
  await write('manifest.json', JSON.stringify(manifest));
  await write('dbt_project.yml', 'name: p\nprofile: p\ntarget-path: .');
  await write('profiles.yml', stringify({ p: { outputs: { default: { type: 'duckdb', path: 'source.duckdb' } } } }));
  const location = await project.open();
  await location.sync();
  expect(foundIn(await location.suggest())).toEqual(expectedOf(tables));
  await write('manifest.json', '{');
  expect((await location.suggest()).warnings).toEqual([expect.stringMatching(/nothing of dbt's.*half-written/)]);
});

test('--write keeps comments, order, line ends, mode and exclusions, and a second run changes nothing', async () => {
  const mirror = await openShop('embedded', SHOP);
  const { dir, run, json } = mirror.project;
  const [link, path] = [join(dir, 'tiptoe.yaml'), join(dir, 'real.yaml')];
  const head = '\uFEFF# Our shop\r\nTables:\r\n  - "*" # all\r\n  - { table: people, exclude: [ssn] }\r\n';
  const tail = `\r\n# Sources\r\ntargets:\r\n  main: ${JSON.stringify(TARGET)}\r\n`;
  await writeFile(link, head + tail);
  await rename(link, path);
  await symlink(path, link);
  await chmod(path, 0o640);
  expect((await run('suggest')).stdout).toContain('First run: tiptoe sync');
  await mirror.sync();

  expect(JSON.stringify(await json('suggest', '--write'))).not.toContain('SECRET');
  const written = await readFile(path, 'utf8');
  expect([written.startsWith(head), written.endsWith(tail), /[^\r]\n/.test(written)]).toEqual([true, true, false]);
  expect([(await stat(path)).mode & 0o777, (await lstat(link)).isSymbolicLink()]).toEqual([0o640, true]);
  expect((await readdir(dir)).filter((name) => name.includes('draft'))).toEqual([]);
  expect((await run('suggest', '--write')).stdout).toBe('There is nothing to add.\n');
  expect(await mirror.sync()).toMatchObject({ ok: true, warnings: [] });
  expect(await json('suggest', '--write')).toMatchObject({ keys: [], edges: [], written: null });
  expect(await readFile(path, 'utf8')).toBe(written);
  expect(await mirror.rows()).toMatchObject({ people: { 1: { id: 1 } }, orders_person_id: { 7: { to: '1' } } });
  expect(await mirror.bytes()).not.toContain('SECRET');

  // An entry that named the table would outrank this pattern.
  await appendFile(path, 'exclude: ["tmp_*"]\r\n');
  expect((await mirror.sync({ accept: true })).erased).toMatchObject([{ type: 'tmp_orders' }]);
});

test('it obeys a config that no sync has applied, and a daemon gives the same answer from Postgres', async () => {
  const mirror = await openShop(newGraph, SHOP);
  await mirror.sync();
  const tables = [
    { table: 'people', key: [] },
    { table: 'orders', exclude: ['order_id'] },
  ];
  await mirror.configure({ tables, sync: { every: 'off' } });
  const found = await mirror.use((location) => location.suggest());
  expect(foundIn(found)).toEqual({ people: [''], orders: [''] });
  const { url } = await serveHere(mirror.project);
  expect(await new Client({ url }).suggest()).toEqual(found);
  expect(await mirror.project.run('suggest', '--write', '--server', url)).toMatchObject({ code: 2 });
});

test('the command lets go of the store before it tests a large table, and leaves no spool', async () => {
  const rows = Array.from({ length: 5001 }, (_, id) => ({ id }));
  const { project, sync } = await openShop('embedded', { items: { rows } });
  await sync();
  const { isUnique } = FullScans.prototype;
  const spy = vi.spyOn(FullScans.prototype, 'isUnique').mockImplementation(async function (columns) {
    expect((await project.json('sync')).ok).toBe(true);
    return isUnique.call(this, columns);
  });
  const { keys } = await suggestLocally({ project: project.dir }, new AbortController().signal);
  expect([keys, spy.mock.calls.length]).toMatchObject([[{ key: ['id'] }], 1]);
  spy.mockRestore();
  expect((await readdir(project.dir, { recursive: true })).filter((name) => name.endsWith('.spool'))).toEqual([]);
});

test('it asks Snowflake nothing, and only its keys cost a read', async () => {
  const project =
    await snowflakeProject(`create table customers (customer_id int); insert into customers values (1), (2);
    create table orders (id int primary key, customer_id int); insert into orders values (7, 1)`);
  const location = await project.location();
  await location.sync();
  const sent = project.standIn.statements.length;
  const { keys, edges } = await location.suggest();
  expect(project.standIn.statements).toHaveLength(sent);
  expect(keys).toMatchObject([{ type: 'CUSTOMERS', key: ['CUSTOMER_ID'] }]);
  expect(edges).toMatchObject([
    { name: 'ORDERS_CUSTOMER_ID', type: 'ORDERS', columns: ['CUSTOMER_ID'], to: 'CUSTOMERS', matched: 1 },
  ]);
  const entries = [
    { table: 'CUSTOMERS', key: 'CUSTOMER_ID' },
    { table: 'ORDERS', edges: { e: { columns: 'CUSTOMER_ID', to: 'CUSTOMERS' } } },
  ];
  await project.configure({ targets: { main: project.main }, tables: entries });
  expect(outcomes(await location.sync())).toEqual({
    CUSTOMERS: 'read shape_changed',
    ORDERS: 'skipped token_unchanged',
  });
});

test("--write uses a target's own tables, and leaves a file that it would break as it was", async () => {
  const { project, configure, sync } = await openShop(newGraph, SHOP);
  const path = join(project.dir, 'tiptoe.yaml');
  await configure({ targets: { main: TARGET, hr: { ...TARGET, tables: ['people'] } } });
  await sync({ target: 'hr' });
  const old = await readFile(path, 'utf8');
  await project.json('suggest', '--write', '--branch', 'hr');
  const { tables, targets } = parse(await readFile(path, 'utf8'), { merge: true });
  expect([tables, targets.hr.tables]).toEqual([
    undefined,
    ['people', { table: 'people', if_selected: true, key: ['id'] }],
  ]);

  const shared = `${old.replace('tables:', 'tables: &names')}destinations: { app: { kind: postgres, url: 'postgres://localhost/app', tables: *names } }\n`;
  await writeFile(path, shared);
  const { code, stderr } = await project.run('suggest', '--write', '--branch', 'hr');
  expect([code, await readFile(path, 'utf8')]).toEqual([2, shared]);
  expect(stderr).toContain('- table: people');
});
