import { execFile } from 'node:child_process';
import { readFile, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeEach, expect, test } from 'vitest';
import { createProject } from './support/project.js';
import { soakTest } from './support/soak.js';
import { warmSources } from './support/warm-sources.js';

beforeEach(warmSources);

const TABLE = "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b'), (3, 'c')";

test('the demo reads everything, then nothing, then one table, and prints the change', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['fixtures/demo.js']);
  expect(stdout).toMatch(/4 read\. 646 rows changed.*4 skipped\. Nothing changed.*3 skipped, 1 read\. 1 row changed/s);
  expect(stdout).toContain('~ update orders 42  status: "paid" → "shipped"');
  expect(stdout).toMatch(/\$ tiptoe query .*shipped +68\n\n3 rows\n$/s);
});

test('--help loads no package but commander, and an unknown flag or a missing config is bad usage', async () => {
  const project = await createProject();
  const { code, stdout, stderr } = await project.start(['--help'], { env: { NODE_DEBUG: 'esm,module' } }).exited;
  const loaded = new Set([...stderr.matchAll(/node_modules\/([\w@-]+)\//g)].map(([, name]) => name));
  expect([code, [...loaded], stdout]).toEqual([0, ['commander'], expect.stringContaining('sync [options]')]);
  expect(await project.run('sync', '--forse')).toMatchObject({ code: 2, stderr: expect.stringContaining('--force') });
  expect(await project.run('sync', '--target', 'prod')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Its targets are: main'),
  });
  expect(await project.run('status', '--project', 'nowhere')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Run `tiptoe init`'),
  });
});

test('init writes a config that syncs, overwrites none, and leaves nothing for a file that is no database', async () => {
  const project = await createProject({}, TABLE);
  const config = join(project.dir, 'tiptoe.yaml');
  expect(await project.run('init', 'source.duckdb')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('exists already'),
  });
  await rm(config);
  await writeFile(join(project.dir, 'notes.txt'), 'not a database');
  expect(await project.run('init', 'notes.txt')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('is not a DuckDB database'),
  });
  expect(await readdir(project.dir)).toEqual(['notes.txt', 'source.duckdb']);
  expect((await project.json('init')).tables).toMatchObject([
    { type: 't', estimated_rows: 3, key: ['id'], key_origin: 'primary key' },
  ]);
  expect(await readFile(config, 'utf8')).toContain('path: source.duckdb');
  expect((await project.json('sync')).tables).toMatchObject([{ inserted: 3 }]);
});

test('sync, status and verify print aligned tables that say why', async () => {
  const project = await createProject({}, `${TABLE}; create table "注文" as from range(1500)`);
  expect((await project.run('sync')).stdout.split('\n').slice(0, 3)).toEqual([
    'TABLE  OUTCOME  ROWS READ  INSERTED  UPDATED  DELETED  WHY',
    't      read             3         3        0        0  first read',
    '注文   read         1,500     1,500        0        0  first read',
  ]);
  await project.run('sync');
  expect((await project.run('status')).stdout).toMatch(
    /^t +current +3 +\d+s ago +\d+s ago +unchanged since the last read$/m,
  );

  await project.sql(
    "delete from t where id = 1; update t set v = 'B' where id = 2; insert into t values (4, 'd'), (5, 'e')",
  );
  const { code, stdout } = await project.run('verify');
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^t +different +4 +2 +1 +1$/m)]);
  expect((await project.json('sync')).tables[0]).toMatchObject({ inserted: 2, updated: 1, deleted: 1 });
});

test('sync --json prints a report even when --table names a table that nobody knows', async () => {
  const project = await createProject({}, TABLE);
  const { code, stdout, stderr } = await project.run('sync', '--table', 'nope', '--json');
  expect([code, stderr]).toEqual([1, expect.stringContaining('has no table nope')]);
  expect(JSON.parse(stdout)).toMatchObject({ commit: null, tables: [{ type: 'nope', outcome: 'missing' }], ok: false });
});

test('names and values cannot drive the terminal', async () => {
  const project = await createProject({}, `create table "t\x1b[2J" as select '\x1b]0;title\x07\u009b\u202e' "v\r"`);
  for (const args of [
    ['sync'],
    ['status'],
    ['doctor'],
    ['changes', 'poll', '--start', 'beginning'],
    ['changes', 'poll', '--start', 'beginning', '--json'],
  ]) {
    const { stdout } = await project.run(...args);
    expect(stdout).toContain('t\\u001b[2J');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
});

test('a terminal gets live progress on stderr, and a pipe gets none', async () => {
  const project = await createProject({}, TABLE);
  await writeFile(join(project.dir, 'tty.cjs'), 'process.stderr.isTTY = true');
  const onTerminal = await project.start(['sync', '--json'], { env: { NODE_OPTIONS: '--require ./tty.cjs' } }).exited;
  expect(onTerminal.stderr).toMatch(/\d\.\ds (checking|reading t \(0 of 1 done\)|publishing)/);
  expect(JSON.parse(onTerminal.stdout).tables).toHaveLength(1);
  expect((await project.run('sync')).stderr).toBe('');
});

soakTest('commands that start together take turns at the store', async () => {
  const project = await createProject({}, TABLE);
  const reports = await Promise.all([1, 2, 3].map(() => project.json('sync')));
  expect(reports.filter(({ commit }) => commit !== null)).toHaveLength(1);
});

test('a location opened twice in one process shares its store, and loses no commit', async () => {
  const project = await createProject({}, TABLE);
  const [first, second] = await Promise.all([project.open(), project.open()]);
  await first.sync();
  await first.close();
  await project.sql('delete from t where id = 1');
  await second.sync();
  await second.close();
  expect(
    (await project.json('changes', 'poll', '--start', 'beginning')).blocks.map(({ changes }) => changes.length),
  ).toEqual([3, 1]);
});
