import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openProbe } from '../e2e/support/adapter-conformance.js';
import { runSql } from '../e2e/support/duckdb.js';
import { seeded } from '../e2e/support/postgres-source.js';
import { tempDir } from '../e2e/support/project.js';
import { useStandIn } from '../e2e/support/snowflake/source.js';
import duckdb from './duckdb/index.js';
import { settings } from './duckdb/settings.js';

const SECRET = /hunter2|31337/i;
const PEOPLE =
  "create table people (id int, ssn varchar, pin smallint); insert into people values (1, 'hunter2', 31337);";

/** The error of each call that reads rows: a scan, a scan by buckets, and where the source has them a count and a token. */
async function errorsOf(probe, selection) {
  const { source } = probe;
  const calls = [() => probe.scan(selection), () => probe.scan(selection, { bucketCount: 2 })];
  if (source.tokensFromContent) calls.push(async () => (await probe.tokens(selection))[0]);
  if (source.countRows && selection.where) calls.push(() => probe.run(() => source.countRows(selection, 9)));
  const errors = [];
  for (const call of calls) errors.push(await call().catch((error) => error));
  return errors;
}

async function expectRedacted(probe, selection) {
  for (const error of await errorsOf(probe, selection)) {
    const label = `${selection.relation.name} ${selection.where}`;
    expect(error, label).toMatchObject({ code: 'source_failed', message: expect.stringMatching(SECRET) });
    expect(error.redacted, label).toMatch(/: an? .*To see it, select|the query failed.*To see it, select/);
    expect(error.redacted, label).not.toMatch(SECRET);
  }
}

async function expectShown(probe, selection, words) {
  for (const error of await errorsOf(probe, selection)) expect(error.redacted ?? error.message).toMatch(words);
}

test('DuckDB', async () => {
  const dir = await tempDir();
  const [path, csv, json] = ['shop.duckdb', 'a.csv', 'a.json'].map((name) => join(dir, name));
  await writeFile(csv, 'id,n\n1,2\n');
  await writeFile(json, '{"id":1}');
  await runSql(
    path,
    `${PEOPLE} create view casts as select ssn::int as id from people;
     create view lines as from read_csv('${csv}', columns = {id: 'int', n: 'int'}, header = true, auto_detect = false);
     create view sniffed as select id from '${csv}';
     create view objects as from read_json('${json}', columns = {id: 'int'});
     create table generated (ssn varchar, id int as (if(current_setting('access_mode') ilike 'read_only', ssn, '0')::int));
     insert into generated values ('hunter2')`,
  );
  const probe = await openProbe((context) => duckdb.open(settings.parse({ path, read: 'direct' }), context));
  onTestFinished(probe.close);
  const views = [];
  await probe.run(async () => {
    for (const name of ['sniffed', 'casts', 'lines', 'objects', 'generated']) views.push(await probe.select(name));
  });
  await writeFile(csv, 'hunter2,ix\nhunter2,x\n');
  await writeFile(json, '{"id":"hunter2"}');
  await probe.run(async () => {
    for (const selection of views.slice(1)) await expectRedacted(probe, selection);
    await expectShown(probe, views[0], /^(?!.*(hunter2|ix")).*"id" not found/);

    const people = await probe.select('people', { columns: ['id'] });
    for (const where of ['ssn::int > 0', 'pin + pin > 0', 'error(ssn)', 'timezone(ssn, now()) is null']) {
      await expectRedacted(probe, { ...people, where });
    }
    await expectShown(probe, { ...people, where: 'nope = 1' }, /"nope" not found/);
    await expectShown(probe, { ...people, where: 'id = = 1' }, /syntax error/);
  });
});

test('Postgres', async () => {
  const { database, probe } = await seeded(`${PEOPLE}
    create view casts as select ssn::int as id from people;
    create function refuse(state text, ssn text) returns bool language plpgsql as
      $$ begin raise exception 'no' using errcode = state, hint = ssn, detail = ssn; end $$;
    create function run(ssn text) returns bool language plpgsql as $$ begin execute 'table ' || ssn; end $$;
    create extension file_fdw; create server files foreign data wrapper file_fdw;
    create foreign table lines (id int) server files options (program 'echo hunter2')`);
  for (const name of ['casts', 'lines']) await expectRedacted(probe, await probe.select(name));
  const people = await probe.select('people', { columns: ['id'] });
  for (const where of [
    'ssn::int > 0',
    "(pin || '0')::smallint > 0",
    'ssn::regclass is null',
    "(ssn || ' ' || ssn)::regtype is null",
    "to_tsquery(ssn || ' &&') is null",
    'run(ssn)',
    'refuse(pin::text, ssn)',
    ...['P0001', '42501', '42P01', '55P03', '53100', 'EFBIG'].map((state) => `refuse('${state}', ssn)`),
  ]) {
    await expectRedacted(probe, { ...people, where });
  }
  await expectShown(probe, { ...people, where: 'nope = 1' }, /"nope" does not exist/);
  await expectShown(probe, { ...people, where: "id = 'x'" }, /invalid input syntax/);
  await database.exec(`revoke select on people from ${database.reader}`);
  await expectShown(probe, { ...people, where: 'true' }, /permission denied/);
});

describe('Snowflake', () => {
  const world = useStandIn();

  test('a query that fails as it runs is redacted, and one that does not compile is shown', async () => {
    await world.exec(
      'use database shop',
      PEOPLE.slice(0, -1),
      'create view casts as select ssn::int as id from people',
    );
    const { probe } = world;
    await expectRedacted(probe, await probe.select('casts'));
    const people = await probe.select('people', { columns: ['id'] });
    await expectRedacted(probe, { ...people, where: 'ssn::int > 0' });
    await expectShown(probe, { ...people, where: 'nope = 1' }, /invalid identifier/);
  });
});
