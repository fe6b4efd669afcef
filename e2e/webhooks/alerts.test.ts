import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { queueAlerts } from '../../src/deliver/alerts.js';
import { skipAhead } from '../support/clock.js';
import { serveHere } from '../support/server.js';
import { SECRET, WATCHFUL, hang, openHooked, outcomesOf, rows, sharedHooks, startReceiver } from './support.js';

const openShared = sharedHooks();

const ALERTS = { events: ['alert'] };
const REPEATED = {
  key: ['id'],
  rows: [
    { id: 'SECRET-KEY', v: 1 },
    { id: 'SECRET-KEY', v: 2 },
  ],
};

/** Each way to run gives the functions that sync by hand. */
const WAYS = {
  cron: ['embedded', ({ sync }) => [sync]],
  'a daemon': ['embedded', async ({ project }) => [await syncOf(project)]],
  'a fleet': [
    'Postgres',
    async ({ project }) => [await syncOf(project), await syncOf(project), await syncOf(project, 'feed')],
  ],
};

async function syncOf(project, role = 'all') {
  const { client } = await serveHere(project, { role });
  return (request) => client.sync(request);
}

test.each(Object.keys(WAYS))('a table that breaks and is mended gives exactly two alerts, from %s', async (way) => {
  const [store, start] = WAYS[way];
  const mirror = await openHooked(store, { t: rows(1) }, { events: ['alert', 'changes'] });
  const syncs = await start(mirror);
  for (const tables of [{ t: rows(1) }, { t: REPEATED }, { t: rows(2) }]) {
    await mirror.write(tables);
    expect(outcomesOf(await syncs.at(-1)({ now: true }))).toEqual(['hook delivered']);
    const again = await Promise.all(syncs.map((sync) => sync({ now: true })));
    expect(again.flatMap(outcomesOf)).toEqual(syncs.map(() => 'hook up_to_date'));
  }
  const { receiver } = mirror;
  expect(receiver.alerts()).toEqual(['firing table t', 'resolved table t']);
  expect(receiver.changes()).toEqual(['insert t 0', 'insert t 1']);
  expect(receiver.events('alert')[0].message).toBe(
    "The table's rows were refused, as for a repeated or null key. `tiptoe status` has the details. Once that is mended, run `tiptoe sync --force --table t`.",
  );
});

test("a failed sync alerts too, without the source's words, and alerts wait for a receiver that is down", async () => {
  const mirror = await openShared({ t: rows(1), u: rows(1) }, ALERTS);
  const { receiver } = mirror;
  await mirror.sync();
  await writeFile(join(mirror.project.dir, 'source.json'), 'SECRET-TEXT');
  await expect(mirror.sync()).rejects.toThrow('SECRET-TEXT');
  expect(receiver.alerts()).toEqual(['firing sync main']);
  receiver.usual = 500;
  await mirror.change({ t: { ...rows(1), error: 'SECRET-VALUE' } });
  await mirror.change({ t: rows(1), u: rows(1) }, { now: true });
  receiver.usual = 200;
  await mirror.deliver();
  await mirror.deliver();
  expect(receiver.alerts().slice(1)).toEqual([
    'resolved sync main',
    'firing table t',
    'firing table u',
    'resolved table t',
    'resolved table u',
  ]);
  expect(new Set(receiver.requests.slice(1, 4).map(({ id, raw }) => id + raw)).size).toBe(1);
  expect(receiver.requests.map(({ raw }) => raw).join()).not.toContain('SECRET');
});

test("one destination's failure is another's alert, within the same run", async () => {
  const other = await startReceiver();
  const mirror = await openShared({ t: rows(1) });
  await mirror.rehook(ALERTS, { destinations: { other: other.hook() } });
  other.answers = [500, 500];
  expect(outcomesOf(await mirror.sync())).toEqual(['hook delivered', 'other failed']);
  expect(outcomesOf(await mirror.sync())).toEqual(['hook up_to_date', 'other failed']);
  expect(outcomesOf(await mirror.sync())).toEqual(['hook delivered', 'other delivered']);
  expect(mirror.receiver.alerts()).toEqual(['firing destination other', 'resolved destination other']);
});

test("a fleet's daemon alerts of its own broken config once, and the minute's round finds a check that has grown old", async () => {
  const mirror = await openHooked('Postgres', { t: rows(1) }, ALERTS, WATCHFUL);
  const { receiver } = mirror;
  await mirror.sync();
  const serve = () => serveHere(mirror.project, { now: () => Date.now() });
  const [broken, sound] = [await serve(), await serve()];
  broken.graph.configError = new Error('It is half saved.');
  await receiver.until(1);
  await sound.graph.destinations.alert();
  await sound.graph.deliver();
  expect(receiver.alerts()).toEqual(['firing config tiptoe.yaml']);
  broken.graph.configError = undefined;
  await receiver.until(2);
  skipAhead(3 * 86_400_000);
  await receiver.until(3);
  await Promise.all([broken.stop(), sound.stop()]);
  expect(receiver.requests.map(({ data }) => `${data.state} ${data.subject}`)).toEqual([
    'firing config',
    'resolved config',
    'firing staleness',
  ]);
});

test('a fleet sends from one daemon at a time, and another goes on where one stops', async () => {
  const mirror = await openHooked('Postgres', { t: rows(1100) }, {}, WATCHFUL);
  const { receiver } = mirror;
  receiver.answers = [200, hang];
  const first = await serveHere(mirror.project);
  await first.graph.sync();
  await receiver.until(2);
  const second = await serveHere(mirror.project);
  await mirror.write({ t: rows(1101) });
  await second.graph.sync();
  expect(receiver.requests).toHaveLength(2);
  await first.stop();
  await receiver.until(5);
  expect(receiver.requests[2].id).toBe(receiver.requests[1].id);
  expect([new Set(receiver.changes()).size, receiver.changes().length, receiver.changes().at(-1)]).toEqual([
    1101,
    1101,
    'insert t 1100',
  ]);
});

test("a fleet's daemon that lacks the variables reports that only when no other has been at work", async () => {
  const mirror = await openHooked('Postgres', { t: rows(1) }, { secret: '${HOOK_SECRET}' });
  const lacking = await serveHere(mirror.project, { role: 'feed' });
  const deliverer = lacking.graph.destinations.named('hook');
  const look = async () => (await deliverer.look(lacking.graph.context.store)).record;
  const before = await look();
  await (await mirror.project.open({ env: { HOOK_SECRET: SECRET } })).sync();
  expect((await deliverer.try({ onlyIfIdle: true, before })).outcome).toBe('delivered');
  expect((await deliverer.try({ onlyIfIdle: true, before: await look() })).error).toContain('HOOK_SECRET');
});

test('another checkout on the same store takes no change or gap from the webhook', async () => {
  const mirror = await openHooked('Postgres', { t: rows(1) });
  mirror.receiver.answers = [500];
  await mirror.sync();
  const laptop = await openHooked('embedded', { t: rows(1) }, {}, { store: mirror.base.store });
  expect((await laptop.deliver()).destinations[0].error).toContain('mirrors another source');
  await mirror.deliver();
  mirror.receiver.answers = [500];
  await mirror.deliver({ reset: true });
  await laptop.deliver();
  await mirror.deliver();
  expect(laptop.receiver.requests).toEqual([]);
  expect([mirror.receiver.changes(), mirror.receiver.events('gap').length]).toEqual([['insert t 0'], 1]);
});

test('past 1,000 waiting alerts, a webhook later gets the net difference', async () => {
  let record = { kind: 'webhook', branch: 'main', open: [], notices: [], noticeCount: 0 };
  const destinations = {
    read: () => new Map([['hook', record]]),
    update: (...[, , change]) => (record = change(record)),
  };
  async function compare(names) {
    const readAlerts = () => names.map((name) => ({ subject: 'table', name, message: '' }));
    const held = { store: { destinations }, config: {}, readAlerts };
    await queueAlerts(held, [{ name: 'hook', kind: 'webhook', branch: 'main' }], 'self', 0);
  }
  const names = Array.from({ length: 1002 }, (_, i) => `t${i}`);
  await compare(names);
  const later = names.filter((name) => name !== 't0' && name !== 't1000');
  await compare(later);
  expect(record.notices).toHaveLength(1000);
  record.notices = [];
  await compare(later);
  expect(record.notices.map(({ data }) => `${data.state} ${data.name}`)).toEqual(['resolved t0', 'firing t1001']);
});
