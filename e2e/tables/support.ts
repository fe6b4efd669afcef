import { randomBytes } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { parsePattern } from '../../src/config/pattern.js';
import { openPostgres } from '../../src/deliver/postgres/index.js';
import { readConfig } from '../../src/location/adapters.js';
import { Host } from '../../src/location/host.js';
import { silentLog } from '../../src/util/log.js';
import { connect, createDatabase } from '../support/postgres.js';
import { createProject } from '../support/project.js';

export const FILE_TARGET = { adapter: fileURLToPath(new URL('adapter.js', import.meta.url)), file: 'source.json' };
export const EMBEDDED = { store: '.tiptoe' };

/** A table of the file source. Rows are arrays, in the order of `columns`. */
export const table = (columns, rows, more = {}) => ({
  columns,
  rows: rows.map((row) => Object.fromEntries(Object.keys(columns).map((name, i) => [name, row[i]]))),
  ...more,
});

/** One database for the file's tests, each of which takes a schema of its own. */
export function sharedDatabase() {
  const shared = {};
  beforeAll(async () => {
    const database = await createDatabase();
    Object.assign(shared, database, { client: await connect(database.url) });
    await shared.client.query("set timezone = 'UTC'");
  });
  afterAll(() => shared.client.end().then(shared.drop));
  return shared;
}

/**
 * A project with a Postgres destination that is called directly, so that a test says when it delivers. Unless the config names a
 * `store`, its mirror is a graph of its own in that database.
 */
export async function openApp(database, config = {}, project = undefined) {
  const schema = `s${randomBytes(4).toString('hex')}`;
  const base = project ? {} : { name: schema, store: database.url, targets: { main: FILE_TARGET }, ...config };
  project ??= await createProject(base);
  const open = async () => Host.open(await readConfig(project.dir));
  const app = {
    project,
    schema,
    host: await open(),
    graph: () => app.host.graph(),
    write: (tables) => writeFile(join(project.dir, FILE_TARGET.file), JSON.stringify(tables)),
    sync: (request = {}) => app.graph().sync(request),
    configure: (next) => project.configure({ ...base, ...next }).then(() => app.host.reload()),

    /** Closes the store, runs `work` on its folder, and opens what is then there. */
    async withStoreClosed(work) {
      await app.host.close();
      await work(join(project.dir, '.tiptoe'));
      app.host = await open();
    },
    loseStore: () => app.withStoreClosed((dir) => rm(dir, { recursive: true })),

    async use(job, { name = 'app', tables, ...settings } = {}) {
      const { store, queryService, config } = app.host;
      const defaults = { url: database.url, schema, branch: 'main', names: 'lower', approximate: false };
      const all = { ...defaults, tables: tables?.map(parsePattern), ...settings };
      const held = { store, readMirror: () => queryService.mirror(config.name, all.branch) };
      const context = { name, graph: config.name, branch: all.branch, projectDir: project.dir, log: silentLog };
      const destination = openPostgres(all, { ...context, now: Date.now, withStore: (step) => step(held) });
      return job(destination).finally(() => destination.close());
    },
    deliver: ({ reset = false, signal = new AbortController().signal, ...settings } = {}) =>
      app.use((destination) => destination.deliver({ reset, signal }), settings),
    verify: (settings) => app.use((destination) => destination.verify(new AbortController().signal), settings),
    check: (settings) => app.use((destination) => destination.check(new AbortController().signal), settings),

    /** Writes the source, syncs and delivers. */
    async publish(tables, settings = {}) {
      await app.write(tables);
      await app.sync();
      return app.deliver(settings);
    },

    /** The last statement's rows as arrays, with the destination's schema on the path. */
    async sql(text) {
      const results = await database.client.query({ text: `set search_path = ${schema}; ${text}`, rowMode: 'array' });
      return results.at(-1).rows;
    },
    rows: (name) => app.sql(`select * from ${name} order by 1`),
    tables: async () =>
      (await app.sql(`select tablename from pg_tables where schemaname = '${schema}' order by 1`)).flat(),
    /** As `{ name: type }`. */
    columns: async (name) =>
      Object.fromEntries(
        await app.sql(`select attname, format_type(atttypid, atttypmod) from pg_attribute
          where attrelid = '${name}'::regclass and attnum > 0 and not attisdropped`),
      ),
  };
  onTestFinished(() => app.host.close());
  return app;
}
