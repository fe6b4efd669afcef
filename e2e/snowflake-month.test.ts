import { expect, test } from 'vitest';
import { STORES } from './support/mirror.js';
import { DAY, HOUR, MINUTE, SCAN, snowflakeProject } from './support/snowflake/project.js';
import { quickOrSoak } from './support/soak.js';

/** The quick size is one week, which has every kind of day, with fewer hours in each. It begins on a Monday. */
const DAYS = quickOrSoak(7, 28);
const BUILD_HOURS = quickOrSoak([9], [8, 9, 10, 11, 12, 13, 14, 15, 16, 17]);
const IDLE_SYNC_HOURS = quickOrSoak(24, 1);
/** The hours between the syncs of the week that follows. */
const IDLE_WEEK = quickOrSoak([24, 24, 120], Array(7 * 24).fill(1));

const SHOP = `create table runs (id int primary key, ts timestamp_ntz); insert into runs values (0, '2026-01-01');
  create table mart as select 0 as id; create table dim as select 0 as id`;

/** Lives a month, and gives the tables that caused each of tiptoe's resumes, by time. */
async function live({ standIn, load }, sync, hasOtherUser) {
  const start = standIn.now();
  const causes = new Map();
  const syncAt = async (time, changed) => {
    standIn.advance(time - standIn.now());
    causes.set(time, changed);
    expect((await sync()).ok).toBe(true);
  };
  await syncAt(start, ['DIM', 'MART', 'RUNS']);
  for (let day = 0, id = 1; day < DAYS; day++) {
    const at = (hour, minute = 0) => start + day * DAY + hour * HOUR + minute * MINUTE;
    if (day % 7 >= 5) {
      for (let hour = 23 % IDLE_SYNC_HOURS; hour < 24; hour += IDLE_SYNC_HOURS) await syncAt(at(hour, 30), ['RUNS']);
      continue;
    }
    for (const hour of BUILD_HOURS) {
      // Every other build gives the same rows again.
      const purge = day % 7 === 2 ? `delete from runs where id = ${id - 2}` : '';
      await load(
        `create or replace table mart as select ${id >> 1} as id; insert into runs values (${id++}, sysdate()); ${purge}`,
      );
      await syncAt(at(hour), ['MART', 'RUNS']);
      if (hour !== 9 || day % 7 < 3) continue;
      await load(`insert into runs values (${id++}, sysdate())`);
      await syncAt(at(hour, day % 2 ? 5 : 20), ['RUNS']);
    }
    if (!hasOtherUser || day % 7 === 4 || day % 2) continue;
    standIn.advance(at(19) - standIn.now());
    await standIn.exec('select 1');
    await syncAt(at(19, day % 4 ? 5 : 50), []);
  }
  return causes;
}

test.each([
  ['from cron, on a warehouse of its own', 'Postgres', true, false],
  ...quickOrSoak(
    [],
    [
      ['from a daemon, beside another user', 'Postgres', false, true],
      ['from cron, beside another user', 'embedded', true, true],
      ['from a daemon, on a warehouse of its own', 'embedded', false, false],
    ],
  ),
])(
  'a month of builds, appends and idle weekends %s, on the %s store',
  { timeout: quickOrSoak(90_000, 900_000) },
  async (_, store, isCron, hasOtherUser) => {
    const project = await snowflakeProject(SHOP, {
      ...(await STORES[store]()),
      tables: ['*', { table: 'runs', cursor: 'ts' }],
    });
    const { standIn } = project;
    const daemon = isCron ? undefined : await project.schedule();
    const sync = (ms = 0) => (daemon ? daemon.tick(ms) : project.cron(ms));
    const causes = await live(project, sync, hasOtherUser);

    const wakes = project.wakes();
    for (const hours of IDLE_WEEK) await sync(hours * HOUR);
    expect(project.wakes()).toBe(wakes);

    const location = daemon?.graph ?? (await project.open());
    const bill = await location.credits({ since: '2026-01-01' });
    expect(bill.resumes.map(({ at, by, tables }) => [Date.parse(at), by, tables])).toEqual(
      standIn.warehouse.resumes.map(({ atMs, cause }) =>
        SCAN.test(cause) ? [atMs, 'tiptoe', causes.get(atMs)] : [atMs, 'other', undefined],
      ),
    );
    // A day of hourly builds ends on a reconciling scan, so none is owed and no wake finds nothing.
    expect(bill.resumes.some(({ by, changes }) => by === 'tiptoe' && changes === 0)).toBe(BUILD_HOURS.length === 1);
    expect(bill.resumes.some(({ by }) => by === 'other')).toBe(hasOtherUser);
    expect(bill.tables.reduce((sum, { credits }) => sum + credits, 0)).toBeCloseTo(bill.spent, 4);
    // The other user alone would have paid for one idle tail at each of their resumes.
    const theirs = bill.resumes.filter(({ by }) => by === 'other').length / 6;
    expect(bill.spent).toBeCloseTo(standIn.warehouse.credits - theirs, 3);
    expect((await location.verify()).ok).toBe(true);
  },
);
