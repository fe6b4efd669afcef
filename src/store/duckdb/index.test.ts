import { chmod, mkdir, mkdtemp, readFile, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { runSql } from '../../../e2e/support/duckdb.js';
import { quickFolder } from '../../../e2e/support/memory.js';
import { tempDir } from '../../../e2e/support/project.js';
import { storeConformance } from '../../../e2e/support/store-conformance.js';
import { DuckdbEngine } from './engine.js';
import { openEmbeddedStore } from './index.js';

storeConformance('embedded', async () => {
  const dir = await mkdtemp(join(quickFolder(), 'tiptoe-store-'));
  return {
    open: () => openEmbeddedStore(dir),
    sql: (sql) => runSql(join(dir, 'store.duckdb'), sql),
    remove: () => rm(dir, { recursive: true }),
  };
});

test('refuses a folder that holds other files, and leaves them alone', async () => {
  const dir = await tempDir();
  await mkdir(join(dir, 'tmp', 'notes'), { recursive: true });
  await expect(openEmbeddedStore(dir)).rejects.toMatchObject({ code: 'bad_config' });
  expect(await readdir(dir)).toEqual(['tmp']);
});

test("refuses a user's database that has the name of its file", async () => {
  const dir = await tempDir();
  await runSql(join(dir, 'store.duckdb'), 'create table meta (id int)');
  await expect(openEmbeddedStore(dir)).rejects.toMatchObject({ code: 'bad_config' });
  await runSql(join(dir, 'store.duckdb'), 'drop table meta');
  await mkdir(join(dir, 'tmp'));
  await expect(openEmbeddedStore(dir)).rejects.toMatchObject({ code: 'bad_config' });
  expect(await readdir(dir)).toEqual(['store.duckdb', 'tmp']);
});

test('its folder ignores itself in git, and is private like its file, however open they were made', async () => {
  const dir = await tempDir();
  const paths = [dir, join(dir, 'store.duckdb')];
  const modes = () => Promise.all(paths.map(async (path) => (await stat(path)).mode & 0o777));
  for (const opened of [[dir], paths]) {
    for (const path of opened) await chmod(path, path === dir ? 0o755 : 0o644);
    await (await openEmbeddedStore(dir)).close();
    expect(await modes()).toEqual([0o700, 0o600]);
    expect(await readFile(join(dir, '.gitignore'), 'utf8')).toBe('*\n');
  }
});

test('a read that began before a trim does not fail its reclaim', async () => {
  const dir = await tempDir();
  const engine = new DuckdbEngine(dir, dir);
  await engine.open();
  onTestFinished(() => engine.close());
  await engine.transaction((tx) => tx.run('CREATE TABLE t AS SELECT 1 AS v'));
  await engine.database.use(async (reader) => {
    await reader.run('BEGIN; FROM t');
    await engine.transaction((tx) => tx.run('UPDATE t SET v = 2'));
    await engine.reclaim();
  });
  expect(await engine.query('FROM t')).toEqual([{ v: 2 }]);
});

test('a parameter arrives as it is, and no error quotes one', async () => {
  const dir = await tempDir();
  const engine = new DuckdbEngine(dir, dir);
  await engine.open();
  onTestFinished(() => engine.close());
  const texts = ["'; DROP TABLE t; --", '$2 $& \\\' "', 'a\0'.repeat(2000), '', 'é\n😀', "'".repeat(100_000)];
  for (const value of [...texts, null, 0, -5, 2 ** 53 - 1, 1e21, 0.1 + 0.2, -1e-9, Infinity]) {
    const rows = await engine.query(`SELECT '$1 it''s $2' AS "$1 ""$2", $2 AS value, 1-$1 AS less`, [-1, value]);
    expect(rows).toEqual([{ '$1 "$2': "$1 it's $2", value, less: 2 }]);
  }
  const error = await engine.query('SELECT $1 FROM lost', ['SECRET']).catch((thrown) => thrown);
  expect(error.message).toContain('lost does not exist');
  expect(inspect(error)).not.toContain('SECRET');
});
