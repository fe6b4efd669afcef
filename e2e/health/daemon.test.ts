import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { skipAhead } from '../support/clock.js';
import { STORES } from '../support/mirror.js';
import { createProject } from '../support/project.js';
import { serveHere } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { DAY, HOUR, MINUTE, openWorld } from './support.js';

/** A world on this process's clock, whose targets all read the same source. */
async function worldWith({ store = 'embedded', names = ['main'], ...config }) {
  const world = await openWorld({ store });
  Object.defineProperty(world, 'now', { get: () => Date.now() });
  const targets = Object.fromEntries(names.map((name) => [name, { ...world.base.targets.main }]));
  await world.configure({ targets, ...config });
  world.serve = async (options) => {
    const daemon = await serveHere(world.project, { now: () => Date.now(), ...options });
    onTestFinished(world.release);
    const status = async (branch = 'main') => (await daemon.get('/status', { branch })).body.targets[0];
    return { ...daemon, status, nextAt: async () => Date.parse((await status()).next_sync_at) };
  };
  const hung = [];
  world.hang = () => (world.onScan = (name) => name === 't' && new Promise((resolve) => hung.push(resolve)));
  world.hanging = (count) => expect.poll(() => hung.length).toBe(count);
  world.releaseOne = () => hung.shift()();
  world.release = () => ((world.onScan = undefined), hung.splice(0).forEach((resolve) => resolve()));
  return world;
}

describe.each(Object.keys(STORES))('on the %s store', (store) => {
  test('a source that hangs mid-scan is not ok after three periods and ten minutes', async () => {
    const world = await worldWith({ store, names: ['main', 'new'], sync: { every: '1h' } });
    await world.sync();
    world.tables.t.rows = [[2]];
    world.hang();
    const daemon = await world.serve();
    await world.hanging(2);
    const feed = store === 'Postgres' ? await world.serve({ role: 'feed' }) : daemon;
    const views = [daemon.status, feed.status, ...(feed === daemon ? [] : [() => world.status()])];
    for (const view of views) {
      const { ok, running_since, next_sync_at } = await view();
      expect([ok, Math.round((Date.parse(next_sync_at) - Date.parse(running_since)) / HOUR)]).toEqual([true, 1]);
    }
    skipAhead(3 * HOUR + 5 * MINUTE);
    expect(await feed.metric('ok')).toBe(2);
    skipAhead(6 * MINUTE);
    for (const view of [...views, () => feed.status('new')])
      expect(await view()).toMatchObject({ ok: false, problems: [{ subject: 'staleness' }] });
    expect((await feed.get('/metrics')).text).toContain('tiptoe_ok{graph="shop",branch="main"} 0');
    expect((await daemon.client.doctor()).ok).toBe(true);
  });

  test('the next sync of a failing target is the end of its back-off, and `every: off` has none', async () => {
    const world = await worldWith({ store, sync: { every: '1h' } });
    world.error = new Error('The source is down.');
    const daemon = await world.serve();
    await expect.poll(async () => (await daemon.status()).error).toBe(world.error.message);
    await expect.poll(async () => (await daemon.nextAt()) - Date.now()).toBeLessThan(MINUTE);
    world.error = undefined;
    await expect.poll(async () => (await daemon.status()).ok).toBe(true);
    await expect.poll(async () => (await daemon.nextAt()) - Date.now()).toBeGreaterThan(50 * MINUTE);

    await world.project.configure({ ...world.base, sync: { every: 'off' } });
    await daemon.reload();
    await expect.poll(async () => (await daemon.status()).next_sync_at).toBeNull();
    skipAhead(DAY);
    expect(await daemon.status()).toMatchObject({ ok: true, running_since: null });
  });

  test('`max_syncs` targets sync at once, and those that hang give way to the rest', async () => {
    const names = ['main', 'a', 'b', 'c', 'd'];
    const world = await worldWith({ store, names, sync: { every: '1h' }, server: { max_syncs: 2 } });
    world.hang();
    const daemon = await world.serve();
    const running = async () => (await daemon.client.status()).targets.filter((one) => one.running_since).length;
    await world.hanging(2);
    for (const name of names.slice(quickOrSoak(-2, 0))) expect((await daemon.client.doctor(name)).ok).toBe(true);
    expect(await running()).toBe(2);
    world.releaseOne();
    await world.hanging(2);
    expect([await running(), await daemon.metric('syncs_total')]).toEqual([2, 1]);
    world.onScan = undefined;
    skipAhead(5 * MINUTE, performance);
    await expect.poll(() => daemon.metric('syncs_total')).toBe(3);
  });
});

describe('a daily cron on the embedded store', () => {
  const daily = () => ({ sync: { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *` } });

  /** Starts a daemon and stops it once its next sync is ahead. Gives the number of its syncs. */
  async function visit(world) {
    const daemon = await world.serve();
    await expect
      .poll(async () => (await daemon.nextAt()) > Date.now() && !(await daemon.status()).running_since)
      .toBe(true);
    return daemon.metric('syncs_total').finally(daemon.stop);
  }

  test('catches up once for the ticks that it missed, whether or not it had ever synced', async () => {
    const world = await worldWith(daily());
    const syncs = [];
    for (const downMs of [0, HOUR, DAY, HOUR, 3 * DAY, 0]) syncs.push((skipAhead(downMs), await visit(world)));
    expect(syncs).toEqual([0, 0, 1, 0, 1, 0]);
    skipAhead(DAY);
    await world.sync();
    expect(await visit(world)).toBe(0);
  });

  test('syncs once when the machine wakes, and follows a clock that is set back', async () => {
    const world = await worldWith(daily());
    const daemon = await world.serve();
    await daemon.status();
    for (const ms of [3 * DAY, -2 * DAY]) {
      skipAhead(ms);
      // It ends the present timer, which would take up to a minute.
      await daemon.reload();
      await expect.poll(async () => Math.ceil(((await daemon.nextAt()) - Date.now()) / DAY)).toBe(1);
      await expect.poll(() => daemon.metric('syncs_total')).toBe(1);
    }
  });
});

test('a broken config is a problem since it broke, and every location that never loaded is named', async () => {
  const broken = [await createProject(), await createProject()].map(({ dir }) => dir);
  for (const dir of broken) await writeFile(join(dir, 'tiptoe.yaml'), 'targets: [');
  const world = await worldWith({ locations: broken });
  const daemon = await world.serve();
  const { ok, error } = await daemon.client.status();
  expect([ok, ...broken.map((dir) => error.includes(dir))]).toEqual([false, true, true]);
  expect((await daemon.get('/metrics')).text).toContain('tiptoe_unloaded_locations 2');

  const since = [];
  for (const text of ['targets: [', 'targets: {']) {
    await writeFile(join(world.project.dir, 'tiptoe.yaml'), text);
    await expect(daemon.reload()).rejects.toThrow();
    skipAhead(MINUTE);
    const { problems, next_sync_at } = await daemon.status();
    expect([problems[0].subject, next_sync_at]).toEqual(['config', null]);
    since.push(problems[0].since);
  }
  expect([since[1], Math.round((Date.now() - Date.parse(since[0])) / MINUTE)]).toEqual([since[0], 2]);
});

test('`tiptoe_ok` is 0 while status cannot be read', async () => {
  const world = await worldWith({ sync: { every: 'off' } });
  await world.sync();
  const daemon = await world.serve();
  expect(await daemon.metric('ok')).toBe(1);
  vi.spyOn(daemon.store, 'readState').mockRejectedValueOnce(new Error('The store is down.'));
  expect((await daemon.get('/metrics')).text).toContain('tiptoe_ok{graph="shop",branch="main"} 0');
  expect(await daemon.metric('ok')).toBe(1);
});
