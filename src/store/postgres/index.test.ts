import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect as connectTo, createDatabase } from '../../../e2e/support/postgres.js';
import { storeConformance } from '../../../e2e/support/store-conformance.js';
import { silentLog } from '../../util/log.js';
import { openPostgresStore } from './index.js';

async function create() {
  const database = await createDatabase();
  return {
    open: () => openPostgresStore(database.url, { notify: true, log: silentLog }),
    sql: (sql) => database.exec(`set search_path = tiptoe; ${sql}`),
    remove: () => database.drop(),
  };
}

storeConformance('Postgres', create);

test('of those who ask for a lease at the same instant, one holds it at a time', async () => {
  const { open, remove } = await create();
  onTestFinished(remove);
  const store = await open();
  onTestFinished(() => store.close());
  let [holders, most] = [0, 0];
  const hold = async () => {
    const release = await store.lease('turn', { signal: new AbortController().signal });
    most = Math.max(most, ++holders);
    await store.ping();
    holders--;
    await release();
  };
  for (let round = 0; round < 30; round++) await Promise.all([hold(), hold(), hold()]);
  expect(most).toBe(1);
});

test('daemons that start at once on an empty database migrate it once', async () => {
  const { open, remove } = await create();
  onTestFinished(remove);
  const stores = await Promise.all(Array.from({ length: 6 }, open));
  expect(new Set(stores.map(({ id }) => id)).size).toBe(1);
  await Promise.all(stores.map((store) => store.close()));
});

test('a server that falls silent without hanging up is unavailable, and is used again once it answers', async () => {
  const database = await createDatabase();
  onTestFinished(() => database.drop());
  const url = new URL(database.url);
  const { hostname, port } = url;
  let onSwallowed;
  const relay = createServer((near) => {
    const far = connect(Number(port), hostname).on('error', () => {});
    near.on('data', (bytes) => (onSwallowed ? onSwallowed() : far.write(bytes))).on('close', () => far.destroy());
    far.pipe(near.on('error', () => {}));
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  url.host = `127.0.0.1:${relay.address().port}`;
  const store = await openPostgresStore(url.href, { notify: false, log: silentLog });
  onTestFinished(() => (vi.useRealTimers(), relay.close(), store.close()));
  await store.ping();

  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onSwallowed = () => vi.advanceTimersByTime(10_000);
  await expect(store.findBranch('g', 'main')).rejects.toMatchObject({ code: 'unavailable' });
  onSwallowed = undefined;
  expect(await store.findBranch('g', 'main')).toBeUndefined();
});

test('a read that stays locked out is unavailable, and leaves no backend waiting', async () => {
  const database = await createDatabase();
  onTestFinished(() => database.drop());
  const store = await openPostgresStore(database.url, { notify: false, log: silentLog });
  const locker = await connectTo(database.url);
  onTestFinished(() => Promise.all([store.close(), locker.end()]));
  await locker.query('begin; lock tiptoe.branches');
  await expect(store.findBranch('g', 'main')).rejects.toMatchObject({ code: 'unavailable' });
  const waiting = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
  await expect.poll(() => database.query(waiting)).toEqual([]);
});
