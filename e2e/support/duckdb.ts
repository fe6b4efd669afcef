import { basename } from 'node:path';
import pLimit from 'p-limit';
import { openDuckdb } from '../../src/util/duckdb.js';
import { quoteName, quoteText } from '../../src/util/sql.js';

/** Statements that could change the instance, and not only the file. */
const OUTLIVES_FILE = /(^|;)\s*(set|pragma|attach|load|use)\b/i;
// Starting threads takes longer than most statements here.
const SETTINGS = { threads: '1' };
/** Runs work while `runSql` has no file attached. */
export const inTurn = pLimit(1);
let shared;

async function rowsOf(instance, ...statements) {
  const connection = await instance.connect();
  try {
    let result;
    for (const sql of statements) result = await connection.runAndReadAll(sql);
    return result.getRowsJson();
  } finally {
    connection.closeSync();
  }
}

/** Opens the file, runs the statements and closes it. Gives the last statement's rows as arrays of JSON values. */
export async function runSql(path, sql) {
  const name = /^(?!main\.|temp\.|system\.|memory\.)([^.]+)\.duckdb$/.exec(basename(path))?.[1];
  if (!name || OUTLIVES_FILE.test(sql)) {
    const instance = await openDuckdb(path, SETTINGS);
    return rowsOf(instance, sql).finally(() => instance.closeSync());
  }
  // A new instance costs ten times as much as attaching the file to one that is there.
  return inTurn(async () => {
    const instance = await (shared ??= openDuckdb(':memory:', SETTINGS));
    const attach = `ATTACH ${quoteText(path)} AS ${quoteName(name)}; USE ${quoteName(name)}`;
    return rowsOf(instance, attach, sql).finally(() =>
      rowsOf(instance, `DETACH DATABASE IF EXISTS ${quoteName(name)}`),
    );
  });
}
