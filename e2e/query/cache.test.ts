import { readFile, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { beforeEach, expect, test, vi } from 'vitest';
import { holdShop, people, shop } from '../exclusions/support.js';
import { killAt } from '../support/kill.js';
import { tempDir } from '../support/project.js';
import { holdNext, serveHere, serveShop } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { cacheOf, filesIn, queryProcesses } from './support.js';

beforeEach(warmSources);

const EXCLUDING = { sync: { every: 'off' }, tables: ['*', { table: 'people', exclude: ['ssn'] }] };

/** The files under a folder that hold the excluded values. */
async function leaks(dir) {
  const files = await filesIn(dir);
  const contents = await Promise.all(files.map((file) => readFile(file, 'latin1').catch(() => '')));
  return files.filter((_, i) => contents[i].includes('SECRET-'));
}

async function queried(store, tables = shop()) {
  const mirror = await holdShop(store, tables, { sync: { every: 'off' } });
  const [temporary, elsewhere] = [await tempDir(), await tempDir()];
  vi.stubEnv('TMPDIR', temporary);
  await mirror.sync();
  return { ...mirror, elsewhere, cache: store === 'embedded' ? cacheOf(mirror.project) : temporary };
}

// The stores differ only in where the cache lies, which the next test tries on both.
test.each(quickOrSoak(['Postgres'], ['embedded', 'Postgres']))(
  'on the %s store an erasure takes every copy, also of a branch that nobody asks again, and a deleted branch takes its own',
  async (store) => {
    const mirror = await queried(store, { ...shop(), log: { ...people(), key: [] } });
    await mirror.use(async (location) => {
      for (const name of ['idle', 'gone']) await location.createBranch({ name });
      const asked = [...quickOrSoak([], ['main']), 'idle', 'gone'];
      for (const branch of asked) await location.query({ sql: 'from people, log', branch });
      expect(await leaks(mirror.cache)).toHaveLength(2 * asked.length);
      await location.deleteBranch('gone');
      expect(await leaks(mirror.cache)).toHaveLength(2 * (asked.length - 1));
    });
    await mirror.configure({ tables: [{ table: '*', exclude: ['ssn'] }] });
    await mirror.use(async (location) => {
      await location.sync();
      expect(await leaks(mirror.cache)).toEqual([]);
      const { rows } = await location.query({ sql: 'from people union all from log order by 1', branch: 'idle' });
      expect(rows).toEqual([
        ['1', 'n1'],
        ['1', 'n1'],
        ['2', 'n2'],
        ['2', 'n2'],
      ]);
    });
  },
);

test.each(['embedded', 'Postgres'])(
  'on the %s store a daemon neither serves nor keeps what is erased, even by another process or under a query',
  async (store) => {
    const mirror = await queried(store);
    await mirror.close();
    const daemon = await serveHere(mirror.project);
    await daemon.client.query({ sql: 'from people' });
    const [warm] = await queryProcesses();
    await rm((await leaks(mirror.cache))[0]);
    const held = holdNext(daemon.store, 'writeRows', 'after');
    const overtaken = daemon.client.query({ sql: 'from people order by 1' });
    await held.reached;
    expect(await leaks(mirror.cache)).toHaveLength(1);

    await mirror.configure(EXCLUDING);
    // On a shared store the sync stands for one on another machine, which cannot reach this cache.
    vi.stubEnv('TMPDIR', mirror.elsewhere);
    expect((await mirror.project.run('sync')).code).toBe(0);
    if (store === 'Postgres') await expect.poll(() => leaks(mirror.cache)).toEqual([]);
    else expect(await leaks(mirror.cache)).toEqual([]);
    held.release();
    expect((await overtaken).rows).toEqual([
      ['1', 'n1'],
      ['2', 'n2'],
    ]);
    expect([await leaks(mirror.cache), (await queryProcesses()).includes(warm)]).toEqual([[], false]);
  },
);

test('copies do not pile up on a machine that only reads a shared store', async () => {
  const mirror = await holdShop('Postgres');
  const [ofReader, ofWriter] = [await tempDir(), await tempDir()];
  vi.stubEnv('TMPDIR', ofReader);
  const reader = await mirror.project.open();
  vi.stubEnv('TMPDIR', ofWriter);
  for (const note of ['first', 'second']) {
    await mirror.write({ people: people({ note }) });
    await mirror.sync();
    const { rows } = await reader.query({ sql: 'select max(note) from people' });
    expect([rows, (await filesIn(ofReader)).length]).toEqual([[[note]], 1]);
  }
});

test('a copy is private, is kept until its table changes, and is rebuilt when deleted or damaged', async () => {
  const daemon = await serveShop();
  const cache = cacheOf(daemon.project);
  const spools = vi.spyOn(daemon.store, 'writeRows');
  const total = async () => (await daemon.client.query({ sql: 'select sum(total) from orders' })).rows[0][0];
  expect(await Promise.all([total(), total()])).toEqual(['30', '30']);
  await daemon.commit("update customers set name = 'x'");
  expect([await total(), spools.mock.calls.length]).toEqual(['30', 1]);
  await daemon.commit('update orders set total = 1');
  expect([await filesIn(cache), await total()]).toEqual([[], '2']);

  const [copy] = await filesIn(cache);
  for (const path of [cache, copy]) expect((await stat(path)).mode & 0o077).toBe(0);
  const { size } = await stat(copy);
  const damages = [
    () => rm(cache, { recursive: true }),
    () => truncate(copy, size >> 1),
    ...quickOrSoak([], [() => truncate(copy, 0), () => writeFile(copy, 'not a database')]),
    async () => writeFile(copy, (await readFile(copy)).fill(7, size - 200_000, size - 100_000)),
  ];
  for (const damage of damages) expect(await damage().then(total)).toBe('2');
  expect(await filesIn(cache)).toEqual([copy]);
});

test('a copy that a killed command left half written is never read, and is cleared', async () => {
  const mirror = await holdShop('embedded');
  await mirror.sync();
  await mirror.close();
  const env = killAt('before', 'src/typed/workbench.js', 'Workbench.run', { match: /^CHECKPOINT/ });
  expect((await mirror.project.start(['query', 'from people'], { env }).exited).signal).toBe('SIGKILL');
  expect((await mirror.project.json('query', 'select count(*) from people')).rows).toEqual([['2']]);
  expect(await filesIn(cacheOf(mirror.project))).toHaveLength(1);
});
