import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readConfig } from '../../src/location/adapters.js';
import { copyStore } from '../../src/location/copy.js';
import { silentLog } from '../../src/util/log.js';
import { openShop, people } from '../exclusions/support.js';
import { killAt } from '../support/kill.js';
import { connect, query } from '../support/postgres.js';
import { outcomes } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { daemonConfig, postgresStore, serveHere, verdict } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { openHooked, rows } from '../webhooks/support.js';
import { addOddRows, contentsOf, cutOffAt } from './support.js';

async function expectRefusal(project, to, code, error, ...flags) {
  const result = await project.run('store', 'copy', '--to', to, ...flags);
  expect(result, to).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(error) });
  expect(result.stderr).not.toContain('hunter2');
}

test('every table of the store, and every odd value, arrives on the way to Postgres and back', async () => {
  const mirror = await openShop('embedded');
  const { project } = mirror;
  // Past the length at which DuckDB's threads lose lines.
  await mirror.write({ people: { key: ['id'], rows: [{ id: 1, long: '"é\\\n'.repeat(300_000) }] } });
  await mirror.sync();
  await addOddRows(project, '.tiptoe');
  const original = await contentsOf(project, '.tiptoe');
  expect(Object.keys(original).filter((table) => original[table].length === 0)).toEqual([]);

  for (const store of [await postgresStore(), ...quickOrSoak([], ['between']), 'back']) {
    expect(await project.json('store', 'copy', '--to', store)).toMatchObject({ commits: 2 });
    expect(await contentsOf(project, store)).toEqual(original);
    await mirror.configure({ store });
  }
  const modes = await Promise.all(['back', 'back/store.duckdb'].map((path) => stat(join(project.dir, path))));
  expect(modes.map(({ mode }) => mode & 0o077)).toEqual([0, 0]);
  expect(await readdir(join(project.dir, 'back'))).toEqual(['.gitignore', 'store.duckdb']);
});

test('a store that is copied under a syncing daemon serves the same feed to an old cursor', async () => {
  const mirror = await openShop('embedded', { people: people() }, daemonConfig());
  const { project } = mirror;
  await project.json('token', '--new');
  const { token } = await project.json('token');
  const serve = () => serveHere(project, { noAuth: false, token });
  let daemon = await serve();
  let edits = 0;
  const commit = () => mirror.write({ people: people({ edit: edits++ }) }).then(() => daemon.client.sync());
  await commit();
  await daemon.client.createBranch({ name: 'first' });
  const { cursor } = await daemon.client.poll();

  for (const store of [await postgresStore(), ...quickOrSoak([], ['back'])]) {
    let isCopying = true;
    const copied = project.json('store', 'copy', '--to', store).finally(() => (isCopying = false));
    for (let i = 0; i < quickOrSoak(3, 8) && isCopying; i++) await commit();
    const { commits } = await copied;
    const { blocks } = await daemon.client.poll({ cursor });
    await daemon.stop();

    await mirror.configure(daemonConfig({ store }));
    daemon = await serve();
    const branches = await daemon.client.branches();
    // Each fork has one commit, and the cursor is past main's first.
    expect((await daemon.client.poll({ cursor })).blocks).toEqual(blocks.slice(0, commits - branches.length));
    expect((await daemon.client.sync()).ok).toBe(true);
    await daemon.client.createBranch({ name: `after-${branches.length}` });
    await commit();
    const replica = new Replica();
    await replica.catchUp(daemon.client);
    expect(replica.toJSON()).toEqual((await Replica.fromBaseline(daemon.client.baseline())).toJSON());
  }
  await expect.poll(project.leftovers).toEqual([]);
});

test('a commit that lands while a Postgres store is dumped is left out whole', async () => {
  const mirror = await openShop('Postgres', undefined, daemonConfig());
  const daemon = await serveHere(mirror.project);
  await daemon.graph.sync();
  const before = await contentsOf(mirror.project, mirror.base.store);
  const locker = await connect(mirror.base.store);
  await locker.query('begin; lock tiptoe.resumes');
  const copied = mirror.project.json('store', 'copy', '--to', 'copy');
  const waiting = "select from pg_locks where not granted and relation = 'tiptoe.resumes'::regclass";
  await expect.poll(() => query(mirror.base.store, waiting), { interval: 10 }).toHaveLength(1);
  await daemon.graph.createBranch({ name: 'late' });
  await locker.end();
  await copied;
  const { branches, types, versions } = await contentsOf(mirror.project, 'copy');
  expect(before).toMatchObject({ branches, types, versions });
});

test('the first sync of a copy reads nothing and is not held, also in a store that had been opened before', async () => {
  const mirror = await openShop('embedded', undefined, { tables: [{ table: '*', exclude: ['ssn'] }] });
  const use = (store) => mirror.configure({ store, tables: [{ table: '*', exclude: ['ssn'] }] });
  const stores = [await postgresStore(), 'back'];
  for (const store of stores) await use(store).then(() => mirror.use(() => undefined));
  await use('.tiptoe');
  await mirror.sync();
  for (const store of stores) {
    await mirror.project.json('store', 'copy', '--to', store);
    await use(store);
    const [report, found] = await mirror.use(async (location) => [
      await location.sync(),
      await location.rowEdges({ type: 'people', id: '1' }),
    ]);
    expect(outcomes(report)).toEqual({ orders: 'skipped token_unchanged', people: 'skipped token_unchanged' });
    expect(found.edges).toMatchObject([{ id: '7', properties: { total: 5 } }]);
  }
});

test('a webhook goes on in a copy from where it was, with nothing sent twice or lost', async () => {
  const { project, receiver, change, rehook } = await openHooked('embedded', { t: rows(1) }, { start: 'beginning' });
  await change({ t: rows(1) });
  receiver.answers.push(500);
  await change({ t: rows(2) });
  const store = await postgresStore();
  await project.json('store', 'copy', '--to', store);
  await rehook({ start: 'beginning' }, { store });
  await project.json('deliver');
  expect(receiver.changes()).toEqual(['insert t 0', 'insert t 1']);
  expect(receiver.requests[2].id).toBe(receiver.requests[1].id);
});

test('a killed copy leaves nothing that passes for a store, and can be made again, but only once', async () => {
  const { project } = await openShop('embedded', undefined, daemonConfig());
  await (await serveHere(project)).graph.sync();
  const url = await postgresStore();
  const points = {
    copy: killAt('before', 'node:fs/promises', 'rename', { match: /store\.duckdb$/ }),
    [url]: killAt('before', 'pg', 'Client.query', { match: /^COMMIT/ }),
  };
  for (const to of quickOrSoak(['copy'], ['copy', url]))
    expect((await project.start(['store', 'copy', '--to', to], { env: points[to] }).exited).signal).toBe('SIGKILL');
  const cut = cutOffAt(/^COMMIT/);
  const options = { signal: new AbortController().signal, log: silentLog };
  await expect(copyStore(await readConfig(project.dir), url, options)).rejects.toThrow('No copy was made');
  expect(cut.isReached).toBe(true);
  await expect.poll(project.leftovers).toEqual([]);
  expect(await query(url, "select from pg_namespace where nspname = 'tiptoe'")).toEqual([]);
  const reader = await openShop('embedded', undefined, { store: join(project.dir, 'copy') });
  await expect(reader.project.open()).rejects.toThrow(/holds other files/);
  for (const to of Object.keys(points)) {
    expect(await project.json('store', 'copy', '--to', to)).toMatchObject({ commits: 1 });
    await expectRefusal(project, to, 2, /not empty/);
  }
});

test('a place that cannot take the copy is refused, stays as it was, and no error shows a password', async () => {
  const mirror = await openShop('embedded');
  const { project } = mirror;
  await mirror.sync();
  const files = await readdir(project.dir);
  const absent = Object.assign(new URL(process.env.TIPTOE_TEST_POSTGRES_URL), {
    password: 'hunter2',
    pathname: 'absent',
  }).href;
  for (const refusal of [
    ['.', 2, /holds other files.*Point --to/],
    ['tiptoe.yaml', 2, /No copy was made/],
    ['.tiptoe', 2, /store's own folder/],
    ['.tiptoe/backup', 2, /store's own folder/],
    [absent, 1, /No copy was made.*--to URL/],
    ...['', 'mysql://u:hunter2@h/d', 'postgres:/u:hunter2@h', 'u:hunter2@h/d', 'host=h password=hunter2'].map((to) => [
      to,
      2,
      /must be a folder or/,
    ]),
    ['new', 2, /whole store/, '--graph', 'shop'],
    ['new', 2, /--server/, '--server', 'http://127.0.0.1:1'],
  ])
    await expectRefusal(project, ...refusal);
  expect(await readdir(project.dir)).toEqual(files);
});

test('a copy whose dump fails says why, and leaves no folder', async () => {
  const { project } = await openShop('embedded');
  const daemon = await serveHere(project);
  vi.spyOn(daemon.store.upkeep, 'dump').mockRejectedValue(new Error('The disk is full.'));
  expect(await project.run('store', 'copy', '--to', 'copy')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('disk is full'),
  });
  expect(existsSync(join(project.dir, 'copy'))).toBe(false);
});

test('no actor can have a daemon dump its store or drop a graph, whatever it is allowed', async () => {
  const { project } = await openShop('embedded');
  const { token } = await project.json('token');
  for (const options of [{ noAuth: true }, { noAuth: false, token }]) {
    const daemon = await serveHere(project, options);
    expect(verdict(await daemon.post('/local/dump', {}))).toBe('403 forbidden');
    expect(verdict(await daemon.post('/local/drop', { graph: 'old' }))).toBe('403 forbidden');
    await daemon.stop();
  }
});
