import { once } from 'node:events';
import { createServer } from 'node:http';
import { Webhook } from 'standardwebhooks';
import { onTestFinished } from 'vitest';
import { openShop } from '../exclusions/support.js';
import { sharedStore } from '../support/mirror.js';

export const SECRET = `whsec_${btoa('a secret of the webhook tests')}`;
/** A daemon that soon notices what no hint tells it of, such as a clock that has skipped ahead. */
export const WATCHFUL = { server: { probe_every: '50ms' } };

/** A table of `count` rows, with this value. */
export const rows = (count, v = 0) => ({ key: ['id'], rows: Array.from({ length: count }, (_, id) => ({ id, v })) });

/** A real HTTP receiver. `answers` are used up in order, and then `usual` holds. Each is a status, or a function of the response. */
export async function startReceiver() {
  const server = createServer(async (request, response) => {
    const text = String(Buffer.concat(await request.toArray()));
    const { headers, url } = request;
    const answer = receiver.answers.shift() ?? receiver.usual;
    receiver.requests.push({ id: headers['webhook-id'], url, headers, answer, ...JSON.parse(text), raw: text });
    if (typeof answer === 'number') response.writeHead(answer).end('SECRET-ANSWER');
    else answer(response);
    server.emit('recorded');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/SECRET-PATH`;
  const receiver = {
    server,
    url,
    requests: [],
    answers: [],
    usual: 200,
    hook: (more = {}) => ({ kind: 'webhook', url, secret: SECRET, ...more }),
    async until(count) {
      while (receiver.requests.length < count) await once(server, 'recorded');
    },
    /** The data of what it has accepted, once every request has been verified. */
    events(type) {
      for (const { raw, headers } of receiver.requests) new Webhook(SECRET).verify(raw, headers);
      return receiver.requests
        .filter((one) => one.answer === 200 && one.type === `tiptoe.${type}`)
        .map(({ data }) => data);
    },
    changes: () => receiver.events('changes').flatMap(({ changes }) => changes.map(briefOf)),
    alerts: () => receiver.events('alert').map(({ state, subject, name }) => `${state} ${subject} ${name}`),
  };
  return receiver;
}

export const briefOf = ({ op, type, id }) => `${op} ${type.name} ${id}`;
export const outcomesOf = ({ destinations }) => destinations.map(({ name, outcome }) => `${name} ${outcome}`);
export const hang = () => undefined;

/** A project on the file adapter, with the webhook `hook`. */
export async function openHooked(store, tables, hook = {}, config = {}) {
  const receiver = await startReceiver();
  const configOf = (next, more) => ({
    sync: { every: 'off' },
    ...config,
    ...more,
    destinations: { hook: receiver.hook(next), ...more?.destinations },
  });
  const shop = await openShop(store, tables, configOf(hook));
  return {
    ...shop,
    receiver,
    use: (work) => shop.use(work),
    /** From now on, all calls share one location, which is much cheaper than opening the store for each. */
    async stayOpen() {
      const location = await shop.project.open({ now: () => Date.now() });
      shop.use = (work) => work(location);
    },
    rehook: (next, more = {}) => shop.configure(configOf(next, more)),
    change: (next, request) => shop.write(next).then(() => shop.sync(request)),
    deliver: (request) => shop.use((location) => location.deliver(request)),
    status: async (branch = 'main') => (await shop.use((location) => location.status(branch))).targets[0],
  };
}

/** `openHooked` for the tests of a file that need no daemon, on a `sharedStore`, which takes the embedded one's place. */
export function sharedHooks() {
  const newGraph = sharedStore();
  return async (tables, hook = {}) => {
    const graph = newGraph();
    const mirror = await openHooked('embedded', tables, hook, graph);
    await mirror.stayOpen();
    return { ...mirror, graph: graph.name };
  };
}
