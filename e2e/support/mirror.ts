import { beforeAll, onTestFinished } from 'vitest';
import { createDatabase } from './postgres.js';
import { createProject } from './project.js';
import { Replica, brief } from './replica.js';

/** The config that puts a project on each store. */
export const STORES = {
  embedded: async () => ({}),
  async Postgres() {
    const database = await createDatabase();
    onTestFinished(() => database.drop());
    return { store: database.url };
  },
};

/** One Postgres store for the tests of a file. Gives a function that gives the config of a new graph there. */
export function sharedStore() {
  let database;
  let graphs = 0;
  beforeAll(async () => {
    database = await createDatabase();
    return () => database.drop();
  });
  return () => ({ store: database.url, name: `graph${++graphs}` });
}

/** `openMirror` on a `sharedStore`, for a file whose tests are not about the store. */
export function sharedMirrors() {
  const newGraph = sharedStore();
  return (sql, config, options) => openMirror(sql, { ...newGraph(), ...config }, options);
}

/** A DuckDB project open in this process, with a reader that checks every change against its copy. */
export async function openMirror(sql, config = {}, options = {}) {
  const project = await createProject(config, sql);
  const mirror = {
    project,
    location: await project.open(options),
    replica: new Replica(),
    sql: project.sql,
    rows: (type = 't') => Object.fromEntries(mirror.replica.rows(type)),

    /** The report, with `table` as its first entry and `changes` as what the reader then got. */
    async sync(request) {
      const report = await mirror.location.sync(request);
      const changes = (await mirror.replica.catchUp(mirror.location)).map(brief).sort();
      return { ...report, table: report.tables[0], changes };
    },
    reconcile: () => mirror.sync({ reconcile: true }),

    async configure(next) {
      await mirror.location.close();
      await project.configure({ ...config, ...next });
      mirror.location = await project.open(options);
    },
  };
  return mirror;
}
