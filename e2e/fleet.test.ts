import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../src/client/index.js';
import { ageLocks, skipAhead } from './support/clock.js';
import { findBinaries } from './support/postgres-cluster.js';
import { privateCluster } from './support/postgres-source.js';
import { connect, createDatabase } from './support/postgres.js';
import { createProject, outcomes } from './support/project.js';
import { Replica, brief } from './support/replica.js';
import { serveHere } from './support/server.js';
import { quickOrSoak, soakTest } from './support/soak.js';

/** A source of one row that logs its scans. Files beside it give its value, hold a scan back or make a run fail. */
const PUPPET = `
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
const file = (name) => new URL(name, import.meta.url);
const value = () => readFileSync(file('value'), 'utf8');
export default {
  open({ tokens }, { label }) {
    const note = (event) =>
      appendFileSync(file('events'), JSON.stringify({ event, label, pid: process.pid }) + '\\n');
    return {
      identity: 'puppet',
      schema: 'main',
      async listRelations() {
        if (!existsSync(file('fail'))) return [{ schema: 'main', name: 't', kind: 'table' }];
        note('fail');
        throw new Error('The puppet is broken \\0.');
      },
      describeRelations: async () => [{ columns: [{ name: 'id', type: 'int' }, { name: 'v', type: 'text' }], primaryKey: ['id'] }],
      ...(tokens && { readRelationTokens: async () => [{ value: value() }] }),
      async scan({ signal }, spool) {
        const row = [1, value()];
        note('start');
        while (existsSync(file('hold')) && !signal.aborted) await setTimeout(20);
        note(signal.aborted ? 'abort' : 'end');
        signal.throwIfAborted();
        return { rows: await spool.writeRows([row]) };
      },
    };
  },
};`;
const puppet = { adapter: './puppet.mjs' };
const OFF = { every: 'off' };
const BRISK = { every: '100ms' };

async function createStore(options = {}) {
  const store = await createDatabase(options);
  if (!options.cluster) onTestFinished(store.drop);
  const session = await connect(store.url);
  onTestFinished(() => session.end());
  const query = async (sql) => (await session.query(sql)).rows;
  const jobs = () => query('select queue, name, state::text, process_at_ms from tiptoe_queue.job order by 1, 2');
  return {
    ...store,
    query,
    jobs,
    ageLocks: () => ageLocks(store),
    jobStates: async () => (await jobs()).map((job) => `${job.queue} ${job.name} ${job.state}`),
  };
}

async function createFleet(config, given = undefined) {
  const store = given ?? (await createStore());
  const project = await createProject();
  const configure = (next) => project.configure({ store: store.url, targets: { main: puppet }, ...next });
  // Whole or not at all, since a scan may be reading it.
  const put = async (name, text = '') => {
    await writeFile(join(project.dir, `${name}.new`), text);
    await rename(join(project.dir, `${name}.new`), join(project.dir, name));
  };
  await Promise.all([configure(config), put('puppet.mjs', PUPPET), put('events'), put('value', 'a')]);
  return {
    store,
    project,
    configure,
    put,
    lift: (name) => rm(join(project.dir, name)),
    events: (kind = undefined, label = undefined) =>
      readFileSync(join(project.dir, 'events'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter((entry) => entry.event === (kind ?? entry.event) && entry.label === (label ?? entry.label)),
    /** A daemon in this process. */
    async serve(role = 'all') {
      const daemon = await serveHere(project, { role });
      return { ...daemon, client: new Client({ url: daemon.url, graph: config.name ?? 'shop' }) };
    },
    /** A daemon in a process of its own, for a test of signals, variables or which daemon did what. */
    async spawn(role = 'all', env = {}) {
      const daemon = await project.serve(['--role', role], { env: { TMPDIR: project.dir, ...env } });
      const client = new Client({ url: daemon.url, graph: config.name ?? 'shop' });
      return Object.assign(daemon, { client, pid: daemon.child.pid });
    },
  };
}

const several = (count, make) => Promise.all(Array.from({ length: count }, () => make()));
const reaches = (list, count) => expect.poll(() => list().length).toBeGreaterThanOrEqual(count);

async function answerOf(daemon, path, body = undefined) {
  const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(daemon.url + path, body && post);
  return { ...(await response.json()), status: response.status };
}

describe('the feed', () => {
  test.for([
    ['a notification', { probe_every: '1d' }],
    ['the probe alone', { notify: false, probe_every: '50ms' }],
  ])("wakes a waiter for another daemon's commit by %s, and takes that daemon's cursor", async ([, server]) => {
    const fleet = await createFleet({ sync: OFF, server: { ...server, max_wait: '10m', shutdown_grace: '11m' } });
    const [writer, reader] = await Promise.all([fleet.serve(), fleet.serve('feed')]);
    await writer.client.sync();
    const { cursor } = await writer.client.poll();
    const waiting = reader.client.poll({ cursor, wait: 600 });
    await reader.parked(1);

    await fleet.put('value', 'b');
    const { commit } = await writer.client.sync();
    const page = await waiting;
    expect(page.blocks.map(({ cause, changes }) => [cause.graph_commit_id, changes.map(brief)])).toEqual([
      [commit, ['update t 1']],
    ]);
    expect(await writer.client.poll({ cursor })).toEqual(page);
    expect(await writer.client.poll({ cursor: page.cursor })).toEqual({ ...page, blocks: [] });
  });
});

describe('schedules', () => {
  test("daemons that start at once on an empty database run a target's syncs one at a time, and none piles up", async () => {
    const fleet = await createFleet({ sync: BRISK });
    await several(3, fleet.serve);
    await reaches(() => fleet.events('end'), 5);
    await fleet.put('hold');
    await expect.poll(() => fleet.events().at(-1).event).toBe('start');

    // Another deployment's ticks are the clock. Its daemon is a stranger to this graph, and leaves it alone.
    const other = await createFleet({ name: 'other', sync: BRISK }, fleet.store);
    await other.serve();
    await reaches(() => other.events('end'), quickOrSoak(4, 10));
    expect((await fleet.store.jobStates()).filter((job) => job.startsWith('shop/'))).toEqual(['shop/main tick active']);

    await fleet.lift('hold');
    await reaches(fleet.events, fleet.events().length + quickOrSoak(6, 10));
    expect(
      fleet
        .events()
        .map(({ event }) => event[0])
        .join(''),
    ).toMatch(/^(se)+s?$/);
    expect(await fleet.store.jobs()).toHaveLength(2);
  });

  test('follow the config, and `every` syncs at each start', async () => {
    const fleet = await createFleet({ sync: { every: '1d' }, targets: { main: puppet, old: puppet } });
    const scans = (target) => fleet.events('end', `shop/${target}`);
    let daemon = await fleet.serve();
    const restart = async (config) => {
      await daemon.stop();
      await fleet.configure(config);
      daemon = await fleet.serve();
    };
    await expect.poll(fleet.store.jobStates).toEqual(['shop/main tick delayed', 'shop/old tick delayed']);
    expect([scans('main').length, scans('old').length]).toEqual([1, 1]);

    await restart({ sync: { every: '1d' } });
    await reaches(() => scans('main'), 2);
    await restart({ sync: BRISK });
    await reaches(() => scans('main'), 6);
    expect(scans('old')).toHaveLength(1);

    await restart({ sync: { cron: '0 0 1 1 *', timezone: 'Asia/Tokyo' } });
    const dueAt = async () => new Date(Number((await fleet.store.jobs())[0].process_at_ms)).toISOString();
    await expect.poll(dueAt).toMatch(/-12-31T15:00/);
    const before = scans('main').length;

    await restart({ sync: OFF, targets: { main: puppet, old: puppet } });
    await expect.poll(fleet.store.jobs).toEqual([]);
    expect([scans('main').length, scans('old').length]).toEqual([before, 1]);
  });

  test('a cron tick is kept when it falls due with no daemon up, or behind a slow sync', async () => {
    const fleet = await createFleet({ sync: { cron: '0 0 1 1 *' } });
    const first = await fleet.serve();
    await expect.poll(fleet.store.jobStates).toEqual(['shop/main tick delayed']);
    await first.stop();
    const newYear = () => fleet.store.exec("update tiptoe_queue.job set process_at_ms = 1 where name = 'tick'");
    await newYear();
    const { client } = await fleet.serve();
    await expect.poll(() => fleet.events('end')).toHaveLength(1);
    await expect.poll(fleet.store.jobStates).toEqual(['shop/main tick delayed']);

    await fleet.put('hold');
    const slow = client.sync();
    await reaches(() => fleet.events('start'), 2);
    await newYear();
    await fleet.lift('hold');
    await slow;
    await expect.poll(() => fleet.events('end')).toHaveLength(3);
  });

  test('a settling table is read without waiting for the next tick', async () => {
    const fleet = await createFleet({
      sync: { every: '1d', settle: '1s' },
      targets: { main: { ...puppet, tokens: true } },
    });
    const { client } = await fleet.serve();
    await expect.poll(async () => (await client.commits()).commits).toHaveLength(1);
    const runs = await fleet.store.query('select kind from tiptoe.ledger');
    expect(runs).toContainEqual({ kind: 'deferred' });
  });

  test('daemons share the back-off of a failing target, and a good sync on request ends it', async () => {
    const fleet = await createFleet({ sync: BRISK });
    const [{ client }] = await several(2, fleet.serve);
    await expect.poll(fleet.store.jobs).toHaveLength(1);
    await fleet.put('fail');
    const tick = async () => (await fleet.store.query("select * from tiptoe_queue.job where id = 'tick'"))[0];
    await expect.poll(tick).toMatchObject({ state: 'delayed', data: { failures: 3 } });
    expect(fleet.events('fail')).toHaveLength(3);

    await fleet.store.exec("update tiptoe_queue.job set process_at_ms = process_at_ms + 86400000 where id = 'tick'");
    await fleet.lift('fail');
    await client.sync();
    await reaches(fleet.events, fleet.events().length + 6);
    expect((await tick()).data.failures).toBe(0);
  });

  soakTest(
    "a daemon that lacks a target's variables leaves it to one that has them, and no secret travels",
    async () => {
      const secret = 'correct-horse-battery';
      const fleet = await createFleet({
        sync: BRISK,
        targets: { main: puppet, vault: { ...puppet, password: '${KEY}' } },
      });
      const lacking = await fleet.spawn();
      const having = await fleet.spawn('worker', { KEY: secret, TIPTOE_LOG: 'debug' });
      await reaches(() => fleet.events('end', 'shop/vault'), 10);
      expect(await lacking.client.sync({ target: 'vault' })).toMatchObject({ branch: 'vault', ok: true });
      expect(new Set(fleet.events('end', 'shop/vault').map(({ pid }) => pid))).toEqual(new Set([having.pid]));
      expect(lacking.stderr).toMatch(/Left to other daemons: .*KEY/);
      const queued = await fleet.store.query("select schema_to_xml('tiptoe_queue', true, false, '') as dump");
      expect(queued[0].dump).toContain('shop/vault');
      expect(queued[0].dump + having.stderr + lacking.stderr).not.toContain(secret);
    },
  );
});

describe('POST /sync', () => {
  test("a feed daemon answers with a worker's report or error, and runs no sync itself", async () => {
    const fleet = await createFleet({ sync: OFF });
    const [feed, worker] = await Promise.all([fleet.serve('feed'), fleet.serve('worker')]);
    const ownSyncs = vi.spyOn(feed.graph, 'sync');
    expect((await answerOf(worker, '/graphs')).status).toBe(404);
    expect((await answerOf(worker, '/readyz')).status).toBe(200);

    await fleet.put('hold');
    const first = feed.client.sync();
    await reaches(() => fleet.events('start'), 1);
    await fleet.put('value', 'b');
    const later = several(20, () => feed.client.sync());
    await fleet.lift('hold');
    expect(outcomes(await first)).toEqual({ t: 'read first_read' });
    expect((await later).map(({ tables }) => tables[0].updated)).toContain(1);
    expect(fleet.events('end').length).toBeLessThan(21);
    expect([ownSyncs.mock.calls, worker.runsOf()]).toEqual([[], fleet.events('end').length]);

    const location = await fleet.project.open();
    await fleet.put('fail');
    for (const request of [{ target: 'nope' }, { prune: true }, {}]) {
      const { message, code = 'internal' } = await location.sync(request).catch((error) => error);
      expect(await answerOf(feed, '/graphs/shop/sync', request)).toMatchObject({ error: message, code });
    }
    await expect.poll(fleet.store.jobs).toEqual([]);
  });

  test('is a 503 when the last worker has died, and leaves no job behind', async () => {
    const fleet = await createFleet({ sync: OFF });
    const [feed, worker] = await Promise.all([fleet.serve('feed'), fleet.spawn('worker')]);
    expect((await answerOf(worker, '/graphs')).status).toBe(404);
    await fleet.put('hold');
    let answer;
    void answerOf(feed, '/graphs/shop/sync', {}).then((given) => (answer = given));
    await reaches(() => fleet.events('start'), 1);
    await worker.stop('SIGKILL');
    await fleet.store.ageLocks();
    await expect.poll(fleet.store.jobStates).toEqual(['shop/main request waiting']);
    // Once the asker has seen that nobody holds its job, it gives a worker ten seconds to come.
    await expect.poll(() => (skipAhead(1000, performance), answer)).toBeDefined();
    expect(answer).toMatchObject({ status: 503, error: expect.stringContaining('No worker is serving') });
    await expect.poll(fleet.store.jobs).toEqual([]);
  });

  test('is finished by another worker when its own stops', async () => {
    const fleet = await createFleet({ sync: OFF });
    const [feed, leaving] = await Promise.all([fleet.serve('feed'), fleet.serve('worker')]);
    await fleet.put('hold');
    const asked = feed.client.sync();
    await reaches(() => fleet.events('start'), 1);
    await leaving.stop();
    await expect.poll(fleet.store.jobStates).not.toContain('shop/main request active');
    await fleet.lift('hold');
    await fleet.serve('worker');
    expect(outcomes(await asked)).toEqual({ t: 'read first_read' });
  });
});

describe('faults', () => {
  soakTest('a sync that is killed again and again is taken over each time, and its schedule goes on', async () => {
    const fleet = await createFleet({ sync: BRISK });
    await fleet.put('hold');
    // BullMQ by itself gives a job up at its second stall.
    const kills = quickOrSoak(2, 10);
    const daemons = await several(kills + 1, () => fleet.spawn('worker'));
    await reaches(() => fleet.events('start'), 1);
    for (let killed = 1; killed <= kills; killed++) {
      await daemons.find(({ pid }) => pid === fleet.events('start').at(-1).pid).stop('SIGKILL');
      await fleet.store.ageLocks();
      await reaches(() => fleet.events('start'), killed + 1);
    }
    await fleet.lift('hold');
    await reaches(() => fleet.events('end'), 5);
  });

  test('a daemon that was paused past its lock gives up its run, and its old rows never arrive', async () => {
    const fleet = await createFleet({ sync: BRISK });
    await fleet.put('hold');
    const paused = await fleet.spawn();
    await reaches(() => fleet.events('start'), 1);
    paused.child.kill('SIGSTOP');
    await fleet.put('value', 'b');
    await fleet.store.ageLocks();
    const { client } = await fleet.serve();
    await expect.poll(() => fleet.events('start').at(-1).pid).toBe(process.pid);
    paused.child.kill('SIGCONT');
    await expect.poll(() => fleet.events('abort')).toMatchObject([{ pid: paused.pid }]);

    await fleet.lift('hold');
    await reaches(() => fleet.events('end'), 5);
    const changes = await new Replica().catchUp(client);
    expect(changes.map(({ after }) => after.properties.v)).toEqual(['b']);
  });

  test('a restored backup syncs on, rejects a cursor from after it, and a baseline cures that', async () => {
    const cluster = await privateCluster();
    const [original, restored] = [await createStore({ cluster }), await createStore({ cluster })];
    await original.exec(
      `create role keeper login; grant create on database ${original.name}, ${restored.name} to keeper`,
    );
    const asKeeper = ({ url }) => `${url.replace('postgres@', 'keeper@')}?options=-csearch_path%3Dpublic`;
    const tool = (name, args, input) => execFileSync(join(findBinaries(), name), args, { input });
    const fleet = await createFleet({ sync: BRISK }, { url: asKeeper(original) });
    const arrives = async (value, { client }, replica) => {
      await fleet.put('value', value);
      await expect.poll(async () => (await replica.catchUp(client), replica.rows('t').get('1')?.v)).toBe(value);
    };
    const [early, late] = [new Replica(), new Replica()];
    const before = await fleet.serve();
    await arrives('a', before, early);
    const backup = tool('pg_dump', ['--format=custom', '--schema=tiptoe', '--schema=tiptoe_queue', asKeeper(original)]);
    await arrives('b', before, late);
    await before.stop();

    tool('pg_restore', ['--no-owner', '--single-transaction', '--dbname', asKeeper(restored)], backup);
    // The backup may hold a job that was running.
    await restored.ageLocks();
    await fleet.configure({ sync: BRISK, store: asKeeper(restored) });
    const after = await fleet.serve();
    await arrives('c', after, early);
    await expect(late.catchUp(after.client)).rejects.toThrow(/^change cursor rejected: .*baseline/);
    await arrives('d', after, await Replica.fromBaseline(after.client.baseline()));
  });

  test('with the store down a waiting request gets a 503, and the daemon still stops by itself', async () => {
    const cluster = await privateCluster();
    const fleet = await createFleet({ sync: BRISK }, await createStore({ cluster }));
    const daemon = await fleet.spawn();
    await fleet.put('hold');
    const asked = answerOf(daemon, '/graphs/shop/sync', {});
    await expect.poll(fleet.store.jobStates).toContainEqual(expect.stringContaining('request'));
    // So that every kind of connection is open when the server goes.
    const renewals =
      "select from pg_stat_activity where query like '%SET locked_until_ms%' and pid <> pg_backend_pid()";
    await expect.poll(() => fleet.store.query(renewals)).not.toHaveLength(0);
    await cluster.stop();
    expect(await asked).toMatchObject({ status: 503, code: 'unavailable' });
    // Past its grace it would have ended itself with a signal.
    expect(await daemon.stop()).toMatchObject({ code: 0, signal: null });
  });
});
