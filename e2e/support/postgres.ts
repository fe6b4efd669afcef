import { randomBytes } from 'node:crypto';
import pg from 'pg';

export { startCluster } from './postgres-cluster.js';

/** A session of its own, for a test that holds a transaction or a lock open. */
export async function connect(url) {
  const client = new pg.Client(url);
  // Tests stop servers and drop databases under open sessions.
  client.on('error', () => {});
  await client.connect();
  return client;
}

/** Gives the rows of the last statement. Each call has its own session, so a server restart between calls is harmless. */
export async function query(url, sql, values) {
  const client = await connect(url);
  try {
    return [await client.query(sql, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

let sharedServer;

/** The shared server is never stopped, so one session serves all of a worker's tests. */
async function onSharedServer(sql) {
  sharedServer ??= new pg.Pool({ connectionString: process.env.TIPTOE_TEST_POSTGRES_URL, allowExitOnIdle: true }).on(
    'error',
    () => {},
  );
  return (await sharedServer.query(sql)).rows;
}

/**
 * An empty database on the shared server, or on `cluster`. `url` is the superuser's. `readerUrl` is that of the role
 * `reader`, which can only SELECT, also in the tables and schemas that are made later.
 */
export async function createDatabase({ cluster = null, encoding = 'UTF8' } = {}) {
  const serverUrl = cluster?.url ?? process.env.TIPTOE_TEST_POSTGRES_URL;
  const onServer = cluster ? (sql) => query(serverUrl, sql) : onSharedServer;
  const name = `tiptoe_${randomBytes(6).toString('hex')}`;
  const reader = `${name}_reader`;
  const password = randomBytes(12).toString('hex');
  const url = Object.assign(new URL(serverUrl), { pathname: name }).href;
  const [{ server_version_num }] = await onServer('show server_version_num');
  // From version 15 on the default logs every block, at twice the cost.
  const strategy = server_version_num >= 150_000 ? 'strategy file_copy' : '';
  await onServer(`create database ${name} template template0 encoding '${encoding}' locale 'C' ${strategy}`);
  await query(
    url,
    `create role ${reader} login password '${password}';
     alter default privileges grant select on tables to ${reader};
     alter default privileges grant usage on schemas to ${reader}`,
  );
  return {
    name,
    url,
    reader,
    readerUrl: Object.assign(new URL(url), { username: reader, password }).href,
    exec: async (sql) => void (await query(url, sql)),
    query: (sql, values) => query(url, sql, values),
    async drop() {
      await onServer(`drop database ${name} with (force)`);
      await onServer(`drop role ${reader}`);
    },
  };
}
