import { execFile } from 'node:child_process';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { sharedStore } from '../support/mirror.js';
import { createDatabase } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { snowflakeProject } from '../support/snowflake/project.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const newGraph = sharedStore();

const TABLE = "create table t (id int primary key, ssn text); insert into t values (1, 'x')";
const commentOn = (text) => `comment on table t is '${text} table'; comment on column t.ssn is '${text} column'`;

const SOURCES = {
  async DuckDB(config) {
    const project = await createProject(config, TABLE);
    return { project, comment: (text) => project.sql(commentOn(text)) };
  },
  async Postgres(config) {
    const database = await createDatabase();
    onTestFinished(database.drop);
    await database.exec(TABLE);
    const targets = { main: { adapter: 'postgres', url: database.readerUrl } };
    return { project: await createProject({ ...config, targets }), comment: (text) => database.exec(commentOn(text)) };
  },
  async Snowflake(config) {
    const project = await snowflakeProject(TABLE, config);
    const comment = (text) =>
      project.load(
        `alter table t set comment = '${text} table'; alter table t alter column ssn comment '${text} column'`,
      );
    return { project, comment };
  },
};

async function textsOf(location, name = undefined) {
  const { description, columns } = (await location.snapshot()).types.find((type) => !name || type.name === name);
  return [description, ...columns.map((column) => column.description)];
}

async function expectIdleSync(location) {
  const { commit, tables } = await location.sync();
  expect([commit, new Set(tables.map(({ outcome }) => outcome))]).toEqual([null, new Set(['skipped'])]);
}

test.each(Object.keys(SOURCES))("%s's comments follow with no read or commit", async (name) => {
  const { project, comment } = await SOURCES[name](newGraph());
  await comment('Old');
  const location = await project.open();
  await location.sync();
  expect(await textsOf(location)).toEqual(['Old table', undefined, 'Old column']);
  const wakes = project.wakes?.();
  await comment('New');
  await expectIdleSync(location);
  expect([await textsOf(location), project.wakes?.()]).toEqual([['New table', undefined, 'New column'], wakes]);
});

test("an excluded column's comments leave the store, the old one too", async () => {
  const { project, comment } = await SOURCES.DuckDB({});
  const location = await project.open();
  for (const text of ['Old', 'New']) await comment(text).then(() => location.sync());
  await project.configure({ tables: [{ table: 't', exclude: 'ssn' }] });
  await location.sync();
  expect(await textsOf(location)).toEqual(['New table', undefined]);
  await location.close();
  const kept = await project.sql(
    'select record from types union all select record from past_definitions union all select value from notes',
    '.tiptoe/store.duckdb',
  );
  expect(String(kept)).not.toMatch(/(Old|New) column/);
});

test("dbt's descriptions come before comments, in any letter case", async () => {
  const fixture = fileURLToPath(new URL('../../fixtures/dbt-shop', import.meta.url));
  const project = await createProject({ ...newGraph(), targets: { main: { dbt: true } } });
  await cp(fixture, project.dir, {
    recursive: true,
    filter: (path) => !/(\.duckdb|\.tiptoe|tiptoe\.yaml)$/.test(path),
  });
  await promisify(execFile)(process.execPath, [join(fixture, 'build.js'), project.dir]);
  await project.sql("comment on table orders is 'A comment'", 'shop.duckdb');
  const location = await project.open();
  await location.sync();

  const path = join(project.dir, 'target/manifest.json');
  const manifest = JSON.parse(await readFile(path, 'utf8'));
  const orders = Object.values(manifest.nodes).find(({ name }) => name === 'orders');
  orders.description = `One row for each order.${'.'.repeat(3000)}`;
  orders.columns = { ORDER_ID: { ...orders.columns.order_id, description: ' Its number\n' } };
  await writeFile(path, JSON.stringify(manifest));
  await expectIdleSync(location);
  expect((await textsOf(location, 'orders')).slice(0, 2)).toEqual([orders.description.slice(0, 2000), 'Its number']);
});
