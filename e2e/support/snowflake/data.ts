import { unsupported } from './errors.js';
import { is, split } from './lexer.js';
import { definitionOf } from './metadata.js';
import { INTEGER, resultOf } from './results.js';
import { Translator } from './translate.js';
import { wireCell } from './types.js';

const TOKEN_FUNCTION = 'SYSTEM$LAST_CHANGE_COMMIT_TIME';
const KEPT_VERSIONS = 3;
const WRITES = { INSERT: 0x3100, UPDATE: 0x3200, DELETE: 0x3300, MERGE: 0x3400 };

const isBareCall =
  (wanted) =>
  ([name, argument, ...alias]) =>
    is(name, wanted) && argument?.items && alias.length === (is(alias[0], 'AS') ? 2 : Math.min(alias.length, 1));

/** Only bare calls for tokens and definitions are taken to need no warehouse. Even `SELECT 1` resumes it here. */
export async function select(nodes, account, session, statement) {
  const translator = new Translator(account, session);
  const calls = split(nodes.slice(1));
  const answer = (type, valueOf) => ({
    lines: [JSON.stringify(calls.map((call) => valueOf(call[1].items)))],
    columns: calls.map((call) => {
      return { name: call.length > 2 ? call.at(-1).text : `${call[0].text}('${call[1].items[0].text}')`, ...type };
    }),
  });
  if (calls.length > 0 && calls.every(isBareCall(TOKEN_FUNCTION))) {
    if (calls.length >= account.callsThatWake) account.useWarehouse(session, statement);
    return answer(INTEGER, (items) => translator.changeToken(items));
  }
  if (calls.length > 0 && calls.every(isBareCall('GET_DDL')))
    return answer({ type: 'TEXT' }, (items) => definitionOf(items, account, session));
  const query = translator.sql(nodes);
  const columns = await account.compile(query, translator.relations);
  if (statement.describeOnly) return { columns, lines: [] };
  account.useWarehouse(session, statement);
  const cells = columns.map((column, i) => wireCell(`c${i}`, column));
  const most = Number(statement.parameters.ROWS_PER_RESULTSET);
  const result = await account.run(
    `SELECT to_json([${cells}])::VARCHAR FROM (${query}) q(${columns.map((_, i) => `c${i}`)}) ${most ? `LIMIT ${most}` : ''}`,
  );
  const [lines = []] = await result.getColumns();
  return { columns, lines };
}

function translateWrite(reader, account, session) {
  const verb = reader.peek().text;
  const translator = new Translator(account, session);
  if (verb !== 'INSERT' && verb !== 'TRUNCATE') {
    translator.writesFirstSource = true;
    const sql = translator.sql(reader.until());
    return { verb, table: translator.relations[0], steps: [sql] };
  }
  const how = reader.expect('INSERT INTO', 'INSERT OVERWRITE INTO', 'TRUNCATE TABLE', 'TRUNCATE');
  reader.accept('IF EXISTS');
  const table = account.catalog.relation(reader.path(), session);
  const steps = how === 'INSERT INTO' ? [] : [`DELETE FROM ${table.storage}`];
  if (verb === 'TRUNCATE') return { verb: 'DELETE', table, steps };
  translator.relations.push(table);
  steps.push(`INSERT INTO ${table.storage} ${translator.sql(reader.until())}`);
  return { verb, table, steps };
}

/** Any write moves the table's token, even one that touches no row. */
export async function write(reader, account, session, statement) {
  const { verb, table, steps } = translateWrite(reader, account, session);
  if (!table?.storage) throw unsupported('writing to anything but a table');
  for (const sql of steps) await account.compile(sql);
  account.useWarehouse(session, statement);
  const before = { storage: account.nextName('version'), sinceMs: table.sinceMs };
  let changed;
  await account.run(`BEGIN; CREATE TEMP TABLE ${before.storage} AS FROM ${table.storage}`);
  try {
    for (const sql of steps) changed = (await account.run(sql)).rowsChanged;
  } catch (error) {
    await account.run('ROLLBACK');
    throw error;
  }
  const [[rows]] = await (await account.run(`COMMIT; SELECT count(*) FROM ${table.storage}`)).getRows();
  table.history.unshift(before);
  Object.assign(table, { rows: Number(rows), sinceMs: account.now(), lastCommitMs: account.stamp() });
  await account.forgetHistory(table, KEPT_VERSIONS);
  const name = `number of rows ${verb.toLowerCase().replace(/e?$/, 'ed')}`;
  return { ...resultOf([name], [{ [name]: changed }], { [name]: INTEGER }), statementTypeId: WRITES[verb] };
}
