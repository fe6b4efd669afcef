import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { promisify } from 'node:util';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { skipPauses } from '../../e2e/support/clock.js';
import { settingsFor, useStandIn } from '../../e2e/support/snowflake/source.js';
import { Session } from './session.js';

const SCAN = /^WITH/;
const ROWS = 2000;
const world = useStandIn();
let selection;

beforeEach(async () => {
  await world.exec(`create table t as select seq4() as id from table(generator(rowcount => ${ROWS}))`);
  selection = await world.probe.select('t');
});

test.each(['unavailable', 'flaky_chunk'])('%s is retried', async (fault) => {
  world.standIn.inject(fault, { match: SCAN });
  const pauses = skipPauses();
  expect((await world.probe.scan(selection)).rows).toBe(ROWS);
  expect(pauses).toEqual([250]);
});

test.each([
  ['short_chunk', {}, /sent 1999 of 2000 rows/],
  ['broken_chunk', {}, /chunk of the result is damaged/],
  ['stalled_chunk', { stall_timeout_seconds: 2 }, /no rows for 2 s|timeout of 2000ms/],
  ['silence', { stall_timeout_seconds: 2 }, /timeout of 2000ms.*network/],
  ['stall', { statement_timeout_seconds: 1 }, /within 1 s.*statement_timeout_seconds/],
  ['unavailable', {}, /401002.*status\.snowflake\.com/],
])('a lasting %s is a clear error, and the next run reads everything', async (fault, settings, message) => {
  const probe = await world.open(settings);
  skipPauses();
  world.standIn.inject(fault, { match: SCAN, times: Infinity });
  await expect(probe.scan(selection)).rejects.toMatchObject({
    code: 'source_failed',
    message: expect.stringMatching(message),
  });
  world.standIn.clearFaults();
  expect((await probe.scan(selection)).rows).toBe(ROWS);
});

test.each([
  ['token', 1],
  ['master', 2],
  ['gone', 2],
])('when the session expires (%s) the scan goes on, with the same settings', async (how, logins) => {
  await world.probe.scan(selection);
  const { parameters } = world.standIn.statements.at(-1);
  world.standIn.expireSessions(how);
  await world.exec('insert into t values (-1)');
  expect((await world.probe.scan(selection)).rows).toBe(ROWS + 1);
  expect(world.standIn.logins).toHaveLength(logins);
  expect(world.standIn.statements.at(-1).parameters).toEqual(parameters);
});

test('a refused login is tried afresh by the next run', async () => {
  const probe = await world.open();
  world.standIn.inject('login', { code: '390100' });
  await expect(probe.list()).rejects.toThrow('390100');
  expect(await probe.list()).toHaveLength(1);
});

test('an aborted scan is cancelled on the server', async () => {
  const controller = new AbortController();
  world.standIn.inject('stall', { match: SCAN });
  const scanning = world.probe.scan(selection, { signal: controller.signal });
  await expect.poll(() => world.standIn.statements.at(-1).sql).toMatch(SCAN);
  controller.abort(new Error('stopping'));
  await expect(scanning).rejects.toThrow('stopping');
  expect(world.standIn.statements.at(-1).cancelled).toBe(true);
});

test('a warehouse that cannot resume names the cure', async () => {
  world.standIn.inject('error', { match: SCAN, code: '090073', message: 'Warehouse cannot be resumed.' });
  await expect(world.probe.scan(selection)).rejects.toThrow('credit quota');
  await world.exec('alter warehouse sync_wh set auto_resume = false');
  await expect(world.probe.scan(selection)).rejects.toThrow('AUTO_RESUME');
});

test('the process prints nothing and exits by itself, with requests left unanswered', async () => {
  for (const fault of ['silence', 'stall', 'stalled_chunk']) world.standIn.inject(fault, { match: SCAN });
  const script = `
    const { default: adapter } = await import(${JSON.stringify(new URL('../../dist/adapters/snowflake/index.js', import.meta.url))});
    const [settings, selection] = JSON.parse(process.argv[1]);
    const source = adapter.open(settings, { projectDir: '.', label: 'exit', log: { debug() {} } });
    await source.readWarehouseState();
    const spool = { path: ${JSON.stringify(devNull)} };
    const scan = () => source.scan({ ...selection, signal: AbortSignal.timeout(1500) }, spool).catch((error) => error.name);
    console.log(...(await Promise.all([scan(), scan(), scan()])));
    await source.close();`;
  const input = JSON.stringify([settingsFor(world.standIn, { stall_timeout_seconds: 3600 }), selection]);
  const output = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, input]);
  expect(output).toEqual({ stdout: 'TimeoutError TimeoutError TimeoutError\n', stderr: '' });
});

test('a scan whose polls are lost is cancelled on the server', async () => {
  world.standIn.inject('stall', { match: SCAN });
  world.standIn.inject('lost_poll', { times: Infinity });
  skipPauses();
  await expect(world.probe.scan(selection)).rejects.toThrow('401002');
  expect(world.standIn.statements.at(-1).cancelled).toBe(true);
});

test('a session without a warehouse gives way to a new login', async () => {
  world.standIn.inject('error', { match: SCAN, code: '000606', sqlState: '57P03' });
  await expect(world.probe.scan(selection)).rejects.toThrow('USAGE');
  expect((await world.probe.scan(selection)).rows).toBe(ROWS);
  expect([world.standIn.logins.length, world.standIn.openSessions()]).toEqual([2, 1]);
});

test('refused logins do not pile up for a caller that never releases', async () => {
  const { source } = await world.open();
  const end = vi.spyOn(Session.prototype, 'end');
  onTestFinished(() => end.mockRestore());
  world.standIn.inject('login', { code: '390100', times: 3 });
  for (let poll = 0; poll < 3; poll++) await expect(source.readWarehouseState()).rejects.toThrow('390100');
  expect(end).toHaveBeenCalledTimes(3);
});

test("quoted names keep their letter case, unless a where may count on the account's rule", async () => {
  const pinned = async (where) => {
    await world.probe.scan({ ...selection, where });
    return world.standIn.statements.at(-1).parameters.QUOTED_IDENTIFIERS_IGNORE_CASE;
  };
  expect([await pinned(null), await pinned('id = 1'), await pinned('"ID" = 1')]).toEqual([false, false, undefined]);
});
