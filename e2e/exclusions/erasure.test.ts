import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { CommitWriter } from '../../src/store/sql/commit-writer.js';
import { cacheOf, filesIn } from '../query/support.js';
import { killAt } from '../support/kill.js';
import { STORES, openMirror } from '../support/mirror.js';
import { createDatabase } from '../support/postgres.js';
import { createProject, outcomes } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { follow, holdShop, people, shop } from './support.js';

beforeEach(warmSources);

const NO_SSN = { tables: [{ table: '*', exclude: ['ssn'] }] };
const history = (mirror, query) =>
  mirror.use((location) => location.poll({ start: 'beginning', schema: 'continue', ...query }));
const notes = ({ blocks }) =>
  blocks.map(({ schema_changes = [] }) => schema_changes.map((c) => `${c.change} ${c.type}`));

describe.each(Object.keys(STORES))('on the %s store', (store) => {
  test('a column leaves rows, history and every branch; the rest of history stays, and readers stop at a boundary', async () => {
    const mirror = await holdShop(store);
    await mirror.sync();
    await mirror.sync({ target: 'dev' });
    await mirror.write({ ...shop(), people: { key: ['id'], rows: [{ id: 1, name: 'later', ssn: 'SECRET-3' }] } });
    await mirror.sync();
    await mirror.use((location) => location.createBranch({ name: 'fork' }));
    const { cursor, blocks } = await history(mirror);

    await mirror.configure(NO_SSN);
    const erased = ['main', 'dev', 'fork'].map((branch) => ({ branch, type: 'people', columns: ['ssn'] }));
    expect((await mirror.sync({ dry_run: true })).erased).toEqual(erased);
    expect(await mirror.dump()).toContain('SECRET');
    const report = await mirror.sync();
    expect([report.erased, outcomes(report)]).toEqual([
      erased,
      { orders: 'skipped token_unchanged', people: 'read shape_changed' },
    ]);
    expect(((await mirror.dump()) + (await mirror.bytes())).includes('SECRET')).toBe(false);

    const without = JSON.parse(JSON.stringify(blocks, (name, value) => (name === 'ssn' ? undefined : value)));
    const dropped = { kind: 'node', type: 'people', change: 'column_dropped', column: 'ssn', boundary: true };
    const last = {
      cause: expect.objectContaining({ graph_commit_id: report.commit }),
      changes: [],
      schema_changes: [dropped],
    };
    expect((await history(mirror)).blocks).toEqual([...without, last]);
    await expect(mirror.use((location) => location.poll({ cursor }))).rejects.toMatchObject({ code: 'conflict' });
    expect(await mirror.sync()).toMatchObject({ commit: null });
  });

  test('a table leaves with its edges, a dry run does not call it missing, and a reader meets no gap', async () => {
    const mirror = await holdShop(store);
    await mirror.sync();
    await mirror.configure({ exclude: ['orders'] });
    expect(await mirror.sync({ dry_run: true })).toMatchObject({
      tables: [{ type: 'people' }],
      erased: [{ type: 'orders', columns: null }],
      warnings: [],
    });
    await mirror.configure({ exclude: ['people'] });
    expect(await mirror.sync()).toMatchObject({
      ok: true,
      erased: [{ type: 'people', columns: null }],
      tables: [{ type: 'orders' }],
    });
    const page = await history(mirror);
    expect(notes(page).at(-1)).toEqual(['type_removed people', 'type_removed orders_person']);
    expect(page.blocks.flatMap(({ changes }) => changes.map(({ type }) => type.name))).toEqual(['orders']);
    expect(await mirror.dump()).not.toContain('SECRET');
  });

  test('a keyless table gets new ids, as its edges do, since the old ones digest the column', async () => {
    const rows = [1, 1, 2].map((person, i) => ({ person, ssn: `SECRET-${i}` }));
    const mirror = await holdShop(store, { people: people(), visits: { links: { person: 'people' }, rows } });
    await mirror.sync();
    const oldIds = Object.keys((await mirror.rows()).visits);
    const replica = new Replica();
    await mirror.use((location) => follow(replica, location));
    await mirror.configure(NO_SSN);
    expect((await mirror.sync()).tables[1]).toMatchObject({ outcome: 'read', rows_read: 3, inserted: 0, deleted: 0 });
    const { visits, visits_person } = await mirror.rows();
    expect([Object.keys(visits).sort(), Object.keys(visits).length]).toEqual([Object.keys(visits_person).sort(), 3]);
    await mirror.use((location) => follow(replica, location));
    expect(replica.toJSON()).toEqual(await mirror.rows());
    expect(await mirror.dump()).not.toMatch(RegExp(['SECRET', ...oldIds].join('|')));
  });

  test('the other fields keep their very text, whatever they hold, so the read that follows changes nothing', async () => {
    // Rows are stripped in windows of at most 32,768, by the same code on both stores.
    const count = quickOrSoak(store === 'embedded' ? 33_000 : 1, 70_000);
    const base = await STORES[store]();
    const { project, location } = await openMirror(
      `create table t as select range::int id, 'SECRET' "s""\\' || chr(31)", {'s': [{'s': '}],"s":\\'}]} nested, 1e21::double big,
         -0.0::double zero, 'a' || chr(0) || chr(31) || chr(9) || '😀\\' "text", 'SECRET' s, null::int "last" from range(300);
       create table many as select range::int id, 0 s from range(${count})`.replace("' || chr(31)", '\x1f'),
      { ...base, tables: [{ table: '*', key: 'id' }] },
    );
    await location.sync();
    await project.configure({ ...base, tables: [{ table: '*', key: 'id', exclude: ['s', 's"\\\x1f', 'last'] }] });
    expect((await location.sync()).tables).toMatchObject(
      [count, 300].map((rows_read) => ({ rows_read, inserted: 0, updated: 0, deleted: 0 })),
    );
  });
});

test.each(quickOrSoak(['Postgres'], Object.keys(STORES)))(
  'on the %s store a column that is brought back is read, though its token has not moved',
  async (store) => {
    const mirror = await holdShop(store);
    await mirror.sync();
    await mirror.configure(NO_SSN);
    await mirror.sync({ tables: ['orders'] });
    await mirror.configure({});
    await mirror.sync({ accept: true });
    expect((await mirror.rows()).people[1]).toEqual(people().rows[0]);
  },
);

describe('a sync', () => {
  async function syncedShop() {
    // Images are compressed. A watermark is not, so it shows whether the old blocks are gone.
    const mirror = await holdShop('embedded', shop(), { tables: [{ table: '*', cursor: 'ssn' }] });
    await mirror.sync();
    return mirror;
  }

  async function syncUntilKilled({ project }, env) {
    expect((await project.start(['sync'], { env }).exited).signal).toBe('SIGKILL');
  }

  async function expectCleared(mirror, interruptSync) {
    const file = join(mirror.project.dir, '.tiptoe', 'store.duckdb');
    const [{ cursor }, { birthtimeMs, ino }] = [await history(mirror), await stat(file)];
    expect((await mirror.bytes()).includes('SECRET')).toBe(true);
    await mirror.configure(NO_SSN);
    await interruptSync();
    expect((await mirror.sync()).ok).toBe(true);
    expect(notes(await history(mirror, { start: undefined, cursor }))).toEqual([['column_dropped people']]);
    expect((await mirror.bytes()).includes('SECRET')).toBe(false);
    const after = await stat(file);
    expect([after.ino === ino && after.birthtimeMs === birthtimeMs, after.mode & 0o777]).toEqual([false, 0o600]);
  }

  const FILE = /store\.duckdb$/;
  // The first and the last leave the store as it was before the erasure, and as it is after one.
  const POINTS = {
    'before the erasure commits': killAt('before', 'src/store/sql/commit-writer.js', 'CommitWriter.finish'),
    'before the new file is swapped in': killAt('before', 'node:fs/promises', 'rename', { match: FILE }),
    'after the swap': killAt('after', 'node:fs/promises', 'rename', { match: FILE }),
  };
  test.each(quickOrSoak(['before the new file is swapped in'], Object.keys(POINTS)))(
    'that is killed %s leaves a store that the next sync clears',
    async (point) => {
      const mirror = await syncedShop();
      await expectCleared(mirror, () => syncUntilKilled(mirror, POINTS[point]));
    },
  );

  test('that fails before the erasure commits leaves all of it to the next sync', async () => {
    const mirror = await syncedShop();
    await expectCleared(mirror, async () => {
      vi.spyOn(CommitWriter.prototype, 'finish').mockRejectedValueOnce(new Error('Stopped.'));
      await expect(mirror.sync()).rejects.toThrow('Stopped.');
      expect(await mirror.dump()).toContain('SECRET');
    });
  });

  test("that is killed after the erasure commits leaves queries' copies to the next command, and the store to the next sync", async () => {
    const mirror = await syncedShop();
    const copies = () => filesIn(cacheOf(mirror.project));
    await mirror.use((location) => location.query({ sql: 'from people' }));
    await expectCleared(mirror, async () => {
      await syncUntilKilled(mirror, killAt('after', 'src/store/sql/sql-store.js', 'SqlStore.erase'));
      expect(await copies()).toHaveLength(1);
      expect(await mirror.use(copies)).toEqual([]);
    });
  });
});

test('readers go on while the file is written anew, and no other process gets the store', async () => {
  const mirror = await holdShop('embedded');
  await mirror.sync();
  await mirror.configure(NO_SSN);
  const location = await mirror.use((open) => open);
  let isDone = false;
  const syncing = location.sync().finally(() => (isDone = true));
  const counts = new Set();
  while (!isDone) counts.add((await Replica.fromBaseline(location.baseline())).rows('people').size);
  expect([(await syncing).ok, [...counts]]).toEqual([true, [2]]);
  const script = `require('@duckdb/node-api').DuckDBInstance.create(process.argv[1]).catch((error) => console.log(error.message))`;
  const rival = mirror.project.start([script, join(mirror.project.dir, '.tiptoe', 'store.duckdb')], {
    bin: '-e',
    cwd: '.',
  });
  expect((await rival.exited).stdout).toContain('Could not set lock');
});

test('no error quotes a value once the config leaves something out, and earlier ones are erased', async () => {
  const { store } = await STORES.Postgres();
  const database = await createDatabase();
  onTestFinished(database.drop);
  const sql = `create table people (id int primary key, ssn text); insert into people values (1, 'SECRET');
    create view numbers as select ssn::int as n from people`;
  await database.exec(sql);
  const project = await createProject({}, sql);
  const targets = {
    main: { adapter: 'duckdb', path: 'source.duckdb' },
    pg: { adapter: 'postgres', url: database.readerUrl },
  };
  await project.configure({ store, targets });
  const location = await project.open();
  const answers = async () => {
    const all = [];
    for (const target of ['main', 'pg'])
      all.push(await location.sync({ target }), await location.doctor(target), await location.verify(target));
    all.push(await location.status());
    return JSON.stringify(all);
  };
  expect(await answers()).toContain('SECRET');
  await project.configure({
    store,
    targets,
    tables: ['*', { table: 'people', exclude: ['ssn'], where: 'ssn::int > 0' }],
  });
  const after = await answers();
  expect([after.includes('SECRET'), after.includes('"failed"')]).toEqual([false, true]);
});
