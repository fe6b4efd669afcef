import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { sharedStore } from '../support/mirror.js';
import { createDatabase } from '../support/postgres.js';
import { DUCKDB_TARGET, createProject } from '../support/project.js';
import { seeded } from '../support/random.js';
import { startStandIn } from '../support/snowflake/index.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);
const newGraph = sharedStore();

const ROWS = 4500;

/** Each gives a target, a way to write, and SQL for a column `n` of the numbers from 0 below a count. */
const SOURCES = {
  DuckDB: async (project) => ({
    target: DUCKDB_TARGET,
    exec: project.sql,
    numbers: (count) => `(select range as n from range(${count})) s`,
  }),
  async Postgres() {
    const database = await createDatabase();
    onTestFinished(() => database.drop());
    const numbers = (count) => `generate_series(0, ${count - 1}) s(n)`;
    return { target: { adapter: 'postgres', url: database.readerUrl }, exec: database.exec, numbers };
  },
  async Snowflake() {
    const standIn = await startStandIn();
    onTestFinished(() => standIn.stop());
    await standIn.exec('create database shop');
    return {
      target: {
        adapter: 'snowflake',
        account: 'a',
        user: 'u',
        password: 'p',
        database: 'shop',
        warehouse: 'sync_wh',
        access_url: standIn.url,
      },
      exec: (sql) => standIn.exec(sql),
      numbers: (count) => `(select seq8() as n from table(generator(rowcount => ${count}))) s`,
    };
  },
};

/** A synced project whose tables have the key `id`, and `ROWS` rows each. A DuckDB source is mirrored in an embedded store. */
async function open(source, tables) {
  const project = await createProject();
  const { target, exec, numbers } = await SOURCES[source](project);
  const graph = source === 'DuckDB' ? {} : newGraph();
  await project.configure({ ...graph, targets: { main: target }, tables: [{ table: '*', key: 'id' }, ...tables] });
  const rows = (from, count, ts) => `select n + ${from}, 0, ${ts} from ${numbers(count)}`;
  for (const { table } of tables)
    await exec(`create table ${table} (id bigint, v bigint, ts bigint); insert into ${table} ${rows(0, ROWS, 'n')}`);
  const location = await project.open();
  await location.sync();
  return { exec, location, add: (from, count, ts) => exec(`insert into t ${rows(from, count, ts)}`) };
}

test.each(Object.keys(SOURCES))(
  'on %s, an update and a delete are found by reading only their buckets, also after an incremental scan',
  async (source) => {
    const { exec, location } = await open(source, [{ table: 'a' }, { table: 'b', cursor: 'ts' }]);
    const few = expect.toSatisfy((rows) => rows < 200);
    await exec(
      `update a set v = 1 where id = 17; delete from a where id = 4242; insert into b values (-1, 0, ${ROWS})`,
    );
    expect((await location.sync()).tables).toMatchObject([
      { scan: 'reconciling', inserted: 0, updated: 1, deleted: 1, rows_read: few },
      { scan: 'incremental', inserted: 1 },
    ]);
    // The checksums of b are then as they were at first.
    await exec('insert into a values (17, 2, 0); delete from b where id = -1');
    expect((await location.sync({ reconcile: true })).tables).toMatchObject([
      { error: expect.stringMatching(/repeated: "17"/) },
      { scan: 'reconciling', inserted: 0, updated: 0, deleted: 1, rows_read: few },
    ]);
  },
);

test.each(quickOrSoak(['Postgres'], Object.keys(SOURCES)))(
  'on %s, a reconciling scan equals a full read, after any mix of incremental scans, rebuilds and growth',
  async (source) => {
    const { exec, add, location } = await open(source, [{ table: 't', cursor: 'ts' }]);
    const random = seeded(source);
    let [nextId, clock] = [ROWS, ROWS];
    const some = () => `id % ${random.pick([40, 900, 5000])} = ${random.below(40)}`;
    const grow = (count) => add((nextId += count) - count, count, ++clock);
    /** The mirror takes in a change that the source then takes back, so that the source's checksums are as before. */
    const thereAndBack = async (there, back) => {
      await there();
      await location.sync();
      await exec(back);
    };
    const steps = [
      () => exec(`update t set v = v + 1, ts = ${++clock} where ${some()}`),
      () => exec(`update t set v = v + 1 where ${some()}`),
      () => exec(`delete from t where ${some()}`),
      () => exec('create table u as select * from t order by id desc; drop table t; alter table u rename to t'),
      () => grow(random.pick([1, 30, nextId < 9000 ? 4600 : 2])),
      () => thereAndBack(() => grow(3), `delete from t where id >= ${nextId}`),
      () =>
        thereAndBack(
          () => exec('update t set ts = ts + 1000000 where id < 3'),
          'update t set ts = ts - 1000000 where id < 3',
        ),
      () => location.sync(),
    ];
    let partialReads = 0;
    for (let round = 0; round < quickOrSoak(steps.length, 200); round++) {
      for (const step of [steps[round % steps.length], random.pick(steps)]) await step();
      const [{ outcome, rows_read }] = (await location.sync({ reconcile: true })).tables;
      const [compared] = (await location.verify()).tables;
      expect(compared, `round ${round}`).toMatchObject({ outcome: 'equal' });
      if (outcome === 'read' && rows_read < compared.rows / 2) partialReads++;
    }
    expect(partialReads).toBeGreaterThan(0);
  },
);
