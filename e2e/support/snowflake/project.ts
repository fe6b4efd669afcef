import { onTestFinished } from 'vitest';
import { readConfig } from '../../../src/location/adapters.js';
import { Host } from '../../../src/location/host.js';
import { sharedStore } from '../mirror.js';
import { createProject } from '../project.js';
import { postgresStore } from '../server.js';
import { startStandIn } from './index.js';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const PASSWORD = 'open-sesame';
export const SCAN = /^WITH/;
export const TOKENS = /LAST_CHANGE_COMMIT_TIME/;

/**
 * A project whose target is a stand-in with the database SHOP, in which `sql` has run. Unless it is `live`, the clock stands
 * at a midnight until the test moves it. The built command needs a live one.
 */
export async function snowflakeProject(sql, { target = {}, live = false, ...config } = {}) {
  const standIn = await startStandIn(live ? {} : { now: () => Date.UTC(2026, 0, 5) });
  onTestFinished(() => standIn.stop());
  /** Writes and leaves SYNC_WH asleep. */
  const load = (statements) => standIn.exec(statements, { warehouse: 'LOAD_WH' });
  await load(`create database shop; ${sql}`);
  // The graphs of a store share what it knows of a warehouse, so each has an account of its own.
  const { store, name = 'shop' } = config;
  const main = {
    ...{ adapter: 'snowflake', account: config.name ?? 'test', user: 'tiptoe', password: PASSWORD, role: 'reader' },
    ...{ database: 'shop', warehouse: 'sync_wh', access_url: standIn.url, ...target },
  };
  const project = await createProject({ targets: { main }, ...config });
  let held;
  return {
    ...project,
    configure: (next) => project.configure({ store, name, ...next }),
    standIn,
    load,
    main,
    wakes: () => standIn.warehouse.resumes.length,
    /** The statements that ran on a warehouse. */
    reads: () => standIn.statements.filter(({ warehouse }) => warehouse).map(({ sql }) => sql),
    open: (options) => project.open({ now: standIn.now, ...options }),

    /** Moves the clock and syncs as cron does, keeping nothing but the store. */
    async cron(ms, request = {}) {
      standIn.advance(ms);
      const location = await project.open({ now: standIn.now });
      return location.sync({ scheduled: true, ...request }).finally(() => location.close());
    },

    /** The location that `sync` uses. It stays open, which costs far less than `cron`. */
    location: () => (held ??= project.open({ now: standIn.now })),

    /** Moves the clock and runs a scheduled sync. */
    async sync(ms) {
      standIn.advance(ms);
      return (await this.location()).sync({ scheduled: true });
    },

    /** The graph as a daemon holds it. `tick` moves the clock and runs a scheduled sync. */
    async schedule() {
      const host = await Host.open(await readConfig(project.dir), { now: standIn.now });
      onTestFinished(() => host.close());
      const graph = host.graph();
      const tick = (ms, request = {}) => (standIn.advance(ms), graph.sync(request, { scheduled: true }));
      return { host, graph, tick };
    },
  };
}

/** The same on a Postgres store, where a sync costs less. The two stores share the code that plans, gates and keeps the ledger. */
export async function projectOnPostgres(sql, options = {}) {
  return snowflakeProject(sql, { store: await postgresStore(), ...options });
}

/** `projectOnPostgres` for the tests of a file, on a `sharedStore`. */
export function sharedProjects() {
  const newGraph = sharedStore();
  return (sql, options = {}) => snowflakeProject(sql, { ...newGraph(), ...options });
}
