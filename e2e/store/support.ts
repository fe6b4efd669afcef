import pg from 'pg';
import { vi } from 'vitest';
import { query } from '../support/postgres.js';

/** Text that a careless CSV would change. It also names the graph of the odd rows. */
export const ODD = ' odd\uFEFF\t"\x01\x01\'\r\n\\.\n\\N é🙂 ';
const ODD_VALUES = { integer: 2 ** 31 - 1, bigint: 2 ** 53 - 1, double: 0.1 + 0.2, boolean: true };

/** Runs SQL in a store that is given by its URL, or by its folder in the project. Rows are arrays. */
function runIn(project, store, sql) {
  if (!store.includes('://')) return project.sql(sql, `${store}/store.duckdb`);
  return query(store, `set search_path = tiptoe; ${sql}`).then((rows) => rows.map(Object.values));
}

/** The columns of each table, found without the product's help. It leaves out what only one engine has. */
async function tablesOf(project, store) {
  const tables = {};
  const columns = await runIn(
    project,
    store,
    `select table_name, column_name, lower(data_type), is_nullable from information_schema.columns
     where table_schema in ('main', 'tiptoe') and table_name not in ('leases', 'hash_recipe')
       and column_name not in ('id_hash', 'image_hash') order by ordinal_position`,
  );
  for (const [table, name, type, nullable] of columns)
    (tables[table] ??= []).push({ name, type: type.split(' ')[0], isNullable: nullable === 'YES' });
  return Object.entries(tables);
}

const namesOf = (columns) => columns.map(({ name }) => name).join();

/** Every table's rows, as sorted JSON. */
export async function contentsOf(project, store) {
  const tables = await tablesOf(project, store);
  const selects = tables.map(
    ([table, columns]) =>
      `select '${table}' as name, cast(to_json(t) as text) as row from (select ${namesOf(columns)} from ${table}) t`,
  );
  const contents = Object.fromEntries(tables.map(([table]) => [table, []]));
  for (const [table, row] of await runIn(project, store, selects.join(' union all ')))
    contents[table].push(JSON.stringify(JSON.parse(row)));
  for (const rows of Object.values(contents)) rows.sort();
  return contents;
}

/** Adds to every table but `meta` a row of one odd graph and branch. Text that may be NULL is empty. */
export async function addOddRows(project, store) {
  const literal = ({ type, isNullable }) =>
    `'${String(ODD_VALUES[type] ?? (isNullable ? '' : ODD)).replaceAll("'", "''")}'`;
  const inserts = (await tablesOf(project, store))
    .filter(([table]) => table !== 'meta')
    .map(([table, columns]) => `insert into ${table} (${namesOf(columns)}) values (${columns.map(literal).join()})`);
  await runIn(project, store, inserts.join(';'));
}

/** Cuts this process's connection to Postgres in place of the next statement that fits. To the server that is a killed process. */
export function cutOffAt(pattern) {
  const cut = { isReached: false };
  const send = pg.Client.prototype.query;
  const spy = vi.spyOn(pg.Client.prototype, 'query').mockImplementation(function (statement, ...rest) {
    if (pattern.test(statement.text ?? statement)) {
      spy.mockRestore();
      cut.isReached = true;
      this.connection.stream.destroy();
    }
    return send.call(this, statement, ...rest);
  });
  return cut;
}
