import { beforeEach, describe, expect, test } from 'vitest';
import { createProject, outcomes } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';
import { holdShop, people, shop, usualStores } from './support.js';

beforeEach(warmSources);

const SLIPS = [
  [{ tables: [{ table: '*', exclude: ['snn'] }] }, /column snn.*nearest is ssn/],
  [{ tables: ['*', { table: 'people', exclude: ['ssn', 'nmae'] }] }, /column nmae.*nearest is name/],
  [{ tables: ['*', { table: 'peple*', exclude: ['ssn'] }] }, /column ssn, which no table under peple\* has/],
  [{ tables: [{ table: '*', exclude: ['people.ssn'] }] }, /column people.ssn/],
  [{ exclude: ['PEPLE'] }, /names PEPLE.*nearest is people/],
  [{ exclude: ['people.ssn'] }, /names people.ssn.*\{ table: people, exclude: \[ssn\] \}/],
  [{ exclude: ['ssn'] }, /If it is a column, put \{ table: "\*", exclude: \[ssn\] \}/],
  [{ tables: ['*', { table: 'peple', exclude: ['ssn'] }] }, /filters peple.*nearest is people/],
  [{ tables: ['*', { table: 'peple', columns: ['id'] }] }, /filters peple.*nearest is people/],
  [{ tables: ['*', { table: 'peple', where: 'id = 1' }] }, /filters peple.*nearest is people/],
  [{ tables: null }, /`tables` has no entries/],
  [{ tables: [] }, /`tables` has no entries/],
];

describe.each(usualStores())('on the %s store', (_, store) => {
  test('a plain name that matches nothing stops the sync, and doctor and verify, before any row is read', async () => {
    const mirror = await holdShop(store);
    for (const [config, message] of SLIPS) {
      await mirror.configure(config);
      await mirror.use(async (location) => {
        const refusal = { code: 'bad_config', message: expect.stringMatching(message) };
        for (const request of [{}, { force: true }, { dry_run: true }, { tables: ['orders'] }])
          await expect(location.sync(request)).rejects.toMatchObject(refusal);
        await expect(location.verify()).rejects.toMatchObject(refusal);
        expect((await location.doctor()).checks.at(-1)).toMatchObject({ result: 'failed', detail: refusal.message });
        expect([(await location.snapshot()).types, (await location.status()).ok]).toEqual([[], false]);
      });
    }
  });

  test('a slip beside a sound exclusion erases nothing', async () => {
    const mirror = await holdShop(store);
    await mirror.sync();
    await mirror.configure({ tables: [{ table: '*', exclude: ['name', 'snn'] }] });
    await expect(mirror.sync()).rejects.toMatchObject({ code: 'bad_config' });
    expect((await mirror.rows()).people[1]).toEqual(people().rows[0]);
  });

  test('a name that has matched once, on any branch, or that was accepted, may match nothing', async () => {
    const tables = ['*', { table: 'people', exclude: ['SSN'] }];
    const mirror = await holdShop(store, { ...shop(), salaries: people() }, { exclude: ['salaries', 'tmp_*'], tables });
    await mirror.sync();
    await mirror.write({ people: { key: ['id'], rows: [{ id: 1, name: 'n1' }] } });
    expect(outcomes(await mirror.sync())).toMatchObject({ people: 'read token_changed' });
    expect((await mirror.sync({ target: 'dev' })).ok).toBe(true);

    await mirror.configure({ exclude: ['salaries', 'later'], tables });
    await expect(mirror.sync()).rejects.toThrow(/names later/);
    await mirror.sync({ accept: true, tables: ['people'] });
    await expect(mirror.sync()).rejects.toThrow(/names later/);
    await mirror.sync({ accept: true });
    await mirror.write({ people: { key: ['id'], rows: [{ id: 1, name: 'n1' }] }, later: people() });
    expect(outcomes(await mirror.sync())).toEqual({ people: 'skipped token_unchanged', orders: 'missing' });
  });

  test('`columns` with every name commented out mirrors none', async () => {
    const mirror = await holdShop(store, shop(), { tables: [{ table: 'people', columns: null }] });
    expect((await mirror.sync()).tables).toMatchObject([
      { outcome: 'failed', error: expect.stringContaining('No column') },
    ]);
  });
});

test('the command exits 2 for a slip; columns take * and any letter case; an unselected schema counts', async () => {
  const project = await createProject(
    { tables: [{ table: '*', exclude: ['snn'] }] },
    `create table people as select 1 id, 'a' "name", 's' ssn, 's' "SSN_last4", 'x' "a*b", 'y' axb;
     create schema hr; create table hr.salaries as select 1 id`,
  );
  expect(await project.run('sync')).toMatchObject({ code: 2, stderr: expect.stringContaining('nearest is ssn') });
  expect((await project.run('doctor')).code).toBe(1);
  await project.configure({ exclude: ['hr.salaries'], tables: [{ table: '*', exclude: ['ssn*', 'a*b', 'none*'] }] });
  const location = await project.open();
  expect((await location.sync()).ok).toBe(true);
  const { blocks } = await location.poll({ start: 'beginning' });
  expect(blocks[0].changes[0].after.properties).toEqual({ id: 1, name: 'a', axb: 'y' });
});
