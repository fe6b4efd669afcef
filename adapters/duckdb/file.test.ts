import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readFile, readdir, rm, stat, statfs, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { openProbe } from '../../e2e/support/adapter-conformance.js';
import { runSql } from '../../e2e/support/duckdb.js';
import { soakTest } from '../../e2e/support/soak.js';
import { createSpool } from '../../src/source/spool.js';
import { copyDatabase, readFileToken } from './file.js';
import adapter from './index.js';

let dir, path;
beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), 'tiptoe-file-'));
  path = join(dir, 'shop.duckdb');
});
afterEach(async () => {
  vi.useRealTimers();
  await rm(dir, { recursive: true });
});

async function open(settings = {}) {
  const probe = await openProbe((context) =>
    adapter.open({ path, schema: 'main', read: 'copy', ...settings }, context),
  );
  onTestFinished(probe.close);
  return probe;
}
const ids = async (probe) => (await probe.read('t')).ids;

/** The source token as it will be once the last write has aged. */
async function settledToken(probe) {
  vi.setSystemTime(Date.now() + 3000);
  return probe.source.readSourceToken().finally(vi.useRealTimers);
}

/** Another process. It answers each line of SQL with `ok` or an error, and keeps the file open until the line `close`. */
function startOwner(file = path) {
  const script = `
    import { createInterface } from 'node:readline';
    import { DuckDBInstance } from '@duckdb/node-api';
    let instance, connection;
    for await (const sql of createInterface({ input: process.stdin })) {
      try {
        instance ??= await DuckDBInstance.create(process.argv[1]);
        connection ??= await instance.connect();
        if (sql !== 'close') await connection.run(sql);
        else connection = instance = void (connection.closeSync(), instance.closeSync());
        console.log('ok');
      } catch (error) {
        console.log(JSON.stringify(error.message));
      }
    }`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, file], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  onTestFinished(async () => {
    child.kill();
    await once(child, 'exit');
  });
  return async (sql) => {
    child.stdin.write(`${sql}\n`);
    return (await answers.next()).value;
  };
}

test('a commit that is only in the WAL moves the token and is read, also through a link', async () => {
  await runSql(path, 'create table t as select 1 as id');
  await mkdir(join(dir, 'links'));
  const link = join(dir, 'links', 'current.duckdb');
  await symlink(path, link);
  const owner = startOwner(link);
  const { mtimeMs } = await stat(path);
  const expected = ['1'];
  for (const probe of [await open(), await open({ path: link })]) {
    const before = await settledToken(probe);
    expect([typeof before, await settledToken(probe)]).toEqual(['string', before]);
    expected.push(String(expected.length + 1));
    expect(await owner(`insert into t values (${expected.length})`)).toBe('ok');
    expect(await settledToken(probe)).not.toBe(before);
    expect(await ids(probe)).toEqual(expected);
  }
  expect((await stat(path)).mtimeMs).toBe(mtimeMs);
});

test('there is no source token just after a write, and reading one makes no copy', async () => {
  await runSql(path, 'create table t (id int)');
  const probe = await open();
  vi.setSystemTime((await stat(path)).ctimeMs + 1900);
  expect(await probe.source.readSourceToken()).toBeNull();
  expect(await probe.leftovers()).toEqual([]);
});

test('A, B, A: a run reads one state, and its token names that state', async () => {
  await runSql(path, 'create table t as select 1 as id');
  const probe = await open();
  const sourceA = await settledToken(probe);
  const { selection, token: a } = await probe.read('t');
  await runSql(path, 'update t set id = 2');
  const spool = createSpool(join(dir, 'spool'), selection);
  const { token } = await probe.run(async () => {
    await probe.source.listRelations(() => true);
    await runSql(path, 'update t set id = 1');
    return probe.source.scan({ ...selection, signal: new AbortController().signal }, spool);
  });
  expect(await readFile(spool.path, 'utf8')).toBe('"2"\t{"id":2}\t\n');
  expect(token).not.toEqual(a);
  expect(await probe.tokens(selection)).toEqual([a]);
  expect(await settledToken(probe)).not.toBe(sourceA);
});

soakTest('a writer that opens the file again and again never fails, and every copy is a committed state', async () => {
  await runSql(path, 'create table t as select range as id, 0 as n from range(2000)');
  const [probe, owner] = [await open(), startOwner()];
  const selection = await probe.select('t');
  const answers = new Set();
  let writing = true;
  const writer = (async () => {
    while (writing) for (const sql of ['update t set n = n + 1', 'close']) answers.add(await owner(sql));
  })();
  const states = new Set();
  try {
    while (states.size < 10) {
      const scan = await probe.scan(selection).catch((error) => expect(error.code).toBe('source_busy') && null);
      if (!scan) continue;
      const counters = new Set(scan.lines.map(({ values }) => values[1]));
      expect([scan.rows, counters.size]).toEqual([2000, 1]);
      states.add(...counters);
    }
  } finally {
    writing = false;
    await writer;
  }
  expect([...answers]).toEqual(['ok']);
  expect(await probe.leftovers()).toEqual([]);
});

test("a copy keeps its database's name, which a view may spell out", async () => {
  await runSql(path, "create table base as select 1 as id; create view t as from query_table('shop.main.base')");
  expect(await ids(await open())).toEqual(['1']);
});

test('read: direct reads a WAL, and writes neither it nor the file', async () => {
  const owner = startOwner();
  await owner('pragma disable_checkpoint_on_shutdown; create table t as select 1 as id');
  await owner('close');
  const contents = () => Promise.all([path, `${path}.wal`].map((file) => readFile(file, 'latin1')));
  const before = await contents();
  expect(await ids(await open({ read: 'direct' }))).toEqual(['1']);
  expect((await contents()).map((bytes, i) => bytes === before[i])).toEqual([true, true]);
});

test('read: direct waits for the lock', async () => {
  const [probe, owner] = [await open({ read: 'direct' }), startOwner()];
  await owner('create table t as select 1 as id');
  await expect(probe.list()).rejects.toMatchObject({ code: 'source_busy' });
  await owner('close');
  expect(await ids(probe)).toEqual(['1']);
  expect(await owner('insert into t values (2)')).toBe('ok');
});

test("inside the owner's process, the owner keeps its lock", async () => {
  const instance = await DuckDBInstance.create(path);
  const connection = await instance.connect();
  try {
    await connection.run('create table t as select 1 as id');
    const probe = await open();
    await settledToken(probe);
    expect(await ids(probe)).toEqual(['1']);
    await expect((await open({ read: 'direct' })).list()).rejects.toMatchObject({ code: 'source_busy' });
    expect(await startOwner()('select 1')).toMatch(/Could not set lock/);
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
});

const damaged = (change) => async () => {
  await runSql(path, 'create table t as select 1 as id');
  await writeFile(path, change(await readFile(path)));
};

test.each([
  ['missing', () => undefined, /does not exist/],
  ['a folder', () => mkdir(path), /is a folder/],
  ['empty', () => writeFile(path, ''), /is empty/],
  ['of another kind', () => writeFile(path, 'SQLite format 3\0'), /not a DuckDB database/],
  ['cut short', damaged((bytes) => bytes.subarray(0, 13_000)), /damaged/],
  ['corrupt', damaged((bytes) => bytes.fill(7, 12_288)), /damaged/],
])('a file that is %s gives one clear error and leaves nothing behind', async (_, make, problem) => {
  await make();
  const before = await readdir(dir);
  for (const read of ['copy', 'direct']) {
    const probe = await open({ read });
    const error = await probe.source.listRelations(() => true).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'source_failed', message: expect.stringMatching(problem) });
    expect(error.message).toContain(path);
    expect(error.message).not.toContain('scratch-');
    expect([await probe.leftovers(), await readdir(dir)]).toEqual([[], before]);
  }
});

test('no room for the copy is a clear error that leaves nothing behind', async () => {
  await runSql(path, 'create table t as select 1 as id');
  const script = `
    import { mkdtemp } from 'node:fs/promises';
    import adapter from ${JSON.stringify(new URL('./index.ts', import.meta.url))};
    const [projectDir] = process.argv.slice(1);
    const source = adapter.open({ path: 'shop.duckdb' }, { projectDir, makeScratchDir: () => mkdtemp(projectDir + '/s') });
    await source.listRelations(() => true).catch((error) => console.log(error.code, error.message));`;
  // A limit on file size refuses the write as a full disk does, and needs no privilege.
  const limited = ['-c', 'ulimit -f 100 && exec "$@"', 'sh', process.execPath, '--import=tsx', '--input-type=module'];
  const { stdout } = await promisify(execFile)('sh', [...limited, '-e', script, dir]);
  expect(stdout).toContain(`source_failed The disk has no space for a private copy of ${path}.`);
  expect(await readdir(dir)).toEqual(['shop.duckdb']);
});

/** Reading a pipe that nobody writes never ends. */
async function makeCopiesHang() {
  await runSql(path, 'create table t (id int)');
  await promisify(execFile)('mkfifo', [`${path}.wal`]);
}

test('a copy that takes too long says so', async () => {
  await makeCopiesHang();
  await expect(copyDatabase(path, join(dir, 'copy'), new AbortController().signal, 200)).rejects.toMatchObject({
    code: 'source_failed',
    message: expect.stringMatching(/took longer than .*read: direct/),
  });
});

test('close stops a copy that is running', async () => {
  await makeCopiesHang();
  const probe = await open();
  const listing = probe.source.listRelations(() => true).catch((error) => error);
  await expect.poll(probe.leftovers).toHaveLength(1);
  await probe.source.close();
  expect([(await listing).message, await probe.leftovers()]).toEqual([expect.stringContaining('run ended'), []]);
});

test('a file on a network file system has no source token', async () => {
  await runSql(path, 'create table t (id int)');
  vi.setSystemTime(Date.now() + 3000);
  expect(await readFileToken(path)).not.toBeNull();
  expect(await readFileToken(path, [(await statfs(dir)).type >>> 0])).toBeNull();
});
