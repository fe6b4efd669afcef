import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { Client } from '../../src/client/index.js';
import { serve } from '../../src/http/server.js';
import { readConfig } from '../../src/location/adapters.js';
import { STORES } from './mirror.js';
import { createProject } from './project.js';
import { brief } from './replica.js';
import { quickOrSoak } from './soak.js';

export const SHOP = `
  create table customers(id int primary key, name text);
  create table orders(id int primary key, customer int, total int);
  insert into customers values (1, 'Ada'), (2, 'Bo');
  insert into orders values (1, 1, 10), (2, 2, 20)`;

/** Gives an order a customer edge, which no declared foreign key does in SHOP. */
export const WITH_EDGE = {
  tables: ['*', { table: 'orders', edges: { by: { columns: 'customer', to: 'customers' } } }],
};

/** Longer than any test, so that only the event under test can end such a wait. */
export const FOREVER = 500;
const SERVER = { max_wait: '10m', shutdown_grace: '20m' };

/** Syncs on request only, and allows a wait of FOREVER. */
export function daemonConfig({ server = {}, ...config } = {}) {
  return { sync: { every: 'off' }, ...config, server: { ...SERVER, ...server } };
}

/** Plain HTTP calls. A path that does not begin with `/` is under the graph `shop`. Each gives `{ status, headers, text, body }`. */
export function httpTo(url, token = undefined) {
  async function call(method, path, { query = {}, body, headers = {}, signal } = {}) {
    const target = new URL(path, `${url}/graphs/shop/`);
    for (const [name, value] of Object.entries(query))
      for (const item of [value ?? []].flat()) target.searchParams.append(name, item);
    const response = await fetch(target, {
      method,
      signal,
      body: typeof body === 'object' ? JSON.stringify(body) : body,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
    });
    const text = await response.text();
    // Checked here, so that every answer of every test is held to it.
    if (response.headers.get('tiptoe-http-api') !== '1') throw new Error(`No contract header on ${method} ${path}`);
    const isJson = response.headers.get('content-type')?.startsWith('application/json');
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }
  const http = {
    url,
    call,
    as: (other) => httpTo(url, other),
    get: (path, query = {}, options = {}) => call('GET', path, { query, ...options }),
    post: (path, body = undefined, options = {}) => call('POST', path, { body, ...options }),
    delete: (path) => call('DELETE', path),
    poll: (query = {}, options = {}) => http.get('changes', query, options),
    head: async (query = {}) => (await http.poll(query)).body.cursor,

    /** Every page of one read, by its page tokens alone. */
    async pages(query, path = 'changes') {
      const pages = [];
      for (let asked = query; asked; ) {
        const { status, body, text } = await http.get(path, asked);
        if (status !== 200) throw new Error(`Page ${pages.length + 1} was a ${status}: ${text}`);
        pages.push(body);
        asked = body.next_page_token && { page_token: body.next_page_token };
      }
      return pages;
    },

    /** The sum of a metric's series whose labels hold all these texts. */
    async metric(name, ...labels) {
      const lines = (await http.get('/metrics')).text.split('\n');
      // A misspelt name would sum to 0, and pass for "it never happened".
      if (!lines.some((line) => line.startsWith(`# TYPE tiptoe_${name} `))) throw new Error(`No metric ${name}`);
      return lines
        .filter((line) => line.startsWith(`tiptoe_${name}{`) && labels.every((label) => line.includes(label)))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },

    /** Sends text that fetch would refuse to, and gives all that comes back before the server hangs up. */
    async raw(request) {
      const socket = connect(Number(new URL(url).port), '127.0.0.1').setEncoding('utf8');
      let answer = '';
      socket.on('data', (text) => (answer += text)).write(request);
      await once(socket, 'end');
      socket.destroy();
      return answer;
    },
  };
  return http;
}

/** A project's daemon in this process, on a free port, with `httpTo`'s calls. With `noAuth: false` it wants the owner's token. */
export async function serveHere(project, { port = 0, token = undefined, ...options } = {}) {
  const logs = [];
  const record = (level) => (fields, message) => logs.push({ level, message, ...fields });
  const log = Object.fromEntries(['debug', 'info', 'warn', 'error'].map((level) => [level, record(level)]));
  const listen = { host: '127.0.0.1', port };
  const server = await serve(await readConfig(project.dir), { log, listen, noAuth: true, ...options });
  let stopped;
  const stop = () => (stopped ??= server.stop());
  onTestFinished(stop);
  const graph = server.daemon.host.graph();
  const runs = [];
  server.daemon.syncs.onRun((run) => runs.push(run));
  /** How many syncs the daemon has ended, of one `graph` or `branch` if that is given. */
  const runsOf = (which = {}) =>
    runs.filter((run) => Object.keys(which).every((key) => run[key] === which[key])).length;
  return {
    ...httpTo(server.url, token),
    project,
    logs,
    stop,
    graph,
    reload: server.reload,
    signInLink: server.signInLink,
    host: server.daemon.host,
    store: server.daemon.host.store,
    client: new Client({ url: server.url, token }),
    parked: (count) => expect.poll(() => graph.heads.stats.waiters, { interval: 10 }).toBe(count),

    runsOf,

    /** Resolves once the daemon has ended this many more syncs, of those that `runsOf` picks. */
    async afterRuns(count, which = {}) {
      const wanted = runsOf(which) + count;
      await expect.poll(() => runsOf(which), { interval: 10 }).toBeGreaterThanOrEqual(wanted);
    },

    /** Changes the source and syncs it. Gives the commit. */
    async commit(sql, request = {}) {
      await project.sql(sql);
      return (await graph.sync(request)).commit;
    },
  };
}

/** A daemon whose `main` is still empty. */
export async function serveUnsynced(config = {}, sql = SHOP, options = {}) {
  return serveHere(await createProject(daemonConfig(config), sql), options);
}

/** The embedded store after a first sync of SHOP, by the config's `tables`. */
const syncedStores = new Map();

/** Gives a project of SHOP the store that its first sync leaves, and returns that sync's commit. */
export async function fillStore(project, tables) {
  const [key, dir] = [JSON.stringify(tables), join(project.dir, '.tiptoe')];
  const file = join(dir, 'store.duckdb');
  if (syncedStores.has(key)) {
    await mkdir(dir);
    await writeFile(file, syncedStores.get(key).bytes);
  } else {
    const location = await project.open();
    const { commit } = await location.sync();
    await location.close();
    syncedStores.set(key, { commit, bytes: await readFile(file) });
  }
  return syncedStores.get(key).commit;
}

/**
 * A daemon whose source has been synced once, to the commit `first`. Where only `server` and `tables` are set, the shops of a
 * process start from copies of one store, and so have one signing key. The soak syncs each.
 */
export async function serveShop(config = {}, sql = SHOP, options = {}) {
  const project = await createProject(daemonConfig(config), sql);
  const isUsual =
    sql === SHOP && !options.now && Object.keys(config).every((key) => ['server', 'tables'].includes(key));
  const copied = quickOrSoak(isUsual, false) ? await fillStore(project, config.tables) : undefined;
  const daemon = await serveHere(project, options);
  return Object.assign(daemon, { first: copied ?? (await daemon.graph.sync()).commit });
}

/** The URL of an empty Postgres store, dropped when the test ends. */
export const postgresStore = async () => (await STORES.Postgres()).store;

/** Holds back the next call of a method, before it runs or after, until `release`. `reached` resolves once it is held. */
export function holdNext(object, method, when = 'before') {
  const original = object[method].bind(object);
  let arrive, release;
  const reached = new Promise((resolve) => (arrive = resolve));
  const released = new Promise((resolve) => (release = resolve));
  const spy = vi.spyOn(object, method).mockImplementationOnce(async (...args) => {
    const result = when === 'after' ? await original(...args) : undefined;
    arrive();
    await released;
    return when === 'after' ? result : original(...args);
  });
  onTestFinished(() => (release(), spy.mockRestore()));
  return { reached, release, spy };
}

/** Each block of a page as its changes, such as `update orders 42`. */
export const blocksOf = ({ blocks }) => blocks.map(({ changes }) => changes.map(brief));

/** An answer's status and code, as `404 not_found`. */
export const verdict = ({ status, body }) => [status, body?.code].filter(Boolean).join(' ');
