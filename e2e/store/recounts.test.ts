import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { openShop, people } from '../exclusions/support.js';
import { createDatabase, query, startCluster } from '../support/postgres.js';
import { createProject, outcomes } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak } from '../support/soak.js';
import { tuplesRead } from '../support/tuples.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const LOSE = `delete from versions where id = '"1"'`;
/** A loss that no trigger sees, as from a fault of the disk. */
const LOSE_UNSEEN = `begin; set local tiptoe.format = 2; ${LOSE}; commit`;
const RESTORED = 'read mirror_lost_rows';
const SKIPPED = 'skipped token_unchanged';

async function openCounted(config = {}) {
  const mirror = await openShop(config.store ? 'embedded' : 'Postgres', { people: people() }, config);
  const clock = { ms: Date.now() };
  const location = await mirror.project.open({ now: () => clock.ms });
  const sync = async (request) => outcomes(await location.sync(request)).people;
  await sync();
  const rows = async () => (await Replica.fromBaseline(location.baseline())).toJSON();
  const edit = (sql) => query(config.store ?? mirror.base.store, `set search_path = tiptoe; ${sql}`);
  return { location, clock, sync, rows, edit };
}

test('the next sync restores the rows that a Postgres store lost, however they were removed', async () => {
  const { sync, rows, edit } = await openCounted();
  const whole = await rows();
  const disable = 'alter table versions disable trigger all';
  for (const sql of [
    LOSE,
    'update versions set to_seq = 1',
    'truncate versions',
    `set session_replication_role = replica; ${LOSE}`,
    // A role that may change the log, and nothing else.
    `grant usage on schema tiptoe to public; grant all on versions to public; set role pg_monitor; ${LOSE}`,
    `${disable}; ${LOSE}; alter table versions enable always trigger note_edit`,
    `${disable}; ${LOSE}`,
    LOSE,
  ]) {
    expect(await sync(), sql).toBe(SKIPPED);
    await edit(sql);
    expect([await sync(), await rows()], sql).toEqual([RESTORED, whole]);
  }
});

test('a loss that no trigger saw is found after recheck_every, after verify, and by --force', async () => {
  const { location, clock, sync, rows, edit } = await openCounted({ sync: { recheck_every: '1h' } });
  const whole = await rows();
  for (const find of [() => (clock.ms += 3_600_000), () => location.verify(), () => location.sync({ force: true })]) {
    await sync();
    await edit(LOSE_UNSEEN);
    expect(await sync()).toBe(SKIPPED);
    await find();
    await sync();
    expect(await rows()).toEqual(whole);
  }
});

test('a restart of the server brings a recount', async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.destroy());
  const { sync, edit } = await openCounted({ store: cluster.url });
  await edit(LOSE_UNSEEN);
  await cluster.restart();
  expect(await sync()).toBe(RESTORED);
});

test('a sync reads of a Postgres store only what its change needs', async () => {
  const database = await createDatabase();
  onTestFinished(() => database.drop());
  const project = await createProject(
    { store: database.url, tables: ['*', { table: 'big', edges: { to_small: { columns: 'other', to: 'small' } } }] },
    `create table big(id int primary key, other int, v int); insert into big select range, 1, 1 from range(${quickOrSoak(5000, 200_000)});
     create table small(id int primary key, v int); insert into small values (1, 1), (2, 2), (3, 3)`,
  );
  async function sync() {
    const location = await project.open();
    const { tables, warnings } = await location.sync().finally(() => location.close());
    return warnings.join() || tables.reduce((sum, { updated, deleted }) => sum + updated + deleted, 0);
  }
  await sync();
  for (const [sql, changes] of [
    ['select 1', 0],
    ['update big set v = 2 where id = 7; delete from big where id = 8', 2],
    ['update big set other = 2 where id = 9', 1],
    ['delete from small where id = 3', 1],
    ['update small set v = 3 where id = 1', 1],
  ]) {
    await project.sql(sql);
    expect(await tuplesRead(database, async () => expect(await sync()).toBe(changes)), sql).toBeLessThan(500);
  }
  // What spares those reads must not hide an edge that has lost its row.
  for (const sql of ['delete from small where id = 2', 'update big set other = 99 where id = 1']) {
    await project.sql(sql);
    expect(await sync(), sql).toMatch(/edge to_small/);
  }
});
