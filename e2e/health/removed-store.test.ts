import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { createProject, outcomes } from '../support/project.js';
import { SHOP, daemonConfig, httpTo, serveHere, verdict } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

test.each(quickOrSoak(['.'], ['.', 'store.duckdb']))(
  'a daemon that loses %s of its store says so, and harms no new one',
  async (part) => {
    const project = await createProject(daemonConfig(), SHOP);
    const folder = join(project.dir, '.tiptoe');
    const old = await serveHere(project);
    await old.post('sync');
    await rm(join(folder, part), { recursive: true });
    await project.sql('delete from orders where id = 1');
    const refused = [await old.post('sync'), await old.post('branches', { name: 'b' }), await old.get('/readyz')];
    expect(refused.map(verdict)).toEqual(Array(3).fill('503 unavailable'));
    const { body } = await old.get('/status');
    expect(body).toMatchObject({ ok: false, targets: [{ problems: [{ subject: 'sync', name: 'store' }] }] });
    expect((await old.get('/status')).body.targets[0].problems).toEqual(body.targets[0].problems);
    expect([await old.metric('ok'), existsSync(folder)]).toEqual([0, part !== '.']);

    const next = await project.serve();
    const { commit } = (await httpTo(next.url).post('sync')).body;
    const files = await readdir(folder);
    await old.stop();
    expect(await readdir(folder)).toEqual(files);
    // Its commit is then in the write-ahead log alone.
    await next.stop('SIGKILL');
    expect((await (await project.open()).snapshot()).head_commit_id).toBe(commit);
  },
);

test('a daemon starts on whatever a store left behind, and clears it', async () => {
  const project = await createProject(daemonConfig(), SHOP);
  const folder = join(project.dir, '.tiptoe');
  const parts = ['tmp/tiptoe-run-1/0.spool', 'spill/duckdb_temp_storage-0.tmp', `query/${'a'.repeat(24)}/t.duckdb`];
  for (const left of [parts, ['daemon.json', 'store.duckdb.wal', 'tmp/other']]) {
    await rm(folder, { recursive: true, force: true });
    for (const path of left.map((part) => join(folder, part))) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, 'left');
    }
    const daemon = await serveHere(project);
    expect(outcomes((await daemon.post('sync')).body).orders).toBe('read first_read');
    await daemon.stop();
    expect(left.filter((part) => existsSync(join(folder, part)))).toEqual([]);
  }
});
