import { promisify } from 'node:util';

/** A plain session through the real driver, as any Snowflake user would open one. */
export async function connectDriver(options) {
  process.env.SNOWFLAKE_DISABLE_PLATFORM_DETECTION = 'true';
  const { default: snowflake } = await import('snowflake-sdk');
  snowflake.configure({ logLevel: 'OFF' });
  const connection = snowflake.createConnection(options);
  await promisify(connection.connect).call(connection);
  return {
    connection,
    query: (sqlText, more = {}) =>
      new Promise((resolve, reject) => {
        connection.execute({ sqlText, ...more, complete: (error, _, rows) => (error ? reject(error) : resolve(rows)) });
      }),
    close: () => promisify(connection.destroy).call(connection),
  };
}

export const connectToStandIn = ({ url }, options = {}) =>
  connectDriver({ accessUrl: url, account: 'test', username: 'writer', password: 'any', ...options });
