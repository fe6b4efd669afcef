import { once } from 'node:events';
import { createServer } from 'node:http';
import { Account } from './account.js';
import { Faults } from './faults.js';
import { lex, split } from './lexer.js';
import { Protocol } from './protocol.js';
import { Sessions } from './sessions.js';

/**
 * Starts a stand-in for Snowflake on loopback. It takes any login, and begins with no database and two suspended
 * warehouses, SYNC_WH and LOAD_WH. Its clock is `now` plus whatever `advance` has added.
 */
export async function startStandIn({ port = 0, now: baseNow = Date.now } = {}) {
  let advancedMs = 0;
  const now = () => baseNow() + advancedMs;
  const account = await Account.open(now);
  const sessions = new Sessions(now);
  const faults = new Faults();
  const protocol = new Protocol(account, sessions, faults);
  const server = createServer((request, response) => void protocol.serve(request, response));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const writer = { role: 'ACCOUNTADMIN', schema: 'PUBLIC', parameters: {} };

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /**
     * Runs statements as a writer, outside `statements`, and gives the last one's rows as wire cells. Pass
     * `{warehouse: 'LOAD_WH'}` to leave SYNC_WH asleep. `FROM TABLE(GENERATOR(ROWCOUNT => n))` fills a table fast.
     */
    async exec(sql, { warehouse = 'SYNC_WH' } = {}) {
      let result;
      for (const nodes of split(lex(sql), ';')) {
        const session = { ...writer, warehouse };
        result = await account.execute(nodes, session, { sql, parameters: {} });
        Object.assign(writer, session);
      }
      return result.lines.map((line) => JSON.parse(line));
    },
    now,
    advance(ms) {
      advancedMs += ms;
    },
    /** What drivers sent, as `{sql, tag, parameters, atMs, warehouse}`. The warehouse is null where none was used. */
    statements: protocol.statements,
    logins: protocol.logins,
    telemetry: protocol.telemetry,
    /** SYNC_WH, with its `state`, `resumes` and `credits`. */
    warehouse: account.warehouses.get('SYNC_WH'),
    warehouses: account.warehouses,
    /** Makes a statement with at least this many calls for commit times use the warehouse. */
    wakeOnTokens(calls) {
      account.callsThatWake = calls;
    },
    inject: (kind, options) => faults.inject(kind, options),
    clearFaults: () => faults.clear(),
    expireSessions: (how = 'master') => sessions.expire(how),
    openSessions: () => sessions.open.size,
    async stop() {
      server.close();
      server.closeAllConnections();
      await account.close();
    },
  };
}
