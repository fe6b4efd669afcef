import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { appendFile, cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { sharedStore } from './support/mirror.js';
import { createDatabase } from './support/postgres.js';
import { createProject, outcomes } from './support/project.js';
import { Replica, brief } from './support/replica.js';
import { HOUR, PASSWORD, snowflakeProject } from './support/snowflake/project.js';
import { warmSources } from './support/warm-sources.js';

beforeEach(warmSources);
const newGraph = sharedStore();

const SHOP = fileURLToPath(new URL('../fixtures/dbt-shop', import.meta.url));
const EDGES = ['order_lines_order_id', 'order_lines_sku', 'orders_customer_id'];
const TWO_MODELS = `create table customers (customer_id int, email text); create table orders (order_id int, customer_id int);
  insert into customers values (1, 'a@b.example'); insert into orders values (101, 1), (105, null)`;

let builtFile;

/** Writes the dev target's database. The fixture's script runs only once. */
async function build(dir) {
  const path = join(dir, 'shop.duckdb');
  if (builtFile) return writeFile(path, builtFile);
  await promisify(execFile)(process.execPath, [join(SHOP, 'build.js'), dir]);
  builtFile = await readFile(path);
}

/** A copy of the fixture, with no tiptoe.yaml and no database. */
async function dbtShop() {
  const project = await createProject();
  await rm(join(project.dir, 'tiptoe.yaml'));
  await cp(SHOP, project.dir, { recursive: true, filter: (path) => !/(\.duckdb|\.tiptoe|tiptoe\.yaml)$/.test(path) });
  const original = await readFile(join(SHOP, 'target/manifest.json'), 'utf8');
  return {
    ...project,
    build: () => build(project.dir),
    /** Writes the manifest that dbt would for another target. */
    async parseFor({ adapter = 'duckdb', database = 'shop', schema = 'main', folder = 'target', edit = () => {} }) {
      const manifest = JSON.parse(original);
      manifest.metadata.adapter_type = adapter;
      for (const node of Object.values(manifest.nodes)) {
        Object.assign(node, { database, schema: node.schema.replace(/^main/, schema) });
        const parts = [database, node.schema, node.alias];
        node.relation_name &&= parts.map((part) => (adapter === 'snowflake' ? part : `"${part}"`)).join('.');
      }
      edit(manifest.nodes);
      await mkdir(join(project.dir, folder), { recursive: true });
      await writeFile(join(project.dir, folder, 'manifest.json'), JSON.stringify(manifest));
    },
    useProfile: (dev) =>
      writeFile(join(project.dir, 'profiles.yml'), stringify({ shop: { target: 'dev', outputs: { dev } } })),
  };
}

async function mirrorOf(location) {
  return (await Replica.fromBaseline(location.baseline())).toJSON();
}

test('init and sync need no edit, and give keyed nodes and edges, with where each key is from', async () => {
  const project = await dbtShop();
  await project.build();
  // dbt reads a file that repeats a key, and so must tiptoe.
  await appendFile(join(project.dir, 'dbt_project.yml'), '\nversion: "1.0.1"\n');
  const profiles = join(project.dir, 'profiles.yml');
  await writeFile(profiles, `\uFEFFshop: {}\n${await readFile(profiles, 'utf8')}`.replaceAll('\n', '\r\n'));

  const init = await project.run('init');
  expect(init).toMatchObject({ code: 0, stderr: '' });
  expect(init.stdout).toMatch(/profiles\.yml, target dev/);
  expect(init.stdout).toMatch(/^order_lines +7 +order_id, line +dbt constraint$/m);
  expect(init.stdout).toMatch(/^orders +5 +order_id +dbt tests$/m);
  expect(init.stdout).toMatch(/Found 7 tables with about \d+ rows, and 3 edge types/);

  const location = await project.open();
  expect(await location.sync()).toMatchObject({ ok: true, warnings: [] });
  const mirror = await mirrorOf(location);
  expect(mirror.orders[101]).toEqual({ order_id: 101, customer_id: 1, ordered_on: '2026-03-02', total: '30.90' });
  expect(Object.keys(mirror.daily_revenue)).toContain('2026-03-02');
  expect(EDGES.map((edge) => Object.keys(mirror[edge]).length)).toEqual([7, 7, 4]);
  expect(mirror.order_lines_sku['["101","2"]']).toEqual({ from: '["101","2"]', to: 'COF-01' });
  expect((await location.status()).targets[0].tables).toContainEqual(
    expect.objectContaining({ type: 'orders', key_origin: 'dbt tests' }),
  );
});

test('init before dbt has built anything says what to do, and leaves nothing', async () => {
  const project = await dbtShop();
  const { code, stderr } = await project.run('init');
  expect([code, existsSync(join(project.dir, 'tiptoe.yaml'))]).toEqual([1, false]);
  expect(stderr).toMatch(/No tiptoe\.yaml was written[^]*dbt: \{\}[^]*shop\.duckdb/);
});

test("a ci target from main needs its own manifest, and its first sync is the pull request's difference", async () => {
  const project = await dbtShop();
  await project.build();
  const models = ['customers', 'products', 'raw_order_lines', 'stg_order_lines', 'orders', 'order_lines'];
  await project.sql(
    `attach '${join(project.dir, 'shop.duckdb')}' as dev (read_only); create schema ci; create schema ci_finance;
     ${models.map((model) => `create table ci.${model} as from dev.main.${model};`).join('')}
     create table ci_finance.daily_revenue as from dev.main_finance.daily_revenue;
     update ci.orders set customer_id = 2 where order_id = 101; delete from ci.customers where customer_id = 4`,
    'shop_ci.duckdb',
  );
  const graph = newGraph();
  const configure = (dbt) => project.configure({ ...graph, targets: { main: { dbt: {} }, ci: { dbt, from: 'main' } } });
  await configure({ target: 'ci' });
  const location = await project.open();
  await location.sync();
  const refused = await project.run('sync', '--target', 'ci');
  expect(refused).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('built for the dbt target dev, not for ci'),
  });

  await project.parseFor({ database: 'shop_ci', schema: 'ci', folder: 'target/ci' });
  await configure({ target: 'ci', manifest: 'target/ci/manifest.json' });
  const { commit } = await location.sync({ target: 'ci' });
  const { blocks } = await location.poll({ branch: 'ci', start: 'beginning' });
  expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([expect.any(String), commit]);
  expect(blocks[1].changes.map(brief).sort()).toEqual([
    'delete customers 4',
    'update orders 101',
    'update orders_customer_id 101',
  ]);
});

test('a column with relationships to two models gives a warning, and no failure', async () => {
  const project = await dbtShop();
  await project.build();
  await project.configure({ ...newGraph(), targets: { main: { dbt: {} } } });
  const location = await project.open();
  await location.sync();
  const edit = (nodes) => {
    const second = structuredClone(
      Object.values(nodes).find(({ name }) => name.startsWith('relationships_orders_customer_id')),
    );
    Object.assign(second.test_metadata.kwargs, { to: "ref('products')", field: 'sku' });
    second.depends_on.nodes = ['seed.shop.products', second.attached_node];
    nodes['test.shop.second'] = second;
  };
  await project.parseFor({ edit });
  expect(await location.sync()).toMatchObject({
    ok: true,
    commit: null,
    warnings: [expect.stringMatching(/edge.* orders_customer_id/)],
  });
  expect((await location.snapshot()).types.find(({ name }) => name === 'orders_customer_id').to).toBe('customers');
});

test('a dbt target on Postgres syncs', async () => {
  const database = await createDatabase();
  onTestFinished(database.drop);
  await database.exec(TWO_MODELS);
  const { hostname: host, port, username: user, password } = new URL(database.readerUrl);
  const project = await dbtShop();
  await project.useProfile({
    type: 'postgres',
    host,
    port: Number(port),
    user,
    password,
    dbname: database.name,
    schema: 'public',
  });
  await project.parseFor({ adapter: 'postgres', database: database.name, schema: 'public' });
  await project.json('init');
  const location = await project.open();
  const { warnings } = await location.sync();
  expect(warnings).toEqual([expect.stringMatching(/^Not built on this target.*order_lines/)]);
  expect((await mirrorOf(location)).orders_customer_id).toEqual({ 101: { from: '101', to: '1' } });
});

test('a dbt target on the Snowflake stand-in syncs under its model names, and is idle afterwards', async () => {
  const { standIn, wakes } = await snowflakeProject(TWO_MODELS, { live: true });
  const project = await dbtShop();
  await project.useProfile({
    ...{ type: 'snowflake', account: 'test', user: 'tiptoe', password: PASSWORD, warehouse: 'sync_wh' },
    ...{ database: 'shop', schema: 'public', protocol: 'http', host: '127.0.0.1', port: new URL(standIn.url).port },
  });
  await project.parseFor({ adapter: 'snowflake', schema: 'public' });
  await project.json('init');
  expect(wakes()).toBe(0);
  const location = await project.open({ now: standIn.now });
  expect(outcomes(await location.sync())).toEqual({ customers: 'read first_read', orders: 'read first_read' });
  standIn.advance(HOUR);
  expect([(await location.sync()).commit, wakes()]).toEqual([null, 1]);
  expect((await mirrorOf(location)).orders_CUSTOMER_ID).toEqual({ 101: { from: '101', to: '1' } });
});

test('a named table that is no model is not erased by the exclusions that a pattern gives to models', async () => {
  const project = await dbtShop();
  await project.parseFor({});
  await project.sql(`${TWO_MODELS}; create table raw as select 1 as id, 'e' as email`, 'shop.duckdb');
  await project.configure({
    ...newGraph(),
    targets: { main: { dbt: {} } },
    tables: [{ table: '*', exclude: ['email'] }, 'raw'],
  });
  const location = await project.open();
  await location.sync();
  const report = await location.sync();
  expect([report.erased, outcomes(report).raw]).toEqual([undefined, 'skipped token_unchanged']);
});

test('select takes models by tag, path or package, as a union, and refuses graph operators', async () => {
  const project = await dbtShop();
  await project.build();
  await project.parseFor({
    edit(nodes) {
      nodes['seed.shop.customers'].tags = ['Core'];
      nodes['model.shop.stg_order_lines'].original_file_path = 'models\\staging\\stg_order_lines.sql';
    },
  });
  const preview = async (select, more) => {
    await project.configure({ ...newGraph(), targets: { main: { dbt: { select } } }, ...more });
    const location = await project.open();
    const { tables, warnings } = await location.sync({ dry_run: true }).finally(() => location.close());
    return [...tables.map(({ type }) => type), ...warnings];
  };
  expect(await preview(['tag:core', 'path:./models/staging/'])).toEqual(['customers', 'stg_order_lines']);
  expect(await preview('package:this')).toHaveLength(7);
  expect(await preview(['path:models/mart', 'PATH:models/*/orders.sql'], { tables: ['*.*', 'products'] })).toEqual([
    'orders',
    'products',
    '`select` has path:models/mart, which matches no model.',
  ]);
  for (const select of ['+tag:core', 'tag:core+', 'tag:a,tag:b', 'tag:a tag:b', 'orders', { tag: 'core' }, null])
    await expect(preview(select)).rejects.toThrow(/line \d+: targets\.main\.dbt\.select/);
});
