import { readFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { STORES, sharedStore } from '../support/mirror.js';
import { query } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak } from '../support/soak.js';

export const TARGET = { adapter: fileURLToPath(new URL('adapter.js', import.meta.url)), file: 'source.json' };
export const TARGETS = { main: TARGET, dev: TARGET };

export const people = (more = {}) => ({
  key: ['id'],
  rows: [1, 2].map((id) => ({ id, name: `n${id}`, ssn: `SECRET-${id}`, ...more })),
});
export const shop = () => ({
  people: people(),
  orders: { key: ['id'], links: { person: 'people' }, rows: [{ id: 7, person: 1, total: 5 }] },
});

/** For `describe.each`, where both stores run the same code: each one's name, and the `store` for `openShop`. The soak takes both. */
export const usualStores = () => [['Postgres', sharedStore()], ...quickOrSoak([], [['embedded', 'embedded']])];

/** A project on the file adapter, and on one of `STORES` or a `sharedStore`. Each call opens the location afresh, as a command does. */
export async function openShop(store, tables = shop(), config = {}) {
  const base = { ...(await (STORES[store] ?? store)()), targets: TARGETS };
  const project = await createProject({ ...base, ...config });
  const mirror = {
    project,
    base,
    write: (next) => writeFile(join(project.dir, TARGET.file), JSON.stringify(next)),
    configure: (next) => project.configure({ ...base, ...next }),
    async use(work) {
      const location = await project.open();
      return Promise.resolve(work(location)).finally(() => location.close());
    },
    sync: (request) => mirror.use((location) => location.sync(request)),
    /** A branch's rows and edges, by type and id. */
    rows: (branch) =>
      mirror.use(async (location) => (await Replica.fromBaseline(location.baseline({ branch }))).toJSON()),

    /** All that the store's tables hold, as text. */
    async dump() {
      const run = base.store
        ? async (sql) => (await query(base.store, sql)).map(Object.values)
        : (sql) => project.sql(sql, '.tiptoe/store.duckdb');
      const names = await run(`select table_schema || '.' || table_name from information_schema.tables
        where table_schema in ('main', 'tiptoe')`);
      const selects = names.map(([name]) => `select cast(to_json(t) as text) from ${name} t`);
      return JSON.stringify(await run(selects.join(' union all ')));
    },

    /** The bytes of every file of the embedded store. */
    async bytes() {
      if (base.store) return '';
      const entries = await readdir(join(project.dir, '.tiptoe'), { recursive: true, withFileTypes: true });
      const files = entries.filter((entry) => entry.isFile());
      return (await Promise.all(files.map((file) => readFile(join(file.parentPath, file.name), 'latin1')))).join();
    },
  };
  await mirror.write(tables);
  return mirror;
}

/** The same with one location, as a program has. It stays open until `close`, or until the embedded store's file is read. */
export async function holdShop(store, tables = shop(), config = {}) {
  const mirror = await openShop(store, tables, config);
  const { dump, bytes } = mirror;
  let location;
  async function close() {
    await location?.close();
    location = undefined;
  }
  const whenClosed = (read) => (mirror.base.store ? read : () => close().then(read));
  const use = async (work) => work((location ??= await mirror.project.open()));
  return Object.assign(mirror, { use, close, dump: whenClosed(dump), bytes: whenClosed(bytes) });
}

/** Applies a feed as a reader must that reads through boundaries. Gives false if history is gone, and it needs a baseline. */
export async function follow(replica, location, query = {}) {
  try {
    for (let place = replica.cursor ? { cursor: replica.cursor } : { start: 'beginning' }; ; ) {
      const page = await location.poll({ schema: 'continue', limit: 8192, ...query, ...place });
      for (const { changes, schema_changes = [] } of page.blocks) {
        for (const { type, id, after } of changes) {
          if (after) replica.rows(type.name).set(id, after.endpoints ?? after.properties);
          else replica.rows(type.name).delete(id);
        }
        for (const { type, change, column } of schema_changes) {
          if (change === 'type_removed') replica.types.delete(type);
          if (change === 'column_dropped')
            for (const row of replica.rows(type).values()) Reflect.deleteProperty(row, column);
        }
      }
      replica.cursor = page.cursor;
      if (page.caught_up) return true;
      place = page.cursor ? { cursor: page.cursor } : { page_token: page.next_page_token };
    }
  } catch (error) {
    if (error.code === 'gone') return false;
    throw error;
  }
}
