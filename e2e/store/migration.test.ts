import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { beforeEach, expect, test } from 'vitest';
import { thawStore } from '../../fixtures/store-dump.js';
import { killAt } from '../support/kill.js';
import { STORES } from '../support/mirror.js';
import { createProject } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { contentsOf, cutOffAt } from './support.js';

beforeEach(warmSources);

const STEM = fileURLToPath(new URL('../../fixtures/stores/format-1/aged', import.meta.url));
const STATEMENTS = {
  Postgres: ['pg', 'Client.query'],
  embedded: ['@duckdb/node-api', 'DuckDBConnection.runAndReadAll'],
};

test.each(Object.keys(STORES))(
  'the %s store of format 1 that saw a trim, a prune, a reused type number and a retype is migrated through a kill',
  async (kind) => {
    const {
      writes,
      [kind]: { moments, feed },
    } = JSON.parse(await readFile(`${STEM}.json`));
    const { store } = await STORES[kind]();
    const project = await createProject({ store }, writes.join(';'));
    await thawStore(STEM, project.dir, store);
    const frozen = await contentsOf(project, store ?? '.tiptoe');
    // Three tables, and two numbers.
    expect(new Set(frozen.versions.map((row) => JSON.parse(row).type)).size).toBe(2);

    // By then, the pruned table's versions have been given a new number, and only the format is left to write.
    if (kind === 'Postgres' && quickOrSoak(true, false)) {
      const cut = cutOffAt(/^INSERT INTO meta/);
      await expect(project.open()).rejects.toThrow();
      expect(cut.isReached).toBe(true);
    } else {
      const env = killAt('after', ...STATEMENTS[kind], { match: /^DELETE FROM meta/ });
      expect(await project.start(['status'], { env }).exited).toMatchObject({
        signal: 'SIGKILL',
        stderr: expect.stringContaining('Migrating the store from format 1 to'),
      });
    }
    expect(await contentsOf(project, store ?? '.tiptoe')).toEqual(frozen);

    const location = await project.open();
    const [trimmed, floor] = moments;
    expect(await location.poll({ cursor: floor.cursor, schema: 'continue' })).toEqual(feed);
    await expect(location.poll({ cursor: trimmed.cursor })).rejects.toMatchObject({ code: 'gone' });
    await expect(location.rows({ type: 'people', id: ['1'], at: trimmed.commit })).rejects.toMatchObject({
      code: 'gone',
    });
    for (const { commit: at, rows } of moments.slice(1)) {
      expect((await Replica.fromBaseline(location.baseline({ at }))).toJSON()).toEqual(rows);
      for (const [type, byId] of Object.entries(rows)) {
        const found = await location.rows({ type, id: ['1', '2', '3'], at });
        expect(Object.fromEntries(found.rows.map(({ id, properties }) => [id, properties]))).toEqual(byId);
      }
    }

    const history = async (type, at) => {
      const { changes, complete } = await location.rowHistory({ type, id: '1', at });
      return [complete, ...changes.map(({ after }) => Object.values(after.properties)[1])];
    };
    expect(await history('people')).toEqual([false, 'high', '12', 12]);
    expect(await history('notes')).toEqual([false, 'uno', 'one']);
    expect(await history('temp', moments[2].commit)).toEqual([false, 'c']);

    const diff = async (from, to) => {
      const { types, changes } = await location.diff({ base_at: moments[from].commit, at: moments[to].commit });
      const reshaped = types.flatMap(({ schema_changes }) =>
        schema_changes.map(({ change, type }) => `${change} ${type}`),
      );
      return [...reshaped, ...changes.map(({ op, type, id }) => `${op} ${type} ${id}`)].sort();
    };
    expect(await diff(1, 2)).toEqual(['update people 1', 'update temp 1']);
    expect(await diff(2, 5)).toEqual([
      'delete temp 1',
      'delete temp 2',
      'insert notes 1',
      'insert notes 2',
      'type_added notes',
      'type_removed temp',
    ]);
    expect(await diff(6, 7)).toEqual(['delete people 2', 'update people 1']);

    // The source was in another folder when the store was frozen.
    expect(await location.sync({ accept: true })).toMatchObject({ ok: true, commit: null });
    const replica = await Replica.fromBaseline(location.baseline());
    await project.sql('create table later as select 1 id; delete from notes where id = 2');
    await location.sync();
    expect(Object.keys((await replica.catchUp(location), replica.toJSON())).sort()).toEqual([
      'later',
      'notes',
      'people',
    ]);
    expect(replica.toJSON()).toEqual((await Replica.fromBaseline(location.baseline())).toJSON());
  },
);
