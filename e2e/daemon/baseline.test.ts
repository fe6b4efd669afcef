import { once } from 'node:events';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Replica } from '../support/replica.js';
import { WITH_EDGE, blocksOf, holdNext, serveShop, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const linesOf = ({ text }) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

/** Runs `between` after the first batch of rows that the store gives. */
function afterFirstBatch(store, between) {
  const readRows = store.readRows.bind(store);
  vi.spyOn(store, 'readRows').mockImplementationOnce(async function* (...args) {
    let isFirst = true;
    for await (const batch of readRows(...args)) {
      yield batch;
      if (isFirst) await between();
      isFirst = false;
    }
  });
}

test('a baseline is nodes, then edges, then its cursor; op binds only the cursor', async () => {
  const shop = await serveShop(WITH_EDGE);
  const answer = await shop.post('changes/baseline');
  expect(answer.headers.get('content-type')).toBe('application/x-ndjson');
  const lines = linesOf(answer);
  expect(lines.slice(0, 4)).toContainEqual({ type: 'orders', id: '2', data: { id: 2, customer: 2, total: 20 } });
  expect(lines.slice(4, 6)).toContainEqual({ edge: 'by', id: '2', from: '2', to: '2', data: {} });
  expect(lines.slice(6)).toEqual([{ baseline: { snapshot_commit_id: shop.first, resume_cursor: await shop.head() } }]);

  const filters = { type: ['orders'], op: ['delete'] };
  const filtered = linesOf(await shop.post('changes/baseline', filters));
  expect(filtered.map(({ type }) => type)).toEqual(['orders', 'orders', undefined]);
  await shop.commit('update orders set total = 0; delete from orders where id = 1');
  const cursor = filtered[2].baseline.resume_cursor;
  expect(blocksOf((await shop.poll({ cursor, ...filters })).body)).toEqual([['delete orders 1']]);
  expect(verdict(await shop.post('changes/baseline', { branch: 'nothing' }))).toBe('404 not_found');
});

test('a reader that takes a baseline during a sync, and then follows, ends equal to the source', async () => {
  const shop = await serveShop(
    {},
    'create table t(id int primary key, v int); insert into t select i, 0 from range(20000) r(i)',
  );
  const publish = holdNext(shop.store, 'publish');
  const syncing = shop.commit(
    'update t set v = 1 where id % 7 = 0; delete from t where id % 11 = 0; insert into t values (-1, 0)',
  );
  await publish.reached;
  afterFirstBatch(shop.store, () => (publish.release(), syncing));
  const replica = await Replica.fromBaseline(shop.client.baseline());
  expect(replica.rows('t').size).toBe(20_000);
  for await (const page of shop.client.follow({ cursor: replica.cursor })) {
    for (const { changes } of page.blocks) changes.forEach((change) => replica.apply(change));
    if (page.caught_up) break;
  }
  const mirrored = [...replica.rows('t').values()].map(({ id, v }) => [id, v]).sort(([a], [b]) => a - b);
  expect(mirrored).toEqual(await shop.project.sql('select id, v from t order by id'));
});

test('a baseline that loses its rows half way has no closing line', async () => {
  const shop = await serveShop(WITH_EDGE);
  await shop.post('branches', { name: 'b' });
  afterFirstBatch(shop.store, () => shop.delete('branches/b'));
  let text = '';
  const reading = (async () => {
    for await (const lines of shop.client.baseline({ branch: 'b' })) text += lines;
  })();
  await expect(reading).rejects.toMatchObject({ name: 'TiptoeError' });
  expect(text).not.toContain('"baseline"');
});

test('a reader that stalls stops the reading, and gives back its slot when it leaves', async () => {
  const shop = await serveShop({ server: { max_reads: 1 } });
  // A mirror with no end: only the reader's pace can bound what is taken from it.
  const version = { pos: 1, type: 1, id: '"1"', before: null, image: JSON.stringify({ v: 'x'.repeat(2 ** 20) }) };
  let mebibytes = 0;
  let isClosed = false;
  vi.spyOn(shop.store, 'readRows').mockImplementationOnce(async function* () {
    try {
      for (; mebibytes < 256; mebibytes++) yield [version];
    } finally {
      isClosed = true;
    }
  });
  const stalled = request(`${shop.url}/graphs/shop/changes/baseline`, { method: 'POST' }).end();
  onTestFinished(() => void stalled.destroy());
  const [response] = await once(stalled, 'response');
  response.on('error', () => {});
  for (let seen = -1; seen !== mebibytes; await sleep(200)) seen = mebibytes;
  // The kernel's socket buffers take most of these.
  expect(mebibytes).toBeLessThan(64);
  expect(verdict(await shop.get('snapshot'))).toBe('429 too_many_requests');
  expect(verdict(await shop.get('/status'))).toBe('200');
  stalled.destroy();
  await expect.poll(async () => (await shop.get('snapshot')).status).toBe(200);
  await expect.poll(() => isClosed).toBe(true);
});
