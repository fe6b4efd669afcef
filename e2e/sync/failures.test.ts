import { readFile, readdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { beforeEach, expect, test, vi } from 'vitest';
import { MemoryLimit } from '../../src/source/duckdb-memory.js';
import { openMirror, sharedStore } from '../support/mirror.js';
import { DUCKDB_TARGET, createProject, tempDir } from '../support/project.js';
import { runCommand, startCommand } from '../support/resident.js';
import { quickOrSoak, soakTest } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const newGraph = sharedStore();

/** Files past this many 512-byte blocks cannot be written, as on a disk that is full. */
const withRoomFor = (blocks) => ({ prefix: ['sh', '-c', `ulimit -f ${blocks}; exec "$@"`, 'sh'] });

async function synced(config = {}) {
  const project = await createProject(config, 'create table t as select range id, 0 v from range(10)');
  const history = async ({ afterSync = false } = {}) => {
    const location = await project.open();
    if (afterSync) await location.sync();
    return location.poll({ start: 'beginning' }).finally(() => location.close());
  };
  const before = await history({ afterSync: true });
  return {
    ...project,
    /** The sync fails with this one line, leaves no file behind and, once `mend` has run, the mirror as it was. */
    async expectFailure(code, message, { options, mend } = {}) {
      const TMPDIR = await tempDir();
      const how = { cwd: project.dir, env: { TMPDIR }, ...options };
      const result = await (options ? project.start(['sync'], how).exited : runCommand(['sync'], how));
      expect(result.stderr.trimEnd().split('\n')).toEqual([expect.stringMatching(message)]);
      expect([result.code, await project.leftovers(), await readdir(TMPDIR)]).toEqual([code, [], []]);
      await mend?.();
      expect(await history()).toEqual(before);
    },
  };
}

test('a bad config', async () => {
  const project = await synced();
  await project.configure({ tabels: [] });
  await project.expectFailure(2, /tiptoe.yaml, line 6: unknown key tabels. Did you mean tables\?/, {
    mend: () => project.configure({}),
  });
});

test('a missing file, then a corrupt one, and status says so until it is back', async () => {
  const project = await synced(newGraph());
  const path = join(project.dir, DUCKDB_TARGET.path);
  await rename(path, `${path}.away`);
  await project.expectFailure(1, /source.duckdb does not exist. Build it/);
  await writeFile(path, (await readFile(`${path}.away`)).fill(7, 4096));
  await project.expectFailure(1, /Cannot open .*source.duckdb.*restore or rebuild/);
  expect(await project.run('status')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('The last sync failed: Cannot open'),
  });
  await rename(`${path}.away`, path);
  const location = await project.open();
  expect([(await location.sync()).commit, (await location.status()).ok]).toEqual([null, true]);
});

test('an unknown column, and a repeated key', async () => {
  const graph = newGraph();
  const project = await synced({ ...graph, tables: [{ table: 't', key: 'id' }] });
  await project.sql('insert into t values (3, 1)');
  await project.expectFailure(1, /The key \(id\) of t is repeated: "3"/);
  await project.configure({ ...graph, tables: [{ table: 't', key: 'idd' }] });
  await project.expectFailure(1, /t has no column idd. The nearest is id/);
  const { code, stdout } = await project.run('sync', '--json');
  expect([code, JSON.parse(stdout).tables[0].outcome]).toEqual([1, 'failed']);
});

test('a full disk, whether the spool or the store meets it, and then recovery', async () => {
  const project = await synced();
  const view = (name, rows) => `create view ${name} as select range id, repeat('x', 1000) v from range(${rows});`;
  const options = withRoomFor(2400);
  await project.sql(view('wide', 2000));
  await project.expectFailure(1, /no space for the rows.*Free some disk space/, { options });
  // Each of these spools fits, and what the store makes of them all does not.
  await project.sql(`drop view wide; ${['a', 'b', 'c'].map((name) => view(name, 700)).join('')}`);
  await project.expectFailure(1, /The disk that holds .*\.tiptoe is full. The mirror is as it was/, { options });
  expect((await (await project.open()).sync()).commit).not.toBeNull();
});

test('a read that fails midway deletes nothing', async () => {
  const rows = quickOrSoak(10_000, 150_000);
  const mirror = await openMirror(
    `create table src as select range::text s from range(${rows}); create view t as select s::int id from src`,
    { ...newGraph(), tables: ['t'] },
  );
  await mirror.location.sync();
  await mirror.sql(`update src set s = 'x' where s = '${rows - 100}'`);
  expect(await mirror.location.sync()).toMatchObject({
    commit: null,
    tables: [{ outcome: 'failed', error: expect.stringMatching(/Could not convert/) }],
  });
  expect((await mirror.location.snapshot()).types[0].count).toBe(rows);
});

soakTest('a row is refused past the limit by name, and one just under it arrives whole', async () => {
  const mirror = await openMirror(
    "create view big as select repeat('x', 33 * 1024 * 1024) v; create view t as select 1 id, repeat('x', 31 * 1024 * 1024) v",
    { tables: ['big', { table: 't', key: 'id' }] },
  );
  expect((await mirror.sync()).tables).toMatchObject([
    { error: expect.stringMatching(/over the limit of 32 MiB/) },
    { inserted: 1 },
  ]);
  expect(mirror.rows()[1].v).toHaveLength(31 * 2 ** 20);
});

test('Ctrl-C stops a sync and leaves nothing', async () => {
  const project = await createProject(
    { tables: ['t'] },
    "create view t as select md5(range::text) v from range(100000000000) where v = ''",
  );
  // The copy's child process and instance must go too.
  const sync = startCommand(['sync'], { cwd: project.dir, env: { TIPTOE_TEST_WARM_SOURCES: '' } });
  await expect.poll(project.leftovers).not.toEqual([]);
  sync.child.kill('SIGINT');
  expect(await sync.exited).toMatchObject({ code: 1, stderr: 'tiptoe: Interrupted.\n' });
  expect(await project.leftovers()).toEqual([]);
});

soakTest('a table larger than the heap syncs while the daemon keeps answering', async () => {
  const rows = quickOrSoak(25_000, 250_000);
  const project = await createProject(
    { sync: { every: 'off' }, tables: [{ table: 't', key: 'id' }] },
    `create view t as select range id, repeat(md5(range::text), 128) v from range(${rows})`,
  );
  const { url } = await project.serve([], { env: { NODE_OPTIONS: '--max-old-space-size=96' } });
  for (const inserted of quickOrSoak([rows], [rows, 0])) {
    let report;
    const syncing = project.json('sync', '--force').then((result) => (report = result));
    while (!report) {
      expect((await fetch(`${url}/graphs/shop/changes`)).status).toBe(200);
      await Promise.race([syncing, new Promise((resolve) => setTimeout(resolve, 200))]);
    }
    expect(report.tables).toMatchObject([{ rows_read: rows, inserted, updated: 0 }]);
  }
});

soakTest('rows too long for the usual memory are still updated and served', async () => {
  // The quick run shrinks the rows and every memory limit alike.
  const shrink = quickOrSoak(8, 1);
  const { get } = Object.getOwnPropertyDescriptor(MemoryLimit.prototype, 'setting');
  const storeLimits = new Set();
  vi.spyOn(MemoryLimit.prototype, 'setting', 'get').mockImplementation(function () {
    const mb = parseInt(get.call(this));
    if (this.range.usualMb === 320) storeLimits.add(mb);
    return `${mb / shrink}MB`;
  });
  const rows = (v) =>
    `create or replace view t as select range id, repeat('${v}', ${(24 * 2 ** 20) / shrink}) v from range(4)`;
  const mirror = await openMirror(rows('a'), { tables: [{ table: 't', key: 'id' }] });
  await mirror.sync();
  await mirror.sql(rows('b'));
  expect((await mirror.sync()).changes).toHaveLength(4);
  expect([...storeLimits]).toContain(640);
});

test('status goes on showing a failure while the source is busy, and a wait ends with its table', async () => {
  let now = Date.now();
  const config = {
    targets: { main: { ...DUCKDB_TARGET, read: 'direct', max_staleness: '1h' } },
    tables: [{ table: '*', key: 'id' }],
  };
  const mirror = await openMirror(
    'create table t as from (values (1), (1)) v(id); create table u as select 1 id',
    config,
    { now: () => now },
  );
  const tables = async () => (await mirror.location.status()).targets[0].tables;
  await mirror.sync();
  const owner = await DuckDBInstance.create(join(mirror.project.dir, DUCKDB_TARGET.path));
  const connection = await owner.connect();
  await connection.run('drop table u');
  expect((await mirror.sync()).table.reason).toBe('source_busy');
  now += 2 * 3_600_000;
  expect(await tables()).toMatchObject([
    { outcome: 'failed', failing: true },
    { reason: 'source_busy', stale: true },
  ]);
  connection.closeSync();
  owner.closeSync();
  await mirror.sync();
  expect((await tables())[1]).toMatchObject({ outcome: 'missing', stale: false });
});
