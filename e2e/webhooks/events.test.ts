import { utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { people, shop } from '../exclusions/support.js';
import { quickOrSoak } from '../support/soak.js';
import { SECRET, openHooked, outcomesOf, rows, sharedHooks, startReceiver } from './support.js';

const openShared = sharedHooks();

test("sends the feed's rows in batches, then the commit, and nothing of edges or other tables", async () => {
  const other = `whsec_${btoa('the next secret')}`;
  const hook = {
    tables: ['*.ORD*', 'typo'],
    events: ['changes', 'commit'],
    secret: [other, SECRET],
    headers: { 'X-Key': 7 },
  };
  const orders = {
    key: ['id'],
    links: { person: 'people' },
    rows: rows(1001).rows.map(({ id }) => ({ id, person: 1 })),
  };
  const mirror = await openShared({ people: people(), orders }, hook);
  const { receiver, graph } = mirror;
  const { commit, destinations } = await mirror.sync();
  const warnings = ['Its `tables` has typo, which matches no table of the mirror.'];
  expect(destinations).toEqual([{ name: 'hook', outcome: 'delivered', commit, error: null, warnings }]);

  const query = { start: 'beginning', type: ['orders'], limit: 2000 };
  const [block] = (await mirror.use((location) => location.poll(query))).blocks;
  const batches = receiver.events('changes');
  expect(batches.map(({ changes, last }) => [changes.length, last])).toEqual([
    [500, false],
    [500, false],
    [1, true],
  ]);
  expect(batches.flatMap(({ changes }) => changes)).toEqual(block.changes);
  expect(batches.flatMap(({ schema_changes }) => schema_changes)).toEqual(block.schema_changes);
  const { type, timestamp, data, raw, headers } = receiver.requests[3];
  const counts = [{ type: 'orders', kind: 'node', inserted: 1001, updated: 0, deleted: 0 }];
  expect({ type, timestamp, data }).toEqual({
    type: 'tiptoe.commit',
    timestamp: new Date(block.cause.authored_at / 1000).toISOString(),
    data: { graph, branch: 'main', cause: block.cause, counts, schema_changes: block.schema_changes },
  });
  expect(new Webhook(other).verify(raw, headers).type).toBe('tiptoe.commit');
  expect(headers).toMatchObject({ 'x-key': '7', 'content-type': 'application/json' });
  expect(new Set(receiver.requests.map(({ id }) => id)).size).toBe(4);

  const unrelated = await mirror.change({ people: people({ name: 'x' }), orders });
  expect(unrelated.destinations).toMatchObject([{ outcome: 'up_to_date', commit: unrelated.commit }]);
  expect(receiver.requests).toHaveLength(4);
});

test('keeps each body within max_body, but for one change that is larger', async () => {
  const table = rows(12, 'é'.repeat(60));
  table.rows[5].v = 'x'.repeat(3000);
  const small = Object.fromEntries(Array.from({ length: 12 }, (_, i) => [`t${i}`, rows(1)]));
  const { receiver, sync } = await openShared({ ...small, table }, { max_body: '1kB' });
  await sync();
  const large = receiver.requests.filter(({ raw }) => Buffer.byteLength(raw) > 1000);
  expect(large.map(({ data }) => data.changes.map(({ id }) => id))).toEqual([['5']]);
  expect(new Set(receiver.changes()).size).toBe(24);
  expect(receiver.events('changes').flatMap(({ schema_changes }) => schema_changes)).toHaveLength(13);
  expect(receiver.events('changes').findIndex(({ last }) => last)).toBe(receiver.requests.length - 1);
});

test('starts at the head that it first sees, also while its secret is unset, or at the beginning', async () => {
  const mirror = await openShared({ t: rows(1) });
  const [late, all] = [await startReceiver(), await startReceiver()];
  await mirror.sync();
  const destinations = { late: late.hook({ secret: '${HOOK_SECRET}' }), all: all.hook({ start: 'Beginning' }) };
  await mirror.rehook({}, { destinations });
  const report = await mirror.change({ t: rows(2) });
  expect([report.ok, ...outcomesOf(report)]).toEqual([false, 'hook delivered', 'late failed', 'all delivered']);
  expect(report.destinations[1].error).toContain('needs the environment variable HOOK_SECRET');
  const location = await mirror.project.open({ env: { HOOK_SECRET: SECRET } });
  expect(outcomesOf(await location.deliver({ destination: 'LATE' }))).toEqual(['late delivered']);
  expect([late.changes(), all.changes()]).toEqual([['insert t 1'], ['insert t 0', 'insert t 1']]);
  await expect(location.deliver({ destination: 'lte' })).rejects.toThrow('Did you mean late?');
});

test('keeps its place through a rename of the graph and a copy of the store', async () => {
  const mirror = await openHooked('embedded', { t: rows(1) });
  await mirror.sync();
  mirror.receiver.answers = [500];
  await mirror.change({ t: rows(2) });
  await mirror.rehook({}, { name: 'market' });
  await mirror.project.json('store', 'copy', '--to', 'copy');
  await mirror.rehook({}, { name: 'market', store: 'copy' });
  await mirror.deliver();
  expect(mirror.receiver.changes()).toEqual(['insert t 0', 'insert t 1']);
});

describe.each(quickOrSoak(['Postgres'], ['embedded', 'Postgres']))('on the %s store', (store) => {
  test('tells of each gap: a trim, a reset and a reborn branch', async () => {
    const mirror = await openHooked(store, { t: rows(1) }, { branch: 'dev' });
    const { receiver } = mirror;
    const sync = async (count) => (await mirror.change({ t: rows(count) }, { target: 'dev' })).commit;
    const gap = (first, resumed) => ({
      graph: 'shop',
      branch: 'dev',
      first_unreadable_commit_id: first,
      resumed_at_commit_id: resumed,
    });
    await mirror.stayOpen();
    receiver.usual = 500;
    const trimmed = await sync(1);
    await mirror.use((location) => location.trimHistory({ before: '0s' }));
    await sync(2);
    receiver.usual = 200;
    await mirror.deliver();
    expect(receiver.requests[2]).toMatchObject({ id: receiver.requests[1].id, raw: receiver.requests[1].raw });
    expect([receiver.events('gap'), receiver.changes()]).toEqual([[gap(trimmed, trimmed)], ['insert t 1']]);

    receiver.answers = [500];
    const skipped = await sync(3);
    expect((await mirror.deliver({ reset: true })).destinations).toMatchObject([
      { outcome: 'delivered', commit: skipped },
    ]);
    await mirror.use((location) => location.deleteBranch('dev'));
    await sync(1);
    expect(receiver.events('gap').slice(1)).toEqual([gap(skipped, skipped), gap(expect.any(String), null)]);
    expect(receiver.changes()).toEqual(['insert t 1', 'insert t 0']);
  });

  test('tells of a branch that is reborn within its first commit, and sends all of the new one', async () => {
    const mirror = await openHooked(store, { t: rows(501) }, { branch: 'dev' });
    const { receiver } = mirror;
    await mirror.stayOpen();
    receiver.answers = [200, 500];
    const { commit } = await mirror.sync({ target: 'dev' });
    await mirror.use((location) => location.deleteBranch('dev'));
    receiver.requests = [];
    await mirror.change({ t: rows(1) }, { target: 'dev' });
    expect(receiver.events('gap')).toMatchObject([{ first_unreadable_commit_id: commit }]);
    expect(receiver.changes()).toEqual(['insert t 0']);
  });
});

describe.each(quickOrSoak(['embedded'], ['embedded', 'Postgres']))('an erasure on the %s store', (store) => {
  test('sends no excluded column, not from a backlog or a fork either, and no update that the erasure emptied', async () => {
    const mirror = await openHooked(store, shop());
    const { receiver } = mirror;
    await mirror.stayOpen();
    receiver.usual = 503;
    await mirror.sync();
    await mirror.change({ ...shop(), people: people({ ssn: 'SECRET-NEW' }) });
    await mirror.change({ ...shop(), people: people({ name: 'Bo' }) });
    const fork = await startReceiver();
    const destinations = { fork: fork.hook({ branch: 'fork', start: 'beginning' }) };
    // A name with * holds the erasure, and the file has the time of an older copy.
    await mirror.rehook({}, { destinations, tables: ['*', { table: 'people', exclude: ['ss*'] }] });
    await utimes(join(mirror.project.dir, 'tiptoe.yaml'), 1, 1);
    await mirror.use((location) => location.createBranch({ name: 'fork' }));
    Object.assign(receiver, { usual: 200, requests: [] });
    const waits = { error: expect.stringContaining('wait for the sync that erases') };
    for (const run of [mirror.deliver, mirror.sync]) expect((await run()).destinations).toMatchObject([waits, waits]);
    expect((await mirror.sync({ accept: true })).ok).toBe(true);
    expect(fork.changes()).toHaveLength(3);
    expect([...receiver.requests, ...fork.requests].map(({ raw }) => raw).join()).not.toContain('SECRET');
    expect(receiver.changes().filter((change) => change.startsWith('update'))).toEqual([
      'update people 1',
      'update people 2',
    ]);
    expect(receiver.events('changes').at(-1).schema_changes).toMatchObject([
      { change: 'column_dropped', column: 'ssn' },
    ]);
    expect(receiver.events('changes')).toHaveLength(3);
  });
});

test('gives Slack one message an event, with no value, and names that look like markup stay text', async () => {
  const name = '<!channel> *a* `b` &\n_c_';
  const hook = { format: 'slack', secret: undefined, events: ['changes', 'commit', 'alert'] };
  const mirror = await openShared({ [name]: rows(600, 'SECRET'), t: rows(1) }, hook);
  const { commit } = await mirror.sync();
  await mirror.change({ [name]: { ...rows(1), error: 'SECRET' }, t: rows(1) });
  const shown = '`&lt;!channel&gt; *a* ˋbˋ &amp; _c_`';
  const [first, second, ...rest] = mirror.receiver.requests.map(({ raw }) => JSON.parse(raw));
  expect(first).toEqual({
    text: expect.stringContaining(
      `\`${mirror.graph}\` / \`main\` changed in commit \`${commit}\`:\n• ${shown}: 600 inserted`,
    ),
  });
  expect(second.text).toContain(`Firing: table ${shown} of`);
  expect(rest).toEqual([]);
  // Outside code there is no mark at all.
  for (const { text } of [first, second]) expect(text.replace(/`[^`\n]*`|:rotating_light:/g, '')).not.toMatch(/[*_~`]/);
  expect(first.text + second.text).not.toMatch(/SECRET|[<>]/);
});
