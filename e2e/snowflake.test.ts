import { execFile } from 'node:child_process';
import { readFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../src/http/server.js';
import { readConfig } from '../src/location/adapters.js';
import { silentLog } from '../src/util/log.js';
import { outcomes, tempDir } from './support/project.js';
import { runCommand } from './support/resident.js';
import { HOUR, PASSWORD, SCAN, sharedProjects, snowflakeProject } from './support/snowflake/project.js';
import { quickOrSoak, soakTest } from './support/soak.js';

const newProject = sharedProjects();

// The adapter's own tests count the statements for 1,000 tables in every run.
const MANY = quickOrSoak(30, 1000);

const tables = (...names) => names.map((name) => `create table ${name} (id int primary key, v text)`).join(';');
const filled = (...names) =>
  `${tables(...names)};${names.map((name) => `insert into ${name} values (1, 'a')`).join(';')}`;

test('with many tables, an idle sync, status, doctor and a dry run each send at most 20 statements and wake nothing', async () => {
  const project = await newProject(tables(...Array.from({ length: MANY }, (_, i) => `t${i}`)), { live: true });
  const { standIn } = project;
  expect((await project.json('sync')).tables.filter(({ outcome }) => outcome === 'read')).toHaveLength(MANY);
  standIn.advance(HOUR);
  const quietly = async (...args) => {
    standIn.statements.length = 0;
    const result = await project.json(...args);
    expect(standIn.statements.length).toBeLessThanOrEqual(20);
    expect([project.reads(), standIn.warehouse.state, project.wakes()]).toEqual([[], 'SUSPENDED', 1]);
    return result;
  };
  const idle = await quietly('sync');
  expect(idle).toMatchObject({ commit: null, warehouse: { name: 'SYNC_WH', state_before: 'suspended', woke: false } });
  expect(idle.tables.filter(({ reason }) => reason === 'token_unchanged')).toHaveLength(MANY);
  expect((await quietly('status')).targets[0].warehouse.state).toBe('suspended');
  expect((await quietly('doctor')).warehouse).toMatchObject({ state_before: 'suspended', state_after: 'suspended' });
  await project.load("insert into t7 values (1, 'a')");
  expect((await quietly('sync', '--dry-run')).warehouse.would_wake).toBe(true);
});

test('one inserted row is one wake and one read, and a table that is dropped, revoked or stuck costs no more', async () => {
  const project = await newProject(filled('orders', 'dropped', 'revoked', 'stuck'), { live: true });
  const { standIn } = project;
  const location = await project.open({ now: undefined });
  const later = async (sql) => {
    if (sql) await project.load(sql);
    standIn.advance(HOUR);
    standIn.statements.length = 0;
    const report = await location.sync();
    expect(report.tables.filter(({ deleted }) => deleted > 0)).toEqual([]);
    return report;
  };
  await later();
  const report = await later("insert into orders values (2, 'b')");
  expect(report.tables.filter(({ outcome }) => outcome !== 'skipped')).toMatchObject([{ type: 'ORDERS', inserted: 1 }]);
  expect([report.warehouse.woke, project.wakes()]).toEqual([true, 2]);
  expect(project.reads()).toEqual([expect.stringContaining('"ORDERS"')]);

  const gone = await later('drop table dropped; revoke select on table revoked from role reader');
  expect(outcomes(gone)).toMatchObject({ DROPPED: 'missing', REVOKED: 'missing' });
  expect([gone.ok, project.wakes()]).toEqual([false, 2]);

  expect(outcomes(await later("insert into stuck values (1, 'again')")).STUCK).toBe('failed token_changed');
  const stuck = await later();
  expect([stuck.ok, outcomes(stuck).STUCK, project.wakes()]).toEqual([false, 'failed failure_unchanged', 3]);

  const { code, stdout } = await project.run('status');
  expect(code).toBe(1);
  expect(stdout).toMatch(/STUCK: The key \(ID\) of STUCK is repeated/);
  expect(stdout).toMatch(/SYNC_WH .* is suspended.*\ntiptoe woke it 3 times.*\n.*spent: 0\.5\d\d.*\n.*avoided: \d/);
  expect(stdout).toMatch(/Z +0\.1\d\d +ORDERS: changed since the last read/);
  const { types } = await location.snapshot();
  expect(types.map(({ count }) => count)).toEqual([1, 2, 1, 1]);
});

test('status exits 1 while a known change has waited past max_staleness', async () => {
  const project = await newProject(filled('t'), {
    live: true,
    target: { wake: 'when-running', max_staleness: '1h' },
  });
  const past = await project.open({ now: () => Date.now() - 2 * HOUR });
  expect(outcomes(await past.sync())).toEqual({ T: 'deferred warehouse_asleep' });
  expect((await past.status()).ok).toBe(true);
  await past.close();
  expect(await project.run('status')).toMatchObject({ code: 1, stdout: expect.stringContaining('past max_staleness') });
  const present = await project.open();
  expect(outcomes(await present.sync())).toEqual({ T: 'read first_read' });
  expect([(await present.status()).ok, project.wakes()]).toEqual([true, 1]);
});

test("a daemon's status, metrics and health checks wake nothing, even with a change waiting", async () => {
  const project = await snowflakeProject(filled('t'), { sync: { every: 'off' } });
  const listen = { host: '127.0.0.1', port: 0 };
  const server = await serve(await readConfig(project.dir), { log: silentLog, now: project.standIn.now, listen });
  onTestFinished(() => server.stop());
  const graph = server.daemon.host.graph();
  await graph.sync();
  await project.load("insert into t values (2, 'b')");
  project.standIn.statements.length = 0;
  for (let round = 0; round < 2; round++) {
    project.standIn.advance(HOUR);
    for (const path of ['/status', '/metrics', '/healthz', '/readyz']) {
      const headers = { authorization: `Bearer ${await server.daemon.host.ownerToken.read()}` };
      const answer = await fetch(server.url + path, { headers });
      expect([path, answer.status, (await answer.text()).includes(PASSWORD)]).toEqual([path, 200, false]);
    }
  }
  expect([project.reads(), project.wakes()]).toEqual([[], 1]);
});

test('a run that is killed while it reads still has its wake in the ledger', async () => {
  const project = await snowflakeProject(filled('t'), { live: true, target: { wake: 'when-running' } });
  project.standIn.inject('stalled_chunk', { match: SCAN });
  const run = project.start(['sync', '--force']);
  await expect.poll(project.wakes).toBe(1);
  await run.stop('SIGKILL');
  const location = await project.open();
  expect((await location.status()).targets[0].warehouse.wakes).toMatchObject([{ causes: [{ type: 'T' }] }]);
  expect(outcomes(await location.sync())).toEqual({ T: 'deferred warehouse_asleep' });
});

test('from init on, the password is in no output, log, config or file of the store', async () => {
  const { standIn } = await snowflakeProject(filled('t', 'u'), { live: true });
  const cwd = await tempDir();
  const url = `snowflake://tiptoe:${PASSWORD}@test.snowflakecomputing.com/shop/public?warehouse=sync_wh&access_url=${standIn.url}`;
  const env = { SNOWFLAKE_PASSWORD: PASSWORD, TIPTOE_LOG: 'debug' };
  const init = await runCommand(['init', url], { cwd });
  expect(init).toMatchObject({ code: 0, stdout: expect.stringMatching(/Found 2 tables[^]*set SNOWFLAKE_PASSWORD/) });
  expect(standIn.warehouse.resumes).toEqual([]);

  const message = `Refused ${PASSWORD}.`;
  standIn.inject('login', { code: '390100', message });
  const refused = await runCommand(['sync'], { cwd, env });
  expect(refused.stderr).toContain('Check user and password');
  standIn.inject('error', { match: SCAN, code: '100000', message });
  const failed = await runCommand(['sync'], { cwd, env });
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('Refused ***') });
  const status = await runCommand(['status', '--json'], { cwd, env });

  const entries = await readdir(cwd, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  expect(files.length).toBeGreaterThan(1);
  const texts = await Promise.all(files.map((file) => readFile(file, 'latin1')));
  const outputs = [init, refused, failed, status].flatMap(({ stdout, stderr }) => [stdout, stderr]);
  const lines = [...outputs, ...texts].flatMap((text) => text.split('\n'));
  expect(lines.filter((line) => line.includes(PASSWORD)).map((line) => line.slice(0, 300))).toEqual([]);
});

soakTest('the demo runs, and says that it is on the stand-in', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import=tsx', 'fixtures/demo-snowflake.js']);
  expect(stdout).toMatch(/stand-in, not on Snowflake[^]*stayed suspended[^]*this sync woke it[^]*woke it 2 times/);
  expect(stdout).toMatch(/own bill: 2 resumes/);
});
