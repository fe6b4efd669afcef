import { createHash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { killAt } from '../support/kill.js';
import { seeded } from '../support/random.js';
import { Replica } from '../support/replica.js';
import { serveHere } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { TARGET, follow, holdShop } from './support.js';

const MARKER = 'MARKER';
const STEPS = quickOrSoak(8, 14);
const SEEDS = Array.from({ length: quickOrSoak(1, 300) }, (_, i) => i + 1);
const STORE = 'src/store/sql/sql-store.js';

/** Three tables whose column `secret` holds the marker, and a config that may key, link or sort by it. */
function createWorld(random) {
  let written = 0;
  const row = (id) => ({
    id,
    person: 1 + random.below(3),
    secret: `${MARKER}-${++written}`,
    v: { secret: random.below(3) },
  });
  const table = (more) => ({ rows: [1, 2, 3].map(row), ...more });
  const make = { people: () => table({ key: ['id'] }), orders: () => table({ key: ['id'] }), visits: () => table({}) };
  const tables = Object.fromEntries(Object.entries(make).map(([name, create]) => [name, create()]));
  const entries = {};
  const set = (name, settings) => (entries[name] = { ...entries[name], ...settings });
  const has = (name) => tables[name] && 'secret' in tables[name].rows[0];
  const changes = {
    write: (name) =>
      tables[name]?.rows.splice(random.below(3), 1).forEach(({ id }) => {
        const next = row(id);
        tables[name].rows.push(has(name) ? next : { id, person: next.person, v: next.v });
      }),
    'drop or create': (name) =>
      name !== 'people' && (tables[name] ? Reflect.deleteProperty(tables, name) : (tables[name] = make[name]())),
    'drop the column': (name) => name !== 'people' && tables[name]?.rows.forEach((one) => delete one.secret),
    'fail or mend': (name) => tables[name] && (tables[name].error = tables[name].error ? undefined : `Bad ${MARKER}`),
    'repeat a row': (name) => tables[name]?.rows.push({ ...tables[name].rows[0] }),
    key: (name) => set(name, { key: random.pick([['secret'], ['id'], []]), cursor: undefined }),
    cursor: (name) => set(name, { key: ['id'], cursor: 'secret' }),
    edge: (name) =>
      set(name, {
        edges: random.pick([
          {},
          ...['secret', 'person'].map((columns) => ({ [`${name}_to`]: { columns, to: 'people' } })),
        ]),
      }),
  };
  const config = (more) => ({
    tables: ['*', ...Object.entries(entries).map(([name, entry]) => ({ table: `${name}*`, ...entry })), ...more],
  });
  return { tables, entries, changes, config };
}

async function everyAnswer(mirror) {
  await mirror.close();
  const daemon = await serveHere(mirror.project);
  const answers = [await daemon.get('/status'), await daemon.get('/metrics')];
  for (const branch of (await daemon.get('branches')).body.branches) {
    answers.push(await daemon.get('snapshot', { branch }), await daemon.post('changes/baseline', { branch }));
    const { commits } = (await daemon.get('commits', { branch })).body;
    for (const { graph_commit_id, counts } of commits)
      for (const { type } of counts)
        answers.push(await daemon.get(`commits/${graph_commit_id}/changes`, { type, schema: 'continue' }));
  }
  await daemon.stop();
  expect(answers.filter(({ status }) => status !== 200 && status !== 410)).toEqual([]);
  return answers.map(({ text }) => text).join();
}

/** A branch's rows by table, without ids and the marked column. */
const values = (rows) =>
  ['people', 'orders', 'visits'].map((type) =>
    Object.values(rows[type] ?? {})
      .map(({ id, person, v }) => JSON.stringify([id, person, v]))
      .sort(),
  );

test.each(SEEDS)(
  'seed %i: once its column is excluded nothing yields the marker, and every other value is intact',
  async (seed) => {
    const random = seeded(`marker ${seed}`);
    const world = createWorld(random);
    const store = seed % 2 === 0 ? 'embedded' : 'Postgres';
    const mirror = await holdShop(store, world.tables);
    const apply = (...more) =>
      Promise.all([mirror.write(world.tables), mirror.configure({ sync: { every: 'off' }, ...world.config(more) })]);
    const [early, late] = [new Replica(), new Replica()];
    const digests = new Set();
    await mirror.use(async (location) => {
      await location.sync();
      await follow(early, location);
    });
    for (let step = 0; step < STEPS; step++) {
      for (let i = 0; i < 2; i++)
        random.pick(Object.values(world.changes))(random.pick(['people', 'orders', 'visits']));
      await apply();
      await mirror.use(async (location) => {
        const target = random.pick(['main', 'main', 'dev']);
        const missing = (await location.sync({ target })).tables.filter(({ outcome }) => outcome === 'missing');
        if (missing.length > 0 && random.chance(0.6))
          await location.sync({ target, prune: true, tables: missing.map(({ type }) => type) });
        if (random.chance(0.15)) await location.createBranch({ name: `fork${step}`, from: target });
        if (random.chance(0.05)) await location.trimHistory({ before: '0s' });
        for await (const lines of location.baseline({ branch: target }))
          for (const [, image] of lines.matchAll(/"data":(\{.*MARKER.*\})\}$/gm))
            digests.add(createHash('md5').update(image).digest('hex'));
      });
    }

    const branches = await mirror.use((location) => location.branches());
    const before = await mirror.use(async (location) => {
      Object.assign(late, await Replica.fromBaseline(location.baseline()));
      return Promise.all(
        branches.map(async (branch) => {
          const keyed = (await location.snapshot(branch)).types.filter(({ key }) => key.includes('secret'));
          const rows = (await Replica.fromBaseline(location.baseline({ branch }))).toJSON();
          // A table whose ids are the column's values is erased whole.
          for (const { name } of keyed) rows[name] = {};
          return values(rows);
        }),
      );
    });

    expect((await mirror.dump()).includes(MARKER)).toBe(true);

    // The source is down, so all that happens to the mirror is the erasure.
    for (const name of Object.keys(world.entries)) world.entries[name] = {};
    await apply({ table: '*', exclude: ['secret'] });
    await rm(join(mirror.project.dir, TARGET.file));
    if (seed % 3 === 0) {
      const env = killAt(random.pick(['before', 'after']), STORE, 'SqlStore.erase');
      expect((await mirror.project.start(['sync', '--accept'], { env }).exited).signal).toBe('SIGKILL');
    }
    await expect(mirror.sync({ accept: true })).rejects.toThrow(/ENOENT/);

    const everything = (await mirror.bytes()) + (await mirror.dump()) + (await everyAnswer(mirror));
    expect([MARKER, ...digests].filter((text) => everything.includes(text))).toEqual([]);
    for (const [i, branch] of branches.entries()) expect(values(await mirror.rows(branch)), branch).toEqual(before[i]);

    for (const table of Object.values(world.tables))
      Object.assign(table, { error: undefined, rows: table.rows.slice(0, 3).map((row, id) => ({ ...row, id })) });
    await mirror.write(world.tables);
    expect((await mirror.sync({ accept: true })).tables.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
    const rows = await mirror.rows();
    await mirror.use(async (location) => {
      expect(
        (await location.verify()).tables.filter(({ type, outcome }) => type in world.tables && outcome !== 'equal'),
      ).toEqual([]);
      expect([await follow(late, location), late.toJSON()]).toEqual([true, rows]);
      if (await follow(early, location)) expect(early.toJSON()).toEqual(rows);
    });
  },
);
