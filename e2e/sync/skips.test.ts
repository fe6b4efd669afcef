import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ageFiles } from '../support/clock.js';
import { openMirror, sharedStore } from '../support/mirror.js';
import { DUCKDB_TARGET, createProject, outcomes } from '../support/project.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

const TABLES = `create table a (id int primary key, v text, ts timestamp); create table b (id int primary key);
  insert into a values (1, 'x', '2024-01-01'), (2, 'y', '2024-06-01'); insert into b values (1), (2), (3)`;
const SKIPPED = 'skipped token_unchanged';
const JSON_ADAPTER = new URL('../../fixtures/json-adapter.js', import.meta.url);
const newGraph = sharedStore();

/** Another process, which runs a script with `open()` for the project's file. */
function owner(project, script) {
  const prelude = `import { DuckDBInstance } from '@duckdb/node-api';
    const open = async () => { const db = await DuckDBInstance.create(process.argv[1]); return [db, await db.connect()]; };`;
  const child = spawn(
    process.execPath,
    ['--input-type=module', '-e', prelude + script, join(project.dir, DUCKDB_TARGET.path)],
    { stdio: ['pipe', 'pipe', 'inherit'] },
  );
  onTestFinished(() => child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { line: async () => (await lines.next()).value, end: () => (child.stdin.end(), once(child, 'close')) };
}

test('nothing is read while tokens stand, and only the changed table after a write', async () => {
  warmSources();
  const project = await createProject({}, TABLES);
  const location = await project.open();
  expect(outcomes(await location.sync())).toEqual({ a: 'read first_read', b: 'read first_read' });
  const idle = await location.sync();
  const untouched = {
    outcome: 'skipped',
    reason: 'token_unchanged',
    scan: null,
    rows_read: 0,
    inserted: 0,
    updated: 0,
    deleted: 0,
    error: null,
  };
  expect(idle).toMatchObject({ graph: 'shop', branch: 'main', commit: null, warehouse: null });
  expect(idle.tables).toEqual([
    { type: 'a', ...untouched },
    { type: 'b', ...untouched },
  ]);

  await project.sql('delete from b where id = 2');
  const changed = await location.sync();
  expect(outcomes(changed)).toEqual({ a: SKIPPED, b: 'read token_changed' });
  expect(changed.tables[1]).toMatchObject({ scan: 'reconciling', rows_read: 2, deleted: 1 });
  await location.close();
  expect(await project.json('sync', '--force')).toMatchObject({
    commit: null,
    tables: [{ reason: 'forced', rows_read: 2 }, { reason: 'forced' }],
  });
});

test('an idle sync does not so much as copy the file, and a rebuild with the same content emits nothing', async () => {
  const project = await createProject({}, TABLES);
  ageFiles();
  const location = await project.open();
  await location.sync();
  await rm(join(project.dir, '.tiptoe', 'tmp'), { recursive: true });
  await writeFile(join(project.dir, '.tiptoe', 'tmp'), 'in the way of any copy or spool');
  expect(outcomes(await location.sync())).toEqual({ a: SKIPPED, b: SKIPPED });
  await location.close();

  await project.sql(`create table c (ts timestamp, v text, id int primary key);
    insert into c select ts, v, id from a order by id desc; drop table a; alter table c rename to a`);
  expect(await project.json('sync')).toMatchObject({
    commit: null,
    tables: [{ outcome: 'skipped' }, { outcome: 'skipped' }],
  });
});

test('a table is read in full again when the mirror lost even one row', async () => {
  warmSources();
  const { project, location: first } = await openMirror(TABLES, { tables: ['b', { table: 'a', cursor: 'ts' }] });
  await first.sync();
  const { cursor } = await first.poll();
  await first.close();
  await project.sql(`delete from versions where image like '%"x"%'`, '.tiptoe/store.duckdb');
  expect((await project.run('verify')).code).toBe(1);
  const location = await project.open();
  const repair = await location.sync();
  expect(outcomes(repair)).toEqual({ a: 'read mirror_lost_rows', b: SKIPPED });
  expect(repair.tables[0]).toMatchObject({ scan: 'reconciling', rows_read: 2, inserted: 1 });
  const { blocks } = await location.poll({ cursor });
  expect(blocks).toMatchObject([
    { changes: [{ op: 'insert', id: '1' }], schema_changes: [{ type: 'a', change: 'rows_restored' }] },
  ]);
  expect((await location.verify()).ok).toBe(true);
});

test("a reconciling scan does not skip on an incremental read's token", async () => {
  warmSources();
  const { project, location } = await openMirror(TABLES, { ...newGraph(), tables: [{ table: 'a', cursor: 'ts' }] });
  const sync = async () => (await location.sync()).tables[0];
  const reconcile = async () => (await project.json('sync', '--reconcile')).tables[0];
  await sync();
  await project.sql("update a set v = 'z' where id = 1");
  expect(await sync()).toMatchObject({ reason: 'token_changed', scan: 'incremental', rows_read: 1, updated: 0 });
  expect(await sync()).toMatchObject({ outcome: 'deferred', reason: 'reconcile_owed' });
  expect(await reconcile()).toMatchObject({ reason: 'reconcile_owed', scan: 'reconciling', updated: 1 });
  expect(await reconcile()).toMatchObject({ outcome: 'skipped' });
});

async function jsonProject(adapter) {
  const project = await createProject({
    ...newGraph(),
    targets: { main: { adapter, folder: 'data' } },
    tables: [{ table: '*', key: 'id' }],
  });
  await cp(JSON_ADAPTER, join(project.dir, 'json.mjs'));
  await mkdir(join(project.dir, 'data'));
  return {
    ...project,
    write: (name, rows) => writeFile(join(project.dir, 'data', `${name}.json`), JSON.stringify(rows)),
  };
}

test('an adapter with neither capability, loaded by path, is read every time and syncs correctly', async () => {
  const project = await jsonProject('./json.mjs');
  await project.write('t', [
    { id: 1, v: 'a' },
    { id: 2, v: 'b' },
  ]);
  expect((await project.json('sync')).tables).toMatchObject([{ reason: 'first_read', inserted: 2 }]);
  expect(await project.json('sync')).toMatchObject({ commit: null, tables: [{ reason: 'no_token', rows_read: 2 }] });
  await project.write('t', [
    { id: 2, v: 'B' },
    { id: 3, v: 'c' },
  ]);
  expect((await project.json('sync')).tables).toMatchObject([{ inserted: 1, updated: 1, deleted: 1 }]);
});

test('a token error reads that table, and a failure of the whole call reads all', async () => {
  const project = await jsonProject('./tokens.mjs');
  await writeFile(
    join(project.dir, 'tokens.mjs'),
    `import json from './json.mjs';
     const tokenOf = ({ relation }) => (relation.name === process.env.BROKEN ? new Error('no token today') : { value: '1' });
     const readRelationTokens = async (all) => (process.env.BROKEN === '*' ? Promise.reject(new Error('down')) : all.map(tokenOf));
     export default { open: (...given) => ({ ...json.open(...given), readRelationTokens }) };`,
  );
  for (const name of ['t', 'u']) await project.write(name, [{ id: 1 }]);
  const location = await project.open();
  const sync = async (broken) => (vi.stubEnv('BROKEN', broken), outcomes(await location.sync()));
  await sync('');
  expect(await sync('t')).toEqual({ t: 'read token_error', u: SKIPPED });
  expect(await sync('*')).toEqual({ t: 'read token_error', u: 'read token_error' });
});

test('a table that changes between its token and its scan, and then changes back, is read again', async () => {
  const project = await createProject({ ...newGraph(), targets: { main: { adapter: './detour.mjs' } } });
  await writeFile(
    join(project.dir, 'detour.mjs'),
    `const [tokens, scans] = [['b', 'b'], ['a', 'c', 'b']];
     const source = {
       identity: 'detour',
       schema: 's',
       tokensFromContent: true,
       listRelations: async () => [{ schema: 's', name: 't', kind: 'table' }],
       describeRelations: async () => [{ columns: [{ name: 'v', type: 'text' }] }],
       readRelationTokens: async () => [{ value: tokens.shift() }],
       async scan(_request, spool) {
         const value = scans.shift();
         return { rows: await spool.writeRows([[value]]), token: { value } };
       },
     };
     export default { open: () => source };`,
  );
  const location = await project.open();
  await location.sync();
  // Its token says b and its scan finds c. By the next sync it is b again.
  await location.sync();
  expect((await location.sync()).tables).toMatchObject([{ reason: 'token_changed', inserted: 1, deleted: 1 }]);
});

test('a writer that opens the file again and again during syncs never fails, and the file is never written by a sync', async () => {
  const { project, location } = await openMirror(TABLES);
  const writer = owner(
    project,
    `let writing = true, id = 10;
     process.stdin.resume().on('end', () => (writing = false));
     for (; writing; id++) {
       const [db, connection] = await open();
       await connection.run('insert into b values (' + id + ')');
       connection.closeSync(); db.closeSync();
       if (id === 10) console.log('writing');
       await new Promise((resolve) => setTimeout(resolve, 40));
     }
     console.log(id - 10);`,
  );
  await writer.line();
  for (let i = 0; i < quickOrSoak(3, 50); i++) expect((await location.sync()).ok).toBe(true);
  expect(await writer.end()).toEqual([0, null]);
  const written = Number(await writer.line());
  const bytes = await readFile(join(project.dir, DUCKDB_TARGET.path));
  await location.sync();
  expect((await location.verify()).tables).toMatchObject([
    { outcome: 'equal' },
    { outcome: 'equal', rows: 3 + written },
  ]);
  expect(bytes.equals(await readFile(join(project.dir, DUCKDB_TARGET.path)))).toBe(true);
  expect(await project.leftovers()).toEqual([]);
});

test('a file that its owner holds open is mirrored as committed, or with read: direct deferred', async () => {
  const project = await createProject({
    ...newGraph(),
    targets: { main: DUCKDB_TARGET, direct: { ...DUCKDB_TARGET, read: 'direct' } },
  });
  const holder = owner(
    project,
    `const [db, connection] = await open();
     await connection.run('create table t as select 1 id; begin; insert into t values (2)');
     console.log('open');
     process.stdin.resume().on('end', () => { connection.closeSync(); db.closeSync(); });`,
  );
  await holder.line();
  const location = await project.open();
  expect((await location.sync()).tables).toMatchObject([{ type: 't', inserted: 1 }]);
  expect(outcomes(await project.json('sync', '--target', 'direct'))).toEqual({ '*': 'deferred source_busy' });
  await holder.end();
  expect(outcomes(await location.sync({ target: 'direct' }))).toEqual({ t: 'read first_read' });
  expect((await location.status('direct')).targets[0].tables).toMatchObject([{ type: 't' }]);
});
