// Runs the SQL that duckdb-1.ts sends, each time on a new connection with nothing attached.
import { DuckDBInstance, version } from 'duckdb-1';

const settings = { threads: '1', autoinstall_known_extensions: 'false', enable_external_file_cache: 'false' };
const opening = DuckDBInstance.create(':memory:', settings);

process.on('message', async (sql) => {
  const connection = await (await opening).connect();
  const answer = await connection.runAndReadAll(sql).then(
    (result) => ({ rows: result.getRowsJson() }),
    (error) => ({ error: error.message }),
  );
  const attached = await connection.runAndReadAll(
    'select database_name from duckdb_databases() where path is not null',
  );
  for (const [name] of attached.getRows()) await connection.run(`use memory; detach "${name}"`);
  connection.closeSync();
  process.send(version().startsWith('v1.') ? answer : { error: `This is DuckDB ${version()}` });
});
