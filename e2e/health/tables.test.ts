import { expect, test } from 'vitest';
import { outcomes } from '../support/project.js';
import { DAY, HOUR, MINUTE, coded, iso, sharedWorlds } from './support.js';

const openWorld = sharedWorlds();

const broken = new Error('The connection was lost.');

test('a table whose forced read failed is failing, and is read by the next sync although its token stands', async () => {
  const world = await openWorld();
  const { t } = world.tables;
  t.token = 'still';
  await world.sync();
  await world.tick(HOUR);
  Object.assign(t, { rows: [[2]], scanError: broken });
  world.now += HOUR;
  await world.sync({ force: true });
  expect(await world.status()).toMatchObject({
    ok: false,
    table: { state: 'failing', current_at: iso(HOUR), next_try_at: iso(2 * HOUR) },
    problems: [
      {
        subject: 'table',
        name: 't',
        since: iso(2 * HOUR),
        message: expect.stringMatching(/lost.*`tiptoe sync --now --table t`/),
      },
    ],
  });
  t.scanError = undefined;
  expect((await world.sync()).tables[0]).toMatchObject({ reason: 'last_read_failed', inserted: 1, deleted: 1 });
  expect(await world.status()).toMatchObject({
    ok: true,
    problems: [],
    table: { state: 'current', next_try_at: null },
  });
});

test('a forced read that the source was too busy for is still owed', async () => {
  const world = await openWorld();
  world.tables.t.token = 'still';
  await world.sync();
  Object.assign(world.tables.t, { rows: [[2]], scanError: coded('source_busy') });
  await world.sync({ force: true });
  world.tables.t.scanError = undefined;
  expect(outcomes(await world.sync())).toEqual({ t: 'read forced', u: 'skipped token_unchanged' });
  expect(outcomes(await world.sync()).t).toBe('skipped token_unchanged');
});

test('a failed table stays failing while its next read is deferred, and --now reads past policy and back-off', async () => {
  const world = await openWorld({ warehouse: true, target: { wake: 'when-running' } });
  const { t } = world.tables;
  t.scanError = broken;
  for (let i = 0; i < 2; i++) expect(outcomes(await world.sync({ now: true })).t).toBe('failed first_read');
  expect(outcomes(await world.tick(MINUTE)).t).toBe('failed failure_unchanged');
  expect((await world.status()).table.next_try_at).toBe(iso(4 * MINUTE));
  Object.assign(t, { rows: [[2]], scanError: undefined });
  expect(outcomes(await world.tick(HOUR)).t).toBe('deferred warehouse_asleep');
  expect(await world.status()).toMatchObject({
    ok: false,
    table: { state: 'failing', failing: true, error: broken.message },
  });
  expect(outcomes(await world.sync({ now: true }))).toEqual({ t: 'read first_read', u: 'skipped token_unchanged' });
});

test('a waiting table says when it was current and when it is read at the latest, and is a problem after that', async () => {
  const world = await openWorld({ warehouse: true, target: { wake: 'when-running', max_staleness: '6h' } });
  world.tables.u.weak = true;
  await world.sync({ now: true });
  await world.tick(HOUR);
  world.tables.t.rows = [[2]];
  world.tables.v = { rows: [] };
  await world.tick(HOUR);
  expect((await world.status()).tables).toMatchObject([
    { state: 'waiting', current_at: iso(HOUR), next_try_at: iso(8 * HOUR) },
    { state: 'current', current_at: iso(0) },
    { state: 'unread', current_at: null },
  ]);
  expect(await world.graph.snapshot()).toMatchObject({ checked_at: iso(2 * HOUR), not_current: ['t'] });
  world.now += 6 * HOUR + 1;
  expect(await world.status()).toMatchObject({ ok: false, brief: ['staleness t', 'staleness v'] });
});

test('a busy table is a problem after an hour, or after three runs if it was never read', async () => {
  const world = await openWorld();
  await world.sync();
  Object.assign(world.tables.t, { rows: [[2]], scanError: coded('source_busy') });
  world.tables.v = { rows: [], scanError: coded('source_busy') };
  const problems = [];
  for (const ms of [0, 1, 1, HOUR]) problems.push((await world.tick(ms), await world.status()).brief);
  expect(problems).toEqual([[], [], ['table v'], ['table t', 'table v']]);
  world.error = coded('source_busy');
  await world.tick(MINUTE);
  expect((await world.tick(HOUR), await world.status()).brief).toEqual(['table t', 'table u', 'table v']);
});

test.each([
  ['is dropped', (world) => delete world.tables.t],
  ['loses its grant', (world) => (world.tables.t.tokenError = coded('not_found'))],
])('a mirrored table that %s is a problem, but only a warning on a target with `from`', async (_, lose) => {
  const world = await openWorld();
  for (const target of ['main', 'pr']) await world.sync({ target });
  lose(world);
  expect([(await world.sync()).ok, (await world.sync({ target: 'pr' })).ok]).toEqual([false, true]);
  expect(await world.status()).toMatchObject({
    ok: false,
    table: { state: 'missing' },
    problems: [{ subject: 'table', message: expect.stringContaining('`tiptoe sync --prune --table t`') }],
  });
  expect(await world.status({}, 'pr')).toMatchObject({ ok: true, table: { state: 'missing' } });
  expect((await world.sync({ prune: true, tables: ['t'] })).ok).toBe(true);
});

test('a table that the config no longer selects is a warning, whether or not the source still has it', async () => {
  const world = await openWorld();
  await world.sync();
  await world.configure({ tables: ['u'] });
  for (const change of [() => {}, () => delete world.tables.t]) {
    change();
    expect(await world.sync()).toMatchObject({ ok: true, warnings: [expect.stringContaining('Missing')] });
    expect(await world.status()).toMatchObject({ ok: true, table: { state: 'missing' } });
  }
});

test('a mirrored table grows past max_rows, and verify is not ok with one that it did not compare', async () => {
  const world = await openWorld({ max_rows: 1 });
  world.tables.big = { rows: [[1], [2]] };
  await world.sync();
  world.tables.t.rows.push([2]);
  expect(outcomes(await world.sync())).toMatchObject({ big: 'deferred too_large', t: 'read token_changed' });
  expect(await world.graph.verify()).toMatchObject({
    ok: true,
    tables: [{ outcome: 'not_compared' }, { outcome: 'equal' }, {}],
  });
  world.tables.t.costly = true;
  expect(await world.graph.verify()).toMatchObject({ ok: false, tables: [{}, { outcome: 'not_compared' }, {}] });
});

test.each([
  ['where reads are free, it is read at every sync', false, 6],
  ['on a warehouse, scheduled reads back off after three', true, 4],
])('a token error is shown, and leaves ok true; %s', async (_, warehouse, reads) => {
  const world = await openWorld({ warehouse });
  await world.sync();
  world.tables.t.tokenError = new Error('No such function.');
  world.scans.length = 0;
  expect((await world.tick(HOUR / 2)).tables[0]).toMatchObject({
    reason: 'token_error',
    error: expect.stringContaining('No such function'),
  });
  for (let ms = HOUR / 2; ms < 3 * HOUR; ms += HOUR / 2) await world.tick(HOUR / 2);
  expect(world.scans).toHaveLength(reads);
  expect(await world.status()).toMatchObject({
    ok: true,
    problems: [
      { subject: 'token', name: 't', since: iso(HOUR / 2), message: expect.stringContaining('No such function') },
    ],
    table: warehouse ? { state: 'waiting', next_try_at: expect.any(String) } : { state: 'current' },
  });
  expect(outcomes(await world.sync()).t).toBe('read token_error');
  world.tables.t.tokenError = undefined;
  expect((await world.tick(0), await world.status()).problems).toEqual([]);
});

test.each([
  ['loses its grant', (world) => (world.tables.t.scanError = coded('not_found'))],
  ['fills the disk', (world) => (world.tables.t.scanError = coded('ENOSPC'))],
  ['cannot be listed', (world) => (world.error = coded('source_busy'))],
  ['is stopped', (world, stop) => (world.onScan = () => stop.abort())],
])('a forced read is still owed after a sync that %s', async (_, disturb) => {
  const world = await openWorld();
  const { t } = world.tables;
  t.token = 'still';
  await world.sync();
  t.rows = [[2]];
  const stop = new AbortController();
  disturb(world, stop);
  await world.graph.sync({ force: true, tables: ['T'] }, { signal: stop.signal }).catch(() => undefined);
  expect((await world.status()).table.state).not.toBe('current');
  world.error = world.onScan = t.scanError = undefined;
  expect((await world.sync()).tables).toMatchObject([{ outcome: 'read', inserted: 1 }, { outcome: 'skipped' }]);
  expect(outcomes(await world.sync()).t).toBe('skipped token_unchanged');
});

test('a read that was put off while the clock was ahead does not wait for that time', async () => {
  const world = await openWorld({ sync: { settle: '30s' } });
  await world.sync();
  world.tables.t.rows = [[2]];
  expect(outcomes(await world.tick(DAY)).t).toBe('deferred settling');
  await world.tick(MINUTE - DAY);
  expect(outcomes(await world.tick(MINUTE)).t).toBe('read token_changed');
});

test('a mirrored table that becomes a costly view needs a person', async () => {
  const world = await openWorld();
  await world.sync();
  world.tables.t = { rows: [[2]], costly: true };
  expect((await world.sync()).ok).toBe(false);
  expect(await world.status()).toMatchObject({ ok: false, problems: [{ message: expect.stringMatching(/Name it/) }] });
  await world.configure({ views: true });
  expect([(await world.sync()).ok, (await world.status()).ok]).toEqual([true, true]);
});

test('a table stays busy through deferrals for other reasons', async () => {
  const world = await openWorld({ warehouse: true, target: { wake: 'when-running' } });
  await world.sync({ now: true });
  Object.assign(world.tables.t, { rows: [[2]], scanError: coded('source_busy') });
  const seen = [];
  for (let i = 0; i < 3; i++) {
    await world.sync({ now: true });
    await world.tick(HOUR);
    seen.push((await world.status()).ok);
  }
  expect(seen).toEqual([true, true, false]);
});

test('the cure for bad data reads it again', async () => {
  const world = await openWorld();
  world.tables.t.scanError = coded('bad_data');
  await world.sync();
  expect((await world.status()).problems[0].message).toContain('`tiptoe sync --force --table t`');
});

test('a target that is synced table by table is as old as its oldest', async () => {
  const world = await openWorld();
  await world.sync({ tables: ['t', 'u'] });
  world.now += HOUR;
  await world.sync({ tables: ['t'] });
  expect((await world.status({ max_age: '15m' })).brief).toEqual(['staleness main']);
});

test('while a source says that it has stopped following, syncs warn and no table grows newer', async () => {
  const world = await openWorld();
  await world.sync();
  world.problems = [{ name: 'replay_paused', message: 'It is paused.' }];
  expect((await world.tick(HOUR)).warnings).toEqual(['It is paused.']);
  expect((await world.status()).table.current_at).toBe(iso(0));
});

test('the timeline is not ok for as long as a table is broken, also in runs that read nothing', async () => {
  const world = await openWorld();
  await world.sync();
  world.tables.t.rows = [[1], [1]];
  await world.tick(HOUR);
  await world.tick(HOUR);
  world.tables.t.rows = [[2]];
  await world.tick(HOUR);
  await world.tick(HOUR);
  const marks = (await world.status()).timeline.map(({ kind, ok }) => `${kind} ${ok}`);
  expect(marks).toEqual(['read true', 'read false', 'check false', 'read true', 'check true']);
});
