import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { thawStore } from '../../fixtures/store-dump.js';
import { STORES } from '../support/mirror.js';
import { query } from '../support/postgres.js';
import { outcomes } from '../support/project.js';
import { quickOrSoak } from '../support/soak.js';
import { holdShop } from './support.js';

const STEM = fileURLToPath(new URL('../../fixtures/stores/format-1/worn', import.meta.url));

async function openWorn(store) {
  const { source, tables, cursor, notes } = JSON.parse(await readFile(`${STEM}.json`))[store];
  const mirror = await holdShop(store, source, { tables });
  await thawStore(STEM, mirror.project.dir, mirror.base.store);
  const readNotes = async () =>
    (await mirror.use((location) => location.poll({ cursor, type: ['notes'] }))).blocks.flatMap(
      ({ changes }) => changes,
    );
  return { ...mirror, notes, readNotes };
}

// Holding is the same code on both stores, and e2e/store/migration.test.ts migrates each.
test.each(quickOrSoak(['Postgres'], Object.keys(STORES)))(
  'a worn %s store of format 1 is migrated, and its old secrets are held and then erased',
  async (store) => {
    const mirror = await openWorn(store);
    expect(await mirror.readNotes()).toEqual(mirror.notes);

    const held = { cards: 'failed held', notes: 'skipped token_unchanged', people: 'failed held', temp: 'failed held' };
    for (let i = 0; i < 2; i++) expect(outcomes(await mirror.sync())).toEqual(held);
    expect((await mirror.dump()).match(/SECRET-(people|cards|temp)/g)).toEqual(
      expect.arrayContaining(['SECRET-people', 'SECRET-cards', 'SECRET-temp']),
    );
    const rows = await mirror.rows();

    // The rows of main were clean already, so only its history changes and nothing is read again.
    const skipped = 'skipped token_unchanged';
    expect(outcomes(await mirror.sync({ accept: true }))).toEqual({ cards: skipped, notes: skipped, people: skipped });
    expect((await mirror.dump()).includes('SECRET')).toBe(false);
    expect([await mirror.rows(), await mirror.readNotes()]).toEqual([rows, mirror.notes]);
    expect((await mirror.rows('fork')).people).toEqual(rows.people);

    await mirror.configure({ tables: [{ table: '*', exclude: ['ssn', 'text'] }] });
    expect((await mirror.sync()).erased).toEqual([{ branch: 'main', type: 'notes', columns: ['text'] }]);
  },
);

test('a daemon of format 1 that is still running fails at its next write, and before it reads its source', async () => {
  const mirror = await openWorn('Postgres');
  await mirror.readNotes();
  const asOlder = (sql) =>
    query(mirror.base.store, `set application_name = 'tiptoe-store'; set search_path = tiptoe; ${sql}`);
  for (const write of ['update branches set revision = revision', 'update ledger set runs = runs + 1'])
    await expect(asOlder(write)).rejects.toThrow(/Upgrade tiptoe/);
  await expect(asOlder('select listing from listings')).rejects.toThrow(/does not exist/);
  expect(await asOlder('select name, revision from branches')).toHaveLength(2);
});
