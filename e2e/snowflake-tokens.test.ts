import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { outcomes } from './support/project.js';
import { Replica } from './support/replica.js';
import { DAY, HOUR, MINUTE, TOKENS, sharedProjects } from './support/snowflake/project.js';
import { quickOrSoak } from './support/soak.js';

const newProject = sharedProjects();

const PEOPLE = `create table people (id int primary key, email text, seen timestamp_ntz);
  insert into people values (1, 'ann@example.com', '2026-01-01'), (2, 'bo@example.com', '2026-01-02');
  create table other (id int primary key); insert into other values (1);
  create masking policy hide as (v text) returns text -> iff(current_role() = 'ACCOUNTADMIN', v, '***')`;
const MASK = 'alter table people modify column email set masking policy hide';

async function valuesOf(project, type, column) {
  const replica = new Replica();
  await replica.catchUp(await project.location());
  return [...new Map(replica.rows(type)).values()].map((row) => row[column]).sort();
}
const emails = (project) => valuesOf(project, 'PEOPLE', 'EMAIL');

describe('policies', () => {
  test('a mask that the role cannot see is found within the hour from cron, in old rows too, and so is its removal', async () => {
    const project = await newProject(PEOPLE, {
      tables: [{ table: 'people', cursor: 'seen' }, 'other'],
      sync: { reconcile_every: '9d' },
    });
    await project.cron(0);
    await project.load(MASK);
    expect(outcomes(await project.cron(HOUR))).toEqual({
      PEOPLE: 'read token_changed',
      OTHER: 'skipped token_unchanged',
    });
    expect(await emails(project)).toEqual(['***', '***']);

    // A new body leaves no trace in the definition, so the table is weak.
    await project.load("alter masking policy hide set body -> 'hidden'");
    expect(outcomes(await project.sync(DAY)).PEOPLE).toBe('read recheck_due');
    expect(await emails(project)).toEqual(['hidden', 'hidden']);
    await project.load('alter table people modify column email unset masking policy');
    await project.sync(HOUR);
    expect(await emails(project)).toEqual(['ann@example.com', 'bo@example.com']);
    await project.sync(9 * DAY);
    expect(project.wakes()).toBe(4);
  });

  test("a row access policy and a tag's mask are found too", async () => {
    const project = await newProject(`${PEOPLE}; create table tagged clone people`);
    await project.sync(0);
    await project.load(`create row access policy odd as (n int) returns boolean -> n = 1;
      alter table people add row access policy odd on (id);
      create tag pii; alter tag pii set masking policy hide; alter table tagged modify column email set tag pii = 'x'`);
    expect(outcomes(await project.sync(HOUR))).toMatchObject({
      PEOPLE: 'read token_changed',
      TAGGED: 'read token_changed',
    });
    expect(await emails(project)).toEqual(['ann@example.com']);
    expect(await valuesOf(project, 'TAGGED', 'EMAIL')).toEqual(['***', '***']);
  });

  test('a table is looked at before it is read, so a mask that comes and goes within the hour is not kept', async () => {
    const project = await newProject(PEOPLE);
    await project.sync(0);
    await project.load(`${MASK}; update people set seen = null`);
    await project.sync(MINUTE);
    await project.load('alter table people modify column email unset masking policy');
    await project.sync(HOUR);
    expect(await emails(project)).toEqual(['ann@example.com', 'bo@example.com']);
  });

  test('a failed look, a comment and a mask on a column that is left out wake nothing', async () => {
    const project = await newProject(`${PEOPLE}; create tag owner; alter table other set tag owner = 'x'`, {
      tables: [{ table: 'people', exclude: 'email' }, 'other'],
    });
    await project.cron(0);
    await project.load(`${MASK}; alter table other set comment = 'WITH MASKING POLICY p'`);
    await project.cron(HOUR);
    for (const [code, sqlState] of [
      ['000630', '57014'],
      ['000606', '57P03'],
      ['002003', '42S02'],
    ]) {
      project.standIn.inject('error', { match: /GET_DDL/, code, sqlState, times: Infinity });
      expect((await project.sync(DAY)).ok).toBe(true);
      project.standIn.clearFaults();
    }
    await project.sync(DAY);
    expect(project.wakes()).toBe(1);
  });

  test('a table whose definition is refused hides no mask of another, and costs one statement an hour', async () => {
    const project = await newProject(`${PEOPLE}; create table odd as select 1 as id; create table z as select 1 as id`);
    const { tick } = await project.schedule();
    project.standIn.inject('error', { match: /GET_DDL.*"ODD"/, code: '002003', sqlState: '42S02', times: Infinity });
    await tick(0);
    await project.load(MASK);
    project.standIn.statements.length = 0;
    expect(outcomes(await tick(HOUR)).PEOPLE).toBe('read token_changed');
    expect(project.standIn.statements.filter(({ sql }) => sql.includes('GET_DDL'))).toHaveLength(2);
  });

  test('a dry run, doctor and status leave the next look to the sync', async () => {
    const project = await newProject(PEOPLE);
    const { graph, tick } = await project.schedule();
    await tick(0);
    await tick(HOUR, { dry_run: true });
    await Promise.all([graph.doctor(), graph.status()]);
    await project.load(MASK);
    expect(outcomes(await tick(1)).PEOPLE).toBe('read token_changed');
  });
});

describe('columns', () => {
  test('a column that is left out and then takes the name of a mirrored one is a change', async () => {
    const project = await newProject(
      "create table t (id int primary key, ssn text, ssn_clean text); insert into t values (1, '123', 'xxx')",
      { tables: [{ table: 't', columns: ['id', 'ssn'] }] },
    );
    await project.sync(0);
    await project.load('alter table t drop column ssn; alter table t rename column ssn_clean to ssn');
    await project.sync(MINUTE);
    expect(await valuesOf(project, 'T', 'SSN')).toEqual(['xxx']);
  });

  test('a last column that is dropped and added again is found in a week, at no wake of its own', async () => {
    const project = await newProject(PEOPLE);
    const { tick } = await project.schedule();
    await tick(0);
    await project.load('alter table people drop column seen; alter table people add column seen timestamp_ntz');
    expect((await tick(8 * DAY)).warehouse.woke).toBe(false);
    await project.load('insert into other values (2)');
    expect((await tick(MINUTE)).tables).toMatchObject([{ inserted: 1 }, { reason: 'recheck_due', updated: 2 }]);
  });
});

describe('a where that reads other tables', () => {
  test('follows an empty table, which no plan shows, a table behind views, and one in another schema', async () => {
    // Each mirrored table, the name in its where, and the table of ids that this stands for.
    const cases = [
      ['EMPTY', 'optout', 'optout'],
      ['VIEWS', 'w', 'hidden'],
      ['ELSEWHERE', '"gdpr x".optout', '"gdpr x".optout'],
    ];
    const forEach = (sqlOf) => cases.map(([table, , list]) => sqlOf(table, list)).join(';');
    const tables = cases.map(([table, name]) => ({
      table,
      cursor: 'seen',
      where: `id NOT IN (SELECT id FROM ${name}) AND extract(year from seen) > 2000 -- not FROM other`,
    }));
    const project = await newProject(
      `${PEOPLE}; create schema "gdpr x"; use schema public;
       ${forEach((table, list) => `create table ${table} clone people; create table ${list} (id int)`)};
       insert into hidden values (7); insert into "gdpr x".optout values (7);
       create view v as select id from hidden; create view w as select id from v`,
      { tables },
    );
    await project.cron(0);
    await project.load('insert into other values (2)');
    await project.sync(HOUR);
    project.standIn.statements.length = 0;
    await project.sync(MINUTE);
    expect([project.wakes(), project.standIn.statements.filter(({ sql }) => TOKENS.test(sql)).length]).toEqual([1, 1]);
    await project.load(forEach((_, list) => `insert into ${list} values (1)`));
    expect((await project.sync(MINUTE)).tables).toMatchObject(
      cases.map(() => ({ reason: 'token_changed', deleted: 1 })),
    );
    // One leaves the list as another joins it, so the count stays the same.
    await project.load(forEach((_, list) => `update ${list} set id = 2 where id = 1`));
    await project.sync(MINUTE);
    for (const [table] of cases) expect(await valuesOf(project, table, 'EMAIL'), table).toEqual(['ann@example.com']);
  });

  test('fails its table while that is gone, and follows the one that takes its place', async () => {
    const tables = [{ table: 'people', where: 'id not in (select id from optout)' }];
    const project = await newProject(`${PEOPLE}; create table optout (id int)`, { tables });
    const { tick } = await project.schedule();
    await tick(0);
    await project.load('drop table optout');
    expect(await tick(HOUR)).toMatchObject({ tables: [{ outcome: 'failed' }], warehouse: { woke: false } });
    await project.load('create table optout (id int)');
    expect((await tick(MINUTE)).ok).toBe(true);
    await project.load('insert into optout values (2)');
    expect((await tick(MINUTE)).tables).toMatchObject([{ deleted: 1 }]);
  });
});

test.each(['from share provider.sales', 'as replica of org.east.sales'])(
  'a database made %s has weak tokens',
  async (origin) => {
    const sql = `create database sales ${origin}; create table t (id int primary key); insert into t values (1)`;
    const project = await newProject(sql, { target: { database: 'sales' } });
    const { tick } = await project.schedule();
    await tick(0);
    await project.load('insert into t values (2)');
    expect((await tick(DAY)).tables).toMatchObject([{ reason: 'recheck_due', inserted: 1 }]);
  },
);

describe('if asking for commit times resumes the warehouse', () => {
  async function waking(calls) {
    const project = await newProject(PEOPLE);
    await project.cron(0);
    project.standIn.wakeOnTokens(calls);
    return project;
  }
  const callsInLast = ({ standIn }) =>
    standIn.statements.findLast(({ sql }) => TOKENS.test(sql)).sql.split('SYSTEM$').length - 1;

  test('in two idle syncs in a row, each statement has one call from then on, and both wakes are on the bill', async () => {
    const project = await waking(2);
    for (let hour = 0; hour < 3; hour++) await project.cron(HOUR);
    expect([project.wakes(), callsInLast(project)]).toEqual([3, 1]);
    const location = await project.open();
    expect((await location.status()).targets[0].problems).toEqual([]);
    const { resumes, spent } = await location.credits();
    expect(resumes.map(({ by, tables }) => [by, tables.length])).toEqual([
      ['tiptoe', 2],
      ['tiptoe', 0],
      ['tiptoe', 0],
    ]);
    expect(spent).toBeCloseTo(project.standIn.warehouse.credits, 4);
  });

  test('with one call too, that is a problem until it stops', async () => {
    const project = await waking(1);
    const { graph, tick } = await project.schedule();
    for (let hour = 0; hour < 3; hour++) await tick(HOUR);
    expect((await graph.status()).targets[0].problems).toMatchObject([
      { subject: 'token', message: /resumes the warehouse/ },
    ]);
    project.standIn.wakeOnTokens(Infinity);
    await tick(HOUR);
    expect((await graph.status()).targets[0].problems).toEqual([]);
  });

  test('and frequent syncs then keep it up, so that it never resumes again, that is noticed too', async () => {
    const project = await waking(2);
    const { tick } = await project.schedule();
    await tick(HOUR);
    for (let i = 0; i < 7; i++) await tick(4 * MINUTE);
    expect([project.standIn.warehouse.state, project.wakes()]).toEqual(['SUSPENDED', 2]);
  });

  test("someone else's resume at that moment, now and then, changes nothing", async () => {
    const project = await waking(Infinity);
    const { graph, tick } = await project.schedule();
    for (let i = 0; i < 2; i++) {
      project.standIn.inject('before', { match: TOKENS, run: () => project.standIn.exec('select 1') });
      for (const ms of [HOUR, HOUR]) await tick(ms);
    }
    expect(callsInLast(project)).toBe(2);
    expect((await graph.credits()).resumes.map(({ by }) => by)).toEqual(['tiptoe', 'other', 'other']);
  });
});

test.each(quickOrSoak([5], [1, 2, 5]))(
  'from cron, an idle sync of 150 tables in %i schemas sends at most 12 statements, and the hourly look 2 more',
  async (schemas) => {
    const tables = Array.from(
      { length: 150 },
      (_, i) => `create table s${i % schemas}.t${i} (id int ${i % 7 ? 'primary key' : ''})`,
    );
    const made = Array.from({ length: schemas }, (_, i) => `create schema s${i}`);
    const filtered = [0, 10, 20].map((i) => ({ table: `s0.t${i}`, where: 'id in (select id from s0.t30)' }));
    const project = await newProject(
      [...made, ...tables, 'create materialized view s0.m as select id from s0.t0'].join(';'),
      {
        tables: ['s*.*', ...filtered],
        // Nothing need be read for the statements of a check to be counted.
        target: { wake: 'when-running' },
      },
    );
    const sent = async (ms) => (
      (project.standIn.statements.length = 0), await project.cron(ms), project.standIn.statements.length
    );
    await project.cron(0);
    expect([await sent(30 * MINUTE), await sent(30 * MINUTE), await sent(MINUTE), project.wakes()]).toEqual([
      12, 14, 12, 0,
    ]);
  },
);

test("an array's NULL is null, and the word undefined in a string stays", async () => {
  const project = await newProject(`create table t (id int primary key, a array);
    insert into t select 1, array_construct(1, null, 'undefined', 'a\\\\"undefined', array_construct(null))`);
  expect(await project.load('select to_json(a) from t')).toMatchObject([[/^\[1,undefined,/]]);
  await project.sync(0);
  expect(JSON.parse((await valuesOf(project, 'T', 'A'))[0])).toEqual([1, null, 'undefined', 'a\\"undefined', [null]]);
});

test('geospatial columns keep their type where columns are compiled, whatever the output format', async () => {
  const tables = ['a', 'b', 'c', 'd'].map(
    (name) => `create table ${name} (id int primary key, g geography, m geometry)`,
  );
  const project = await newProject(`${tables.join(';')}; insert into a select 1, to_geography('POINT(1 2)'), null;
    alter account set geography_output_format = 'WKT' geometry_output_format = 'WKB'`);
  project.standIn.inject('error', { match: /SHOW COLUMNS IN SCHEMA/, code: '002037', sqlState: '42601' });
  await project.sync(0);
  expect(project.standIn.statements.some(({ describeOnly }) => describeOnly)).toBe(true);
  expect(await valuesOf(project, 'A', 'G')).toEqual(['SRID=4326;POINT(1 2)']);
  expect(outcomes(await project.sync(HOUR)).A).toBe('skipped token_unchanged');
});

test("the manual's least grants outlast a rebuild, and take nothing from a role that has the database's future grant", async () => {
  const manual = await readFile(new URL('../docs/snowflake.md', import.meta.url), 'utf8');
  const grants = /## Least grants[^]*?```sql\n([^]*?)\nCREATE USER/.exec(manual)[1];
  const future = (when) => new RegExp(`${when} +\\| \`(.*?)\``).exec(manual)[1];
  const main = { database: 'analytics', schema: 'marts' };
  const rebuild = 'create or replace table analytics.marts.t as select 1 as id';
  const project = await newProject(
    `create database analytics; create schema marts; create role bi; grant select on future tables in database analytics to role bi;
     ${grants} ${future('Only the database has some')} ${rebuild}`,
    { target: main },
  );
  await project.configure({ targets: { main: project.main, bi: { ...project.main, role: 'bi' } }, tables: ['t'] });
  const { tick } = await project.schedule();
  const canRead = async () => [(await tick(0)).ok, (await tick(0, { target: 'bi' })).ok];
  expect(await canRead()).toEqual([true, true]);
  await project.load(`${future('The schema has some')} ${rebuild}`);
  expect(await canRead()).toEqual([true, false]);
});
