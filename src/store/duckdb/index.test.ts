import { mkdir, readFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runSql } from '../../../e2e/support/duckdb.js';
import { tempDir } from '../../../e2e/support/project.js';
import { storeConformance } from '../../../e2e/support/store-conformance.js';
import { openEmbeddedStore } from './index.js';

storeConformance('embedded', async () => {
  const dir = await tempDir();
  return { open: () => openEmbeddedStore(dir), sql: (sql) => runSql(join(dir, 'store.duckdb'), sql) };
});

test('its folder ignores itself in git', async () => {
  const dir = await tempDir();
  await (await openEmbeddedStore(dir)).close();
  expect(await readFile(join(dir, '.gitignore'), 'utf8')).toBe('*\n');
});

test('refuses a folder that holds other files, and leaves them alone', async () => {
  const dir = await tempDir();
  await mkdir(join(dir, 'tmp'));
  await expect(openEmbeddedStore(dir)).rejects.toMatchObject({ code: 'bad_config' });
  expect(await readdir(dir)).toEqual(['tmp']);
});
