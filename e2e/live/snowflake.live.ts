import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import adapter from '../../adapters/snowflake/index.js';
import { signInOptions } from '../../adapters/snowflake/sign-in.js';
import { adapterConformance, openProbe } from '../support/adapter-conformance.js';
import { connectDriver } from '../support/snowflake/driver.js';
import { liveSettings } from './account.js';

/** A new schema in the user's database, which `stop` drops. */
async function start() {
  const settings = liveSettings(`TIPTOE_TEST_${randomBytes(6).toString('hex').toUpperCase()}`);
  const { account, access_url: accessUrl, database, schema, warehouse, role } = settings;
  const projectDir = process.cwd();
  const credentials = await signInOptions(settings, projectDir);
  const writer = await connectDriver({ ...credentials, account, accessUrl, database, warehouse, role });
  await writer.query(`create schema ${schema}`);
  return {
    exec: writer.query,
    open: (context) => adapter.open(settings, { ...context, projectDir }),
    async stop() {
      await writer.query(`drop schema ${schema}`);
      await writer.close();
    },
  };
}

adapterConformance('live Snowflake', { start, has: ['readRelationTokens', 'scanBuckets', 'readWarehouseState'] });

async function startWithProbe() {
  const account = await start();
  const probe = await openProbe(account.open);
  onTestFinished(() => probe.close().finally(account.stop));
  return { exec: account.exec, probe };
}

test('floats, zones, binary and VARIANT are exact', async () => {
  const { exec, probe } = await startWithProbe();
  await exec('create table t (id number(9,0), f float, n float, z timestamp_tz, t time, b binary, v variant)');
  await exec(`insert into t select 1, '0.30000000000000004'::float, 'NaN'::float, '2024-03-10 02:30:00.25 +05:30'::timestamp_tz,
    '23:59:59.123456789'::time, to_binary('CAFE', 'HEX'), parse_json('{"n":9007199254740993}')`);
  expect((await probe.scan(await probe.select('t'))).lines[0].values).toEqual([
    1,
    0.30000000000000004,
    'NaN',
    '2024-03-09T21:00:00.25Z',
    '23:59:59.123456789',
    'yv4=',
    '{"n":9007199254740993}',
  ]);
});

test('probing leaves a suspended warehouse suspended, and a read resumes it', async () => {
  const { exec, probe } = await startWithProbe();
  const look = () => probe.source.readWarehouseState();
  await exec('create table t (id int primary key)');
  await exec('insert into t values (1)');
  const before = await probe.tokens(await probe.select('t'));
  await exec('insert into t values (2)');
  const { name, state } = await look();
  if (state === 'running') await exec(`alter warehouse "${name}" suspend`);
  await expect.poll(look, { interval: 1000 }).toMatchObject({ state: 'suspended' });
  const asleep = await look();

  const selection = await probe.select('t');
  expect(await probe.tokens(selection)).not.toEqual(before);
  expect(await look()).toEqual(asleep);

  expect((await probe.scan(selection)).ids).toEqual(['1', '2']);
  expect((await look()).state).toBe('running');
});
