import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { readConfig } from '../../src/location/adapters.js';
import { Host } from '../../src/location/host.js';
import { STORES, sharedStore } from '../support/mirror.js';
import { createProject } from '../support/project.js';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const START = Date.UTC(2026, 0, 5);
export const iso = (ms) => new Date(START + ms).toISOString();
export const coded = (code) => Object.assign(new Error(`It is ${code}.`), { code });

/** A source in memory, with a clock. Each table is `{ rows, token, weak, tokenError, scanError, costly }`, all but `rows` optional. */
export async function openWorld({ store = 'Postgres', warehouse = false, target = {}, ...config } = {}) {
  const world = { now: START, tables: { t: { rows: [[1]] }, u: { rows: [[1]] } }, scans: [], problems: [] };
  const source = {
    identity: 'memory',
    schema: 's',
    async listRelations() {
      if (world.error) throw world.error;
      return Object.entries(world.tables).map(([name, { rows, costly }]) => ({
        schema: 's',
        name,
        kind: 'table',
        rows: rows.length,
        costly,
      }));
    },
    describeRelations: async (all) => all.map(() => ({ columns: [{ name: 'id', type: 'int' }], primaryKey: ['id'] })),
    readRelationTokens: async (all) =>
      all.map(({ relation }) => {
        const { rows, token, weak, tokenError } = world.tables[relation.name];
        return tokenError ?? { value: token ?? JSON.stringify(rows), weak };
      }),
    readSourceProblems: async () => world.problems,
    async scan({ relation: { name } }, spool) {
      world.scans.push(name);
      await world.onScan?.(name);
      if (world.tables[name].scanError) throw world.tables[name].scanError;
      return { rows: await spool.writeRows(world.tables[name].rows) };
    },
  };
  const asleep = {
    id: 'w',
    name: 'W',
    state: 'suspended',
    size: 'XS',
    creditsPerHour: 1,
    autoSuspendSeconds: 60,
    resumedAt: null,
  };
  if (warehouse) source.readWarehouseState = () => world.onWarehouse?.() ?? Promise.resolve(asleep);

  const project = await createProject();
  (globalThis.tiptoeWorlds ??= new Map()).set(project.dir, { connect: () => source });
  const main = { adapter: fileURLToPath(new URL('../model/adapter.js', import.meta.url)), world: project.dir };
  const base = {
    ...(await (STORES[store] ?? store)()),
    targets: { main: { ...main, ...target }, pr: { ...main, from: 'main' } },
  };
  async function openGraph() {
    const host = await Host.open(await readConfig(project.dir), { now: () => world.now });
    onTestFinished(() => host.close());
    return host;
  }
  let host;
  Object.assign(world, {
    project,
    base,
    openGraph: async () => (await openGraph()).graph(),
    async configure(next) {
      await host?.close();
      await project.configure({ ...base, ...next });
      host = await openGraph();
      world.graph = host.graph();
    },
    sync: (request) => world.graph.sync(request),
    /** Moves the clock, and syncs as a schedule does. */
    tick: (ms) => ((world.now += ms), world.graph.sync({}, { scheduled: true })),

    /** A target's status, with its `table` t and its problems as `subject name`. */
    async status(options, branch = 'main') {
      const [status] = (await world.graph.status(branch, options)).targets;
      const brief = status.problems.map(({ subject, name }) => `${subject} ${name}`);
      return { ...status, brief, table: status.tables.find(({ type }) => type === 't') };
    },
  });
  await world.configure(config);
  return world;
}

/** `openWorld` for the tests of a file, on a `sharedStore`. */
export function sharedWorlds() {
  const newGraph = sharedStore();
  return (options = {}) => openWorld({ ...options, store: newGraph });
}
