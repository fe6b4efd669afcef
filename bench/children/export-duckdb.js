// Bare export: DuckDB writes every table to a file as JSON lines.
import { DuckDBInstance } from '@duckdb/node-api';

const [file, out] = process.argv.slice(2);
const connection = await (await DuckDBInstance.create(file, { access_mode: 'READ_ONLY' })).connect();
for (const [table] of (await connection.runAndReadAll('SELECT table_name FROM duckdb_tables()')).getRows()) {
  await connection.run(`COPY ${table} TO '${out}/${table}.json' (FORMAT json)`);
}
