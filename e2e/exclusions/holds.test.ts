import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createProject, outcomes } from '../support/project.js';
import { quickOrSoak } from '../support/soak.js';
import { TARGET, holdShop, people, shop, usualStores } from './support.js';

const entry = (settings) => ({ tables: ['*', { table: 'people', ...settings }] });
const NO_SSN = entry({ exclude: ['ssn'] });
const renamed = { key: ['id'], rows: [{ id: 1, name: 'n1', ssn_number: 'SECRET-1' }] };
const columnsOf = (rows, type = 'people') => Object.keys(Object.values(rows[type] ?? {})[0] ?? {}).join();

/** The config at the first sync; what changes; what the error says; and the columns of `people` once it is accepted. */
const CASES = {
  'an excluded column is renamed': [
    NO_SSN,
    { source: { people: renamed } },
    /excluded ssn is gone.*new ssn_number/,
    'id,name,ssn_number',
  ],
  'one that a pattern excluded is renamed': [
    entry({ exclude: ['*sn'] }),
    { source: { people: renamed } },
    /may be a rename/,
    'id,name,ssn_number',
  ],
  'a column pattern would erase': [
    {},
    { config: entry({ exclude: ['ss*'] }) },
    /ssn would be erased.*on main, fork|on fork, main/,
    'id,name',
  ],
  'a table pattern would erase': [
    {},
    { config: { exclude: ['peo*'] } },
    /The table would be erased.*A name with \*/,
    '',
  ],
  'a pattern under columns would erase': [
    {},
    { config: entry({ columns: ['id', 'n*'] }) },
    /ssn would be erased/,
    'id,name',
  ],
  'a narrower columns gains a name': [
    entry({ columns: ['id', 'name'] }),
    { config: entry({ columns: ['id', 'ssn'] }) },
    /name would be erased.*gains ssn/,
    'id,ssn',
  ],
  'a new columns under a pattern has a typo': [
    {},
    { config: { tables: [{ table: '*', columns: ['id', 'nmae', 'person', 'total'] }] } },
    /name, ssn would be erased.*gains nmae/,
    'id',
  ],
  'a columns has slipped under the pattern above it': [
    { tables: [{ table: '*' }, { table: 'orders', columns: ['id'] }] },
    { config: { tables: [{ table: '*', columns: ['id'] }] } },
    /name, ssn would be erased.*A name with \*/,
    'id',
  ],
  'a column is renamed just as it is excluded': [
    {},
    { config: NO_SSN, source: { people: renamed } },
    /excluded ssn is gone.*new ssn_number/,
    'id,name,ssn_number',
  ],
  'a key column would be erased': [
    {},
    { config: entry({ key: 'ssn', exclude: ['id'] }) },
    /Ids hold the values of id/,
    'name,ssn',
  ],
  'an excluded column would come back': [NO_SSN, { config: {} }, /ssn would be mirrored.*half saved/, 'id,name,ssn'],
  'an excluded table would come back': [{ exclude: ['people'] }, { config: {} }, /It would be mirrored/, 'id,name,ssn'],
  'columns is lost': [
    entry({ columns: ['id'] }),
    { config: entry({}) },
    /lost its `columns`, so name, ssn/,
    'id,name,ssn',
  ],
  'one exclusion is swapped for another': [
    NO_SSN,
    { config: entry({ exclude: ['name'] }) },
    /ssn would be mirrored/,
    'id,ssn',
  ],
};

// Holding is the same code on both stores, and erasing has tests of its own on each.
describe.each(usualStores())('on the %s store', (_, store) => {
  test.each(Object.entries(CASES))(
    'held until accepted: %s',
    async (_, [first, { source, config }, message, after]) => {
      const mirror = await holdShop(store, shop(), first);
      await mirror.sync();
      await mirror.use((location) => location.createBranch({ name: 'fork' }));
      const before = [(await mirror.rows()).people, (await mirror.rows('fork')).people];
      const orders = { ...shop().orders, links: {}, rows: [{ id: 8, person: 2, total: 6 }] };
      await mirror.write({ people: people({ name: 'newer' }), orders, ...source });
      if (config) await mirror.configure(config);

      const held = { type: 'people', outcome: 'failed', reason: 'held', error: expect.stringMatching(message) };
      await mirror.use(async (location) => {
        // The second sync finds what the first has remembered.
        for (const request of [{ dry_run: true }, {}, {}]) {
          const report = await location.sync(request);
          expect([report.ok, report.erased, report.tables.at(-1)]).toMatchObject([false, undefined, held]);
        }
        expect([(await location.status()).ok, (await location.doctor()).ok]).toEqual([false, false]);
      });
      expect([(await mirror.rows()).people, (await mirror.rows('fork')).people]).toEqual(before);
      expect(Object.keys((await mirror.rows()).orders)).toEqual(['8']);

      expect((await mirror.sync({ accept: true, tables: ['PEOPLE'] })).ok).toBe(true);
      expect((await mirror.sync()).ok).toBe(true);
      expect(columnsOf(await mirror.rows())).toBe(after);
    },
  );

  test.each(quickOrSoak(['an excluded column is renamed', 'a column pattern would erase'], Object.keys(CASES)))(
    'neither force, nor naming the table, nor accepting another ends a hold: %s',
    async (name) => {
      const [first, { source, config = first }] = CASES[name];
      const mirror = await holdShop(store, shop(), first);
      await mirror.sync();
      const before = (await mirror.rows()).people;
      await mirror.write({ ...shop(), people: people({ name: 'newer' }), ...source });
      await mirror.configure(config);
      await mirror.sync({ accept: true, tables: ['orders'] });
      for (const request of [{}, { force: true }, { tables: ['people'] }]) {
        const report = await mirror.sync(request);
        expect([report.ok, report.erased, outcomes(report).people]).toEqual([false, undefined, 'failed held']);
      }
      expect((await mirror.rows()).people).toEqual(before);
    },
  );

  test('a hold ends by itself when the slip is mended, and a wider `columns` or a dropped column is none', async () => {
    const mirror = await holdShop(store, shop(), entry({ columns: ['id'] }));
    await mirror.sync();
    await mirror.configure({});
    expect(outcomes(await mirror.sync()).people).toBe('failed held');
    await mirror.configure(entry({ columns: ['id'] }));
    expect(outcomes(await mirror.sync()).people).toBe('skipped token_unchanged');
    await mirror.configure(entry({ columns: ['id', 'name', 'ssn*'], exclude: ['ssn'] }));
    expect(outcomes(await mirror.sync()).people).toBe('read shape_changed');
    await mirror.write({ ...shop(), people: renamed });
    expect(outcomes(await mirror.sync()).people).toBe('failed held');
    await mirror.configure(entry({ columns: ['id', 'name', 'ssn*'], exclude: ['ssn', 'ssn_number'] }));
    expect([(await mirror.sync()).ok, columnsOf(await mirror.rows())]).toEqual([true, 'id,name']);
  });

  test.each([[NO_SSN], [{ exclude: ['people'] }], [entry({ columns: ['id'] })]])(
    'a table that comes as one with exclusions goes is held: %j',
    async (config) => {
      const mirror = await holdShop(store, { people: people() }, config);
      await mirror.sync();
      await mirror.write({ persons: people() });
      for (let i = 0; i < 2; i++) expect(outcomes(await mirror.sync()).persons).toBe('failed held');
      await mirror.sync({ accept: true });
      await mirror.write({ persons: people(), others: people() });
      expect(outcomes(await mirror.sync())).toMatchObject({
        persons: 'skipped token_unchanged',
        others: 'read first_read',
      });
    },
  );

  test('an erasure while the source is down is remembered, on every branch, against an older config', async () => {
    const mirror = await holdShop(store);
    for (const target of ['main', 'dev']) await mirror.sync({ target });
    await mirror.configure(NO_SSN);
    await rm(join(mirror.project.dir, TARGET.file));
    await expect(mirror.sync()).rejects.toThrow(/ENOENT/);
    await mirror.configure(entry({ exclude: ['name'] }));
    await expect(mirror.sync()).rejects.toThrow(/ENOENT/);
    await mirror.close();
    await mirror.write(shop());
    await mirror.configure({});
    for (const target of ['main', 'dev']) {
      expect(outcomes(await mirror.sync({ target })).people).toBe('failed held');
      expect(columnsOf(await mirror.rows(target))).toBe('id,name');
    }
  });

  test('a name does not erase its namesake in other letters', async () => {
    const tables = { people: people({ SSN: 'public' }), People: people() };
    const mirror = await holdShop(store, tables, { exclude: ['People'], ...NO_SSN });
    for (let i = 0; i < 2; i++) expect((await mirror.sync()).erased).toBeUndefined();
    await rm(join(mirror.project.dir, TARGET.file));
    await expect(mirror.sync()).rejects.toThrow(/ENOENT/);
    expect(columnsOf(await mirror.rows())).toBe('id,name,SSN');
  });

  test('a renamed column is held on a branch that is new, too', async () => {
    const mirror = await holdShop(store, shop(), NO_SSN);
    await mirror.sync();
    await mirror.write({ people: renamed });
    expect(outcomes(await mirror.sync({ target: 'dev' })).people).toBe('failed held');
  });

  test('a renamed table is held although it could not be described at first', async () => {
    const mirror = await holdShop(store, { people: people() }, NO_SSN);
    await mirror.sync();
    await mirror.write({ persons: { ...people(), hidden: 'locked' } });
    await mirror.sync();
    await mirror.close();
    await mirror.write({ persons: people() });
    expect(outcomes(await mirror.sync()).persons).toBe('failed held');
  });
});

test('of two processes on one store, the one without the exclusion stands down', async () => {
  const newer = await holdShop('Postgres');
  const file = join(newer.project.dir, TARGET.file);
  const older = await createProject({ ...newer.base, targets: { main: { ...TARGET, file } } });
  const location = await older.open();
  await location.sync();
  await newer.configure(NO_SSN);
  const { commit } = await newer.sync();
  for (let i = 0; i < 2; i++) {
    expect(await location.sync()).toMatchObject({ ok: false, commit: null });
    expect(await newer.sync()).toMatchObject({ ok: true, commit: null });
  }
  expect((await location.snapshot()).head_commit_id).toBe(commit);
});

test('a second checkout on one Postgres store neither reads nor erases, until that is accepted', async () => {
  const production = await holdShop('Postgres');
  await production.sync();
  await production.write({ ...shop(), people: people({ name: 'newer' }) });
  await production.sync();
  const before = await production.rows();
  const checkout = await createProject({ ...production.base, ...NO_SSN, history: '1ms' });
  await writeFile(
    join(checkout.dir, TARGET.file),
    JSON.stringify({ people: people({ name: 'dev' }), extra: people() }),
  );
  const location = await checkout.open();
  for (const request of [{}, { force: true }, { prune: true, tables: ['orders'] }]) {
    const { ok, tables } = await location.sync(request);
    expect([ok, tables.length > 0]).toEqual([false, true]);
    for (const { error } of tables) expect(error).toMatch(/mirrors .* would be replaced .* another checkout/);
  }
  expect([(await location.status()).ok, await production.rows()]).toEqual([false, before]);
  await production.use(async (own) => {
    expect((await own.status()).ok).toBe(true);
    expect((await own.poll({ start: 'beginning' })).blocks).toHaveLength(2);
  });
  expect(outcomes(await production.sync())).toEqual({
    orders: 'skipped token_unchanged',
    people: 'skipped token_unchanged',
  });

  await location.sync({ accept: true, tables: ['people'] });
  expect(outcomes(await location.sync())).toMatchObject({ people: 'skipped token_unchanged', extra: 'failed held' });
  await location.sync({ accept: true });
  expect(outcomes(await location.sync())).toMatchObject({ people: 'skipped token_unchanged', orders: 'missing' });
  expect((await production.sync()).ok).toBe(false);
});
