import { once } from 'node:events';
import { readdir, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { syncEveryTarget } from '../../src/cli/commands/sync-all.js';
import { WebhookDestination } from '../../src/deliver/webhook/index.js';
import { leaseInFolder } from '../../src/location/file-lease.js';
import { TiptoeError } from '../../src/model/errors.js';
import { TARGET, people } from '../exclusions/support.js';
import { skipAhead } from '../support/clock.js';
import { tempDir } from '../support/project.js';
import { serveHere } from '../support/server.js';
import { SECRET, WATCHFUL, hang, openHooked, outcomesOf, rows, startReceiver } from './support.js';

const inserts = (count) => Array.from({ length: count }, (_, id) => `insert t ${id}`);
const answering = (status, headers) => (response) => response.writeHead(status, headers).end();

/** Keeps the timers of this length that are set from now on. The function that it gives fires the latest. */
function catchTimers(ms) {
  const { setTimeout } = globalThis;
  let fire;
  const spy = vi.spyOn(globalThis, 'setTimeout');
  spy.mockImplementation(
    (callback, delay, ...rest) => (delay === ms && (fire = callback), setTimeout(callback, delay, ...rest)),
  );
  return () => fire();
}

test('a receiver that fails, redirects, hangs and answers 429, with the daemon killed meanwhile, gets every change in order', async () => {
  const mirror = await openHooked('embedded', { t: rows(600) }, {}, WATCHFUL);
  const { receiver, project } = mirror;
  const elsewhere = await startReceiver();
  receiver.answers = [
    200,
    hang,
    500,
    answering(307, { location: elsewhere.url }),
    hang,
    answering(429, { 'retry-after': 120 }),
  ];
  const killed = await project.serve();
  const syncing = fetch(`${killed.url}/graphs/shop/sync`, { method: 'POST' }).catch(() => 'cut off');
  await receiver.until(2);
  await killed.stop('SIGKILL');
  expect(await syncing).toBe('cut off');

  const timeOut = catchTimers(15_000);
  const clock = { now: Date.now() };
  const daemon = await serveHere(project, { now: () => clock.now });
  const destination = async () => (await daemon.graph.status('main')).targets[0].destinations[0];
  async function afterPause(error, seconds) {
    await expect.poll(async () => (await destination()).error, { interval: 25 }).toContain(error);
    expect(Date.parse((await destination()).next_try_at) - clock.now).toBe(seconds * 1000);
    // A commit does not cut the pause short.
    await mirror.write({ t: rows(600 + ++commits) });
    await daemon.graph.sync();
    expect((await destination()).error).toContain(error);
    clock.now += seconds * 1000;
  }
  let commits = 0;
  await afterPause('answered 500', 1);
  await afterPause('Redirects are not followed', 2);
  await receiver.until(5);
  timeOut();
  await afterPause('no answer within 15 s', 4);
  await afterPause('answered 429', 120);
  await expect.poll(destination, { interval: 25 }).toMatchObject({ state: 'current', error: null, lag_commits: 0 });

  const feed = await daemon.graph.poll({ start: 'beginning', limit: 2000 });
  expect(receiver.events('changes').flatMap(({ changes }) => changes)).toEqual(
    feed.blocks.flatMap(({ changes }) => changes),
  );
  expect(receiver.changes().toSorted()).toEqual(inserts(604).toSorted());
  expect(new Set(receiver.requests.slice(1, 7).map(({ id, raw }) => id + raw)).size).toBe(1);
  expect(elsewhere.requests).toEqual([]);
});

test('a hung receiver holds up no schedule, trim, erasure, other destination or shutdown, and its secrets show nowhere', async () => {
  const [quick, endless] = [await startReceiver(), await startReceiver()];
  endless.usual = (response) => {
    const more = () => response.destroyed || response.write('x'.repeat(20_000), more);
    response.writeHead(200);
    more();
  };
  const down = await startReceiver();
  const { host } = new URL(down.url);
  await once(down.server.close(), 'close');
  const headers = { authorization: 'Bearer SECRET-HEADER' };
  const destinations = {
    quick: quick.hook(),
    endless: endless.hook(),
    down: down.hook({ url: `http://u:SECRET-PASSWORD@${host}/SECRET-PATH`, headers }),
  };
  const mirror = await openHooked('embedded', { people: people() }, { headers });
  const config = { destinations, targets: { main: TARGET }, sync: { every: '1h' } };
  await mirror.rehook({ headers }, config);
  mirror.receiver.answers = [401];
  mirror.receiver.usual = hang;
  const daemon = await serveHere(mirror.project);
  await quick.until(1);
  await mirror.receiver.until(1);
  await expect.poll(() => daemon.metric('destination_failing')).toBe(2);
  const byHand = daemon.post('deliver', { destination: 'hook' });
  await mirror.receiver.until(2);

  // A new schedule syncs at once.
  await mirror.rehook(
    { headers },
    { ...config, sync: { every: '2h' }, tables: [{ table: 'people', exclude: ['ssn'] }] },
  );
  await daemon.reload();
  await Promise.all([quick.until(2), endless.until(2)]);
  expect((await daemon.post('history/trim', { before: '0s' })).status).toBe(200);
  const { text, body } = await daemon.get('/status', { branch: 'main' });
  expect(body.targets[0].problems.map(({ subject, name }) => `${subject} ${name}`)).toEqual([
    'destination hook',
    'destination down',
  ]);
  expect(await daemon.metric('destination_lag_commits', 'destination="hook"')).toBe(2);
  const doctor = await daemon.post('doctor');
  expect(doctor.body.checks.slice(-4).map(({ name, result }) => `${name} ${result}`)).toEqual(
    ['hook ok', 'quick ok', 'endless ok', 'down failed'].map((line) => `destination ${line}`),
  );
  const metrics = (await daemon.get('/metrics')).text;
  await daemon.stop();
  expect((await byHand).status).toBe(503);
  expect(mirror.receiver.requests).toHaveLength(2);
  expect(daemon.logs.filter(({ destination }) => destination === 'hook')).toHaveLength(1);
  for (const shown of [text, doctor.text, metrics, JSON.stringify(daemon.logs), await mirror.bytes()])
    expect(['SECRET-', host, SECRET.slice(6)].filter((secret) => shown.includes(secret))).toEqual([]);
});

test('a sync by hand through a daemon reports one try, and new settings are used at once', async () => {
  const mirror = await openHooked('embedded', { t: rows(1) });
  const { receiver } = mirror;
  const daemon = await serveHere(mirror.project);
  const first = await daemon.client.sync();
  expect(first.destinations).toEqual([{ name: 'hook', outcome: 'delivered', commit: first.commit, error: null }]);
  expect(outcomesOf(await daemon.client.sync())).toEqual(['hook up_to_date']);
  expect((await daemon.client.sync({ dry_run: true })).destinations).toBeUndefined();

  receiver.answers = [answering(503, { 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() })];
  await mirror.write({ t: rows(2) });
  const failed = { ok: false, destinations: [{ outcome: 'failed', commit: first.commit }] };
  expect(await daemon.client.sync()).toMatchObject(failed);
  expect((await daemon.client.deliver()).destinations[0].error).toMatch(/503.* a pause until \d{4}-/);
  expect((await daemon.client.status('main')).targets[0].problems[0].message).toContain('again after that pause');
  expect(receiver.requests).toHaveLength(2);
  await mirror.rehook({ url: `${receiver.url}/new` });
  await daemon.reload();
  await receiver.until(3);
  expect(receiver.changes()).toEqual(inserts(2));
});

test('a command lets go of the store while its receiver waits, takes turns with another, and hands over to a daemon', async () => {
  const mirror = await openHooked('embedded', { t: rows(1) });
  const { receiver, project } = mirror;
  let waiting;
  const wait = (response) => (waiting = response);
  receiver.answers = [500, wait, 200, wait];
  expect(await project.run('sync')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^hook +failed/m),
    stderr: "hook: The receiver answered 500. See the receiver's log.\n",
  });
  const first = project.run('deliver', '--json');
  await receiver.until(2);
  await mirror.write({ t: rows(2) });
  const second = project.run('sync');
  await expect.poll(async () => (await mirror.status()).destinations[0].lag_commits, { interval: 150 }).toBe(2);
  expect(receiver.requests).toHaveLength(2);
  waiting.end();
  expect([JSON.parse((await first).stdout).ok, (await second).code, receiver.requests.length]).toEqual([true, 0, 3]);

  await mirror.write({ t: rows(3) });
  const third = project.json('sync');
  await receiver.until(4);
  await serveHere(project);
  waiting.end();
  expect(await third).toMatchObject({ ok: true, destinations: [{ commit: (await third).commit }] });
  expect(receiver.changes()).toEqual(['insert t 1', 'insert t 2']);
  expect((await project.run('status')).stdout).toMatch(/^hook +webhook +current +\w{26} /m);
});

test("a hung receiver holds up no other target of sync --all, and another's try for a minute at most", async () => {
  const mirror = await openHooked('Postgres', { t: rows(1) });
  const { receiver, project } = mirror;
  let waiting;
  receiver.answers = [(response) => (waiting = response)];
  const [first, second] = [await project.open(), await project.open()];
  const all = syncEveryTarget(first, {}, {});
  await receiver.until(1);
  await expect
    .poll(() => second.snapshot('dev').then(JSON.stringify, String), { interval: 20 })
    .toContain('0000000001');

  const giveUp = catchTimers(60_000);
  const tried = second.deliver();
  await vi.waitFor(giveUp, { interval: 5 });
  const error = 'Another process is still delivering to it.';
  expect(await tried).toMatchObject({ ok: false, destinations: [{ outcome: 'failed', error }] });
  waiting.end();
  expect([...(await all)].map(([target, { ok }]) => `${target} ${ok}`)).toEqual(['main true', 'dev true']);
  expect(receiver.requests).toHaveLength(1);
});

test('an erasure takes a stored error that quotes a value, also that of a delivery which ends after it', async () => {
  const mirror = await openHooked('embedded', { people: people() });
  const error = new TiptoeError('bad_data', 'Row SECRET-1 cannot be held.', { redacted: 'A row cannot be held.' });
  const deliver = vi.spyOn(WebhookDestination.prototype, 'deliver').mockRejectedValue(error);
  expect((await mirror.sync()).destinations[0].error).toBe(error.message);
  let fail;
  deliver.mockImplementation(() => new Promise((_, reject) => (fail = reject)));
  const daemon = await serveHere(mirror.project);
  onTestFinished(() => fail(error));
  const shown = async () => (await daemon.graph.status('main')).targets[0].destinations[0].error;
  await expect.poll(() => fail).toBeDefined();
  await mirror.rehook({}, { tables: [{ table: 'people', exclude: ['ssn'] }] });
  await daemon.reload();
  await daemon.graph.sync();
  expect(await shown()).toContain('the message was erased');
  // A daemon's pause would leave the values in a Postgres destination for up to 15 minutes.
  const { failure } = (await daemon.store.destinations.read(daemon.graph.name)).values().next().value;
  expect(failure.nextTryAt).toBe(failure.since);
  deliver.mockRestore();
  mirror.receiver.usual = hang;
  fail(error);
  await expect.poll(shown, { interval: 5 }).toBe(error.redacted);
  await daemon.stop();
  expect((await mirror.bytes()).includes('SECRET-1')).toBe(false);
});

test('a destination that nobody delivers is a problem after an hour', async () => {
  const mirror = await openHooked('Postgres', { t: rows(1) });
  await mirror.stayOpen();
  await mirror.sync();
  await mirror.configure({});
  await mirror.change({ t: rows(2) });
  await mirror.rehook({});
  expect(await mirror.status()).toMatchObject({ ok: true, destinations: [{ state: 'behind', lag_commits: 1 }] });
  skipAhead(3_601_000);
  const { ok, problems, destinations } = await mirror.status();
  expect([ok, problems[0].subject, Math.floor(destinations[0].lag_seconds / 60)]).toEqual([false, 'destination', 60]);
});

test("a paused holder's lease runs out", async () => {
  const dir = await tempDir();
  const release = await leaseInFolder(dir, 'a', new AbortController().signal);
  await expect(leaseInFolder(dir, 'a', AbortSignal.timeout(30))).rejects.toThrow();
  const past = new Date(Date.now() - 8000);
  await utimes(join(dir, (await readdir(dir))[0]), past, past);
  await (await leaseInFolder(dir, 'a', new AbortController().signal))();
  await release();
  expect(await readdir(dir)).toEqual([]);
});
