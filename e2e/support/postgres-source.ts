import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import adapter from '../../adapters/postgres/index.js';
import { settings } from '../../adapters/postgres/settings.js';
import { openProbe } from './adapter-conformance.js';
import { findBinaries } from './postgres-cluster.js';
import { connect, createDatabase, startCluster } from './postgres.js';

// Fixtures for the adapter's tests. Each is cleaned up when the test that made it ends.

export async function privateCluster(options) {
  const cluster = await startCluster(options);
  onTestFinished(cluster.destroy);
  return cluster;
}

/** Runs SQL in another process while this one stands still, as it does under SIGSTOP. */
export function execBlocking(url, sql) {
  execFileSync(join(findBinaries(), 'psql'), ['--no-psqlrc', '--command', sql, url]);
}

export async function probeAt(url, more = {}) {
  const probe = await openProbe((context) => adapter.open(settings.parse({ url, ...more }), context));
  onTestFinished(probe.close);
  return {
    ...probe,
    sourceToken: () => probe.run(() => probe.source.readSourceToken()),
  };
}

/** A new database with `sql` run in it, and a probe that reads it as a role that can only SELECT. */
export async function seeded(sql, options = {}) {
  const database = await createDatabase(options);
  if (!options.cluster) onTestFinished(database.drop);
  await database.exec(sql);
  return {
    database,
    probe: await probeAt(database.readerUrl),
    /** Runs `statements` in a transaction that stays open. */
    async begin(statements) {
      const session = await connect(database.url);
      onTestFinished(() => session.end());
      await session.query(`begin; ${statements}`);
      return session;
    },
    /** The adapter's sessions that meet `condition`. */
    sessions: (condition = 'true') =>
      database.query(`select pid from pg_stat_activity where datname = current_database()
        and application_name = 'tiptoe' and backend_type = 'client backend' and ${condition}`),
  };
}
