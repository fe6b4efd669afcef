import { cp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import duckdb from '../../adapters/duckdb/index.js';
import { ManifestFile } from '../../src/config/dbt/manifest.js';
import { ageFiles } from '../support/clock.js';
import { STORES, sharedStore } from '../support/mirror.js';
import { DUCKDB_TARGET, createProject, outcomes } from '../support/project.js';
import { FOREVER, SHOP, daemonConfig, holdNext, serveHere, verdict } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const newGraph = sharedStore();

const QUICK = { configStillMs: 30 };
const OTHER = { adapter: 'duckdb', path: 'other.duckdb' };
const SECRET = "create table people (id int primary key, ssn text); insert into people values (1, '123-45')";
const NO_SSN = { tables: ['*', { table: 'people', exclude: 'ssn' }] };

const types = (report) => Object.keys(outcomes(report));
const breakFile = ({ dir }) => writeFile(join(dir, 'tiptoe.yaml'), 'targets: [');
const commits = async (shop, path = 'commits', query = {}) => (await shop.get(path, query)).body.commits?.length;

describe.for(quickOrSoak(['embedded'], Object.keys(STORES)))('on the %s store', (kind) => {
  /** A project whose `edit` rewrites its file, keeping the store. */
  async function editable(config = {}, sql = SHOP, given = undefined) {
    const store = given ?? (await STORES[kind]());
    const project = await createProject(daemonConfig({ ...store, ...config }), sql);
    return { ...project, edit: (next = {}) => project.configure(daemonConfig({ ...store, ...next })) };
  }

  /** The same for a test with no daemon, where any store will do. */
  const editableAlone = (config) => editable(config, SHOP, quickOrSoak(newGraph(), undefined));

  test('a sync that is asked for while the file changes waits, and takes what was saved last', async () => {
    const project = await editable({}, SECRET);
    const shop = await serveHere(project);
    await project.edit({ tables: '*' });
    const sync = shop.post('sync', { force: true });
    await sleep(300);
    const savedAt = performance.now();
    await project.edit(NO_SSN);
    expect((await shop.poll({ start: 'beginning' })).body.blocks).toEqual([]);
    expect((await sync).body.ok).toBe(true);
    expect(performance.now() - savedAt).toBeGreaterThanOrEqual(1000);
    expect((await shop.post('changes/baseline')).text).toContain('"data":{"id":1}');
  });

  test('a sync that was queued behind another takes the file as it is at its turn', async () => {
    const project = await editable();
    const shop = await serveHere(project, QUICK);
    const publish = holdNext(shop.store, 'publish');
    const first = shop.graph.sync();
    await publish.reached;
    const second = shop.graph.sync();
    await project.sql(SECRET);
    await project.edit(NO_SSN);
    publish.release();
    await Promise.all([first, second]);
    expect((await shop.post('changes/baseline', { type: ['people'] })).text).toContain('"data":{"id":1}');
  });

  test('a reload does not wait, and ends the wait of a sync', async () => {
    const project = await editable();
    const shop = await serveHere(project, { configStillMs: FOREVER * 1000 });
    await project.edit({ tables: 'orders' });
    const sync = shop.post('sync');
    await sleep(50);
    await shop.reload();
    expect(types((await sync).body)).toEqual(['orders']);
  });

  test('targets come, move and go, and one that stays keeps its open source', async () => {
    const project = await editable();
    await project.sql(SECRET, OTHER.path);
    const opens = vi.spyOn(duckdb, 'open');
    const opened = () => opens.mock.calls.map(([{ path }]) => path);
    const shop = await serveHere(project, QUICK);
    await shop.post('sync');

    await project.edit({
      targets: { main: { ...DUCKDB_TARGET, max_staleness: '1h' }, pr: DUCKDB_TARGET },
      max_rows: 9,
    });
    expect(types((await shop.post('sync', { target: 'pr' })).body)).toEqual(['customers', 'orders']);
    expect((await shop.post('sync')).body.ok).toBe(true);
    expect(opened()).toEqual(['source.duckdb', 'source.duckdb']);

    const source = await opens.mock.results[1].value;
    source.close ??= () => undefined;
    const close = vi.spyOn(source, 'close');
    await project.edit({ targets: { main: DUCKDB_TARGET, pr: OTHER } });
    const moved = await shop.post('sync', { target: 'pr', accept: true });
    expect(outcomes(moved.body)).toMatchObject({ people: 'read first_read' });
    expect([opened().slice(2), close.mock.calls.length]).toEqual([['other.duckdb'], 1]);
    await shop.get('/metrics');

    await project.edit();
    expect(verdict(await shop.post('sync', { target: 'pr' }))).toBe('404 not_found');
    expect((await shop.get('/status')).body.targets.map(({ branch }) => branch)).toEqual(['main']);
    expect((await shop.get('/metrics')).text).not.toMatch(/failing_tables.*"pr"/);
    expect((await shop.get('branches')).body.branches).toEqual(['main', 'pr']);
  });

  test('the schedule follows the file, and an edit of something else starts no sync', async () => {
    ageFiles();
    const project = await editable();
    const shop = await serveHere(project, QUICK);
    const hourly = { sync: { every: '1h' } };
    await project.edit(hourly);
    await expect.poll(shop.runsOf).toBe(1);
    const targets = { main: DUCKDB_TARGET, pr: DUCKDB_TARGET };
    await project.edit({ ...hourly, targets });
    await expect.poll(() => shop.runsOf({ branch: 'pr' })).toBe(1);
    expect(shop.runsOf({ branch: 'main' })).toBe(1);

    await project.edit({ sync: { every: '20ms' } });
    await shop.afterRuns(3);
    await project.edit();
    // This one runs after any that had begun.
    await shop.post('sync');
    const runs = shop.runsOf();
    await sleep(300);
    expect([shop.runsOf(), shop.runsOf({ branch: 'pr' })]).toEqual([runs, 1]);
  });

  test('a broken file serves readers, syncs nothing and shows in status, until it is mended', async () => {
    ageFiles();
    const often = { sync: { every: '50ms' } };
    const project = await editable(often);
    const shop = await serveHere(project, QUICK);
    await expect.poll(() => commits(shop)).toBe(1);
    const faults = {
      'not valid YAML': () => breakFile(project),
      'There is no': () => rm(join(project.dir, 'tiptoe.yaml')),
      'unknown key exclud': () => project.edit({ ...often, exclud: 'orders' }),
      NEVER_SET: () => project.edit({ ...often, server: { actors: { a: { token: '${NEVER_SET}', allow: 'read' } } } }),
    };
    for (const [why, cause] of Object.entries(faults)) {
      await cause();
      const error = expect.stringContaining(why);
      expect((await shop.get('/status')).body).toMatchObject({ ok: false, targets: [{ ok: false, error }] });
      for (const job of ['sync', 'verify', 'doctor'])
        expect((await shop.post(job)).body).toMatchObject({ bad_config: true, error });
    }
    await project.sql('delete from orders');
    await sleep(300);
    expect([await commits(shop), (await shop.get('snapshot')).status]).toEqual([1, 200]);
    expect(shop.logs.filter(({ level, message }) => level === 'error' && /NEVER_SET/.test(message))).toHaveLength(1);

    await project.edit(often);
    await expect.poll(() => commits(shop)).toBe(2);
    expect((await shop.get('/status')).body.ok).toBe(true);
  });

  test('listed locations come, change, break and go, each by itself', async () => {
    const project = await editable();
    const finance = await createProject(daemonConfig({ name: 'finance' }), SHOP);
    const shop = await serveHere(project, QUICK);
    const sync = (graph) => shop.post(`/graphs/${graph}/sync`);
    const health = async () => (await shop.get('/status')).body;
    await breakFile(finance);
    await project.edit({ locations: [finance.dir] });
    expect(await health()).toMatchObject({ ok: false, error: expect.stringContaining(finance.dir) });

    await finance.configure(daemonConfig({ name: 'finance', tables: 'orders' }));
    expect(types((await sync('finance')).body)).toEqual(['orders']);
    await breakFile(finance);
    expect([(await sync('finance')).status, (await sync('shop')).status]).toEqual([500, 200]);
    expect(await commits(shop, '/graphs/finance/commits')).toBe(1);
    expect((await health()).targets.map(({ ok }) => ok)).toEqual([true, false]);

    await finance.configure(daemonConfig({ name: 'shop' }));
    expect((await sync('shop')).body.error).toContain('both named shop');
    await project.edit();
    expect([verdict(await sync('finance')), (await health()).ok]).toEqual(['404 not_found', true]);
  });

  test('actors, limits and history follow the file with no signal, and the store does not', async () => {
    let now = Date.now();
    const project = await editable();
    const shop = await serveHere(project, { ...QUICK, now: () => now });
    await shop.post('sync');
    now += 2 * 86_400_000;
    const server = { max_wait: '3s', actors: { app: { token: 'of-app', allow: ['read', 'sync'] } } };
    await project.edit({ server, history: '1d', store: 'elsewhere' });
    await expect.poll(async () => verdict(await shop.poll())).toBe('401 unauthorized');
    const app = shop.as('of-app');
    await expect.poll(async () => verdict(await app.poll({ start: 'beginning' }))).toBe('410 gone');
    const tooLong = await app.poll({ wait: 4 });
    expect([verdict(tooLong), tooLong.headers.get('tiptoe-max-wait')]).toEqual(['400 bad_request', '3']);
    expect((await app.post('sync')).body).toMatchObject({ ok: true, commit: null });
    expect(shop.logs).toContainEqual({ level: 'warn', message: expect.stringContaining('`store`') });
  });

  test('a location that stays open uses the file as it is, in sync, verify, doctor and status', async () => {
    const project = await editableAlone({ tables: 'orders' });
    const location = await project.open();
    await location.sync();
    await project.edit({ targets: { main: DUCKDB_TARGET, pr: DUCKDB_TARGET } });
    expect(types(await location.verify())).toContain('customers');
    expect(types(await location.sync({ target: 'pr' }))).toEqual(['customers', 'orders']);
    await project.edit({ targets: { main: OTHER } });
    expect((await location.doctor()).ok).toBe(false);

    await breakFile(project);
    await expect(location.sync()).rejects.toMatchObject({ code: 'bad_config' });
    expect([(await location.status()).ok, (await location.commits()).commits.length]).toEqual([false, 1]);
  });

  test('a sync with no daemon trims to a `history` that is set, also when it fails, and otherwise keeps all', async () => {
    let now = Date.now();
    const project = await editableAlone();
    const location = await project.open({ now: () => now });
    const kept = async () => (await location.commits()).commits.length;
    for (const id of [1, 2]) {
      await location.sync();
      await project.sql(`delete from orders where id = ${id}`);
      now += 40 * 86_400_000;
    }
    await location.sync();
    await project.edit({ history: '50d' });
    await location.sync({ dry_run: true });
    expect(await kept()).toBe(3);
    await location.sync();
    expect(await kept()).toBe(2);
    await project.edit({ history: '7d', tables: [] });
    await expect(location.sync()).rejects.toThrow('has no entries');
    expect(await kept()).toBe(1);
    await location.close();

    await project.edit({ history: '0s' });
    await project.sql('delete from customers');
    await project.json('sync');
    expect(await project.run('changes', 'poll', '--start', 'beginning')).toMatchObject({ code: 1, stdout: '' });
  });

  test('with `history` unset, a daemon keeps 30 days', async () => {
    let now = Date.now();
    const shop = await serveHere(await editable(), { now: () => now });
    await shop.graph.sync();
    now += 2 * 86_400_000;
    await shop.commit('delete from orders');
    now += 29 * 86_400_000;
    await shop.reload();
    await expect.poll(() => commits(shop)).toBe(1);
  });

  test('a changed dbt profile holds from the next sync, and an unchanged one costs no session or manifest', async () => {
    const project = await editable({ targets: { main: { dbt: {} } } }, undefined);
    const filter = (path) => !/(\.duckdb|\.tiptoe|tiptoe\.yaml)$/.test(path);
    await cp('fixtures/dbt-shop', project.dir, { recursive: true, filter });
    const useProfile = (path) =>
      writeFile(
        join(project.dir, 'profiles.yml'),
        stringify({ shop: { target: 'dev', outputs: { dev: { type: 'duckdb', path } } } }),
      );
    const [opens, manifests] = [vi.spyOn(duckdb, 'open'), vi.spyOn(ManifestFile.prototype, 'read')];
    await useProfile('absent/shop.duckdb');
    await project.sql('create table customers as select 1 customer_id', 'shop.duckdb');
    const shop = await serveHere(project, QUICK);
    expect((await shop.post('sync')).body.error).toContain('absent');

    await useProfile('shop.duckdb');
    expect(outcomes((await shop.post('sync')).body)).toMatchObject({ customers: 'read first_read' });
    await shop.post('sync');
    expect([opens.mock.calls.length, manifests.mock.calls.length]).toEqual([2, 2]);
  });
});

test('an edit ends the back-off of a failing target', async () => {
  const config = (main) => daemonConfig({ targets: { main }, sync: { every: '1h' } });
  const shop = await serveHere(await createProject(config(OTHER), SHOP), QUICK);
  await expect.poll(() => shop.metric('syncs_total', 'failed')).toBe(1);
  // The pause is now as long as after many failures.
  const now = Date.now();
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now - 3_600_000);
  onTestFinished(() => clock.mockRestore());
  await shop.project.configure(config(DUCKDB_TARGET));
  await expect.poll(() => commits(shop)).toBe(1);
});

test('in a fleet, a daemon whose file is broken leaves the syncs to the others', async () => {
  ageFiles();
  const config = daemonConfig({ ...(await STORES.Postgres()), sync: { every: '50ms' } });
  const broken = await serveHere(await createProject(config, SHOP), QUICK);
  await expect.poll(() => commits(broken)).toBe(1);
  await breakFile(broken.project);
  expect((await broken.get('/status')).body.ok).toBe(false);
  const targets = { main: { ...DUCKDB_TARGET, path: join(broken.project.dir, DUCKDB_TARGET.path) } };
  const sound = await serveHere(await createProject({ ...config, targets }), QUICK);
  await broken.project.sql('delete from orders');
  await expect.poll(() => commits(broken)).toBe(2);
  expect([(await sound.post('sync')).body.ok, (await sound.get('/status')).body.ok]).toEqual([true, true]);
});
