import { expect, test } from 'vitest';
import { outcomes } from '../support/project.js';
import { quickOrSoak } from '../support/soak.js';
import { TARGET, holdShop } from './support.js';

/** Names are matched outside the store. */
const STORE = quickOrSoak('Postgres', 'embedded');

const table = (secret = 'ssn', plain = 'name') => ({
  key: ['id'],
  rows: [{ id: 1, [plain]: 'n', [secret]: 'SECRET' }],
});
const other = { key: ['id'], rows: [{ id: 1 }] };

/** By table: the target that first has it, its secret column then, its name and that column on main later, and what is excluded. */
const SPELLINGS = {
  column_was_small: ['main', 'ssn', ['column_was_small', 'SSN'], 'column_was_small.ssn'],
  column_was_capital: ['main', 'SSN', ['column_was_capital', 'ssn'], 'column_was_capital.ssn'],
  column_of_respelt: ['main', 'ssn', ['COLUMN_OF_RESPELT', 'ssn'], 'column_of_respelt.ssn'],
  respelt: ['main', 'ssn', ['RESPELT', 'ssn'], 'respelt'],
  column_of_dev: ['dev', 'ssn', ['column_of_dev', 'SSN'], 'column_of_dev.SSN'],
  table_of_dev: ['dev', 'ssn', ['TABLE_OF_DEV', 'ssn'], 'TABLE_OF_DEV.ssn'],
};

test('an exclusion erases every spelling of a column or a table, on every branch', async () => {
  const sources = { dev: {}, main: {}, later: {} };
  const config = { exclude: [], tables: ['*'] };
  for (const [name, [target, column, [laterName, laterColumn], excluded]] of Object.entries(SPELLINGS)) {
    const withSecret = (secret) => ({ key: ['id'], rows: [{ id: 1, [secret]: `SECRET_${name}` }] });
    sources[target][name] = withSecret(column);
    sources.later[laterName] = withSecret(laterColumn);
    const [ofTable, exclude] = excluded.split('.');
    if (exclude) config.tables.push({ table: ofTable, exclude });
    else config.exclude.push(ofTable);
  }
  const mirror = await holdShop(STORE, sources.dev);
  await mirror.sync({ target: 'dev' });
  for (const source of [sources.main, sources.later]) await mirror.write(source).then(() => mirror.sync());
  const holders = async () => new Set((await mirror.dump()).match(/(?<=SECRET_)\w+/g));
  expect(await holders()).toEqual(new Set(Object.keys(SPELLINGS)));
  await mirror.configure(config);
  await mirror.sync();
  expect((await mirror.sync()).erased).toBeUndefined();
  expect(await holders()).toEqual(new Set());
});

test('a listed column that is respelt is not erased and read again at every sync', async () => {
  const mirror = await holdShop(STORE, { people: table() }, { tables: [{ table: 'people', columns: ['id', 'name'] }] });
  await mirror.sync();
  await mirror.write({ people: table('ssn', 'NAME') });
  expect((await mirror.sync()).erased).toBeUndefined();
  expect(outcomes(await mirror.sync())).toEqual({ people: 'skipped token_unchanged' });
});

test("a name with main's schema does not keep erasing the table of a branch that is built in another", async () => {
  const targets = { main: { ...TARGET, schema: 'prod' }, dev: { ...TARGET, schema: 'dev' } };
  const mirror = await holdShop(STORE, { people: table(), other }, { targets, exclude: ['prod.people'] });
  await mirror.sync();
  await mirror.sync({ target: 'dev', accept: true });
  expect((await mirror.sync()).erased).toBeUndefined();
  expect(outcomes(await mirror.sync({ target: 'dev' })).people).toBe('skipped token_unchanged');
});
