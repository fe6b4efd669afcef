import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { serveHere } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { SLEEP, cacheOf, filesIn, queryProcesses, syncedShop } from './support.js';

beforeEach(warmSources);

test('it prints a table, CSV or JSON, and the same alone as through a daemon', async () => {
  const project = await syncedShop();
  const sql = `-- A comment is no flag.
    select name || chr(27) as "=who", -1.50 as n, '-0.0'::double as z, '-5' as t, null as "no", '' as e, ['a,"'] as l
    from customers where id >= $1 order by id`;
  const print = (...flags) => project.run('query', sql, '--param', '1', '--limit', '1', ...flags);
  const misspell = () => project.run('query', 'from ordrs');
  const alone = [await print('--format', 'csv'), await print('--json'), await misspell()];
  await serveHere(project);
  const [table, csv, json] = [await print(), await print('--format', 'csv'), await print('--json')];
  const refusal = await misspell();
  expect(table.stdout.split('\n')).toEqual([
    '=who           n   z  t   no    e  l',
    'Ada\\u001b  -1.50  -0  -5  NULL     ["a,\\""]',
    '',
    '1 row, truncated',
    '',
  ]);
  expect(csv.stdout).toBe(`'=who,n,z,t,no,e,l\nAda\x1b,-1.50,-0,'-5,,"","[""a,\\""""]"\n`);
  expect(JSON.parse(json.stdout)).toMatchObject({
    rows: [['Ada\x1b', '-1.50', -0, '-5', null, '', ['a,"']]],
    truncated: true,
  });
  for (const { code, stderr } of [table, csv, json])
    expect([code, stderr]).toEqual([0, 'warning: The answer is truncated after 1 row, by --limit.\n']);
  expect(refusal).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('nearest is orders'),
  });
  const parsed = (run) => ({ ...run, stdout: JSON.parse(run.stdout) });
  expect(alone.with(1, parsed(alone[1]))).toEqual([csv, parsed(json), refusal]);

  // A plan keeps its lines, and one long value pads no other row.
  expect((await project.run('query', 'explain select 1')).stdout).toMatch(/^╭─.*╮\n│/);
  const { stdout } = await project.run('query', "select repeat('x', n) as v, 1 from (values (1), (100000)) as t(n)");
  expect(stdout.split('\n').slice(0, 3)).toEqual(['v  1', 'x  1', `${'x'.repeat(100_000)}  1`]);
});

test('with no daemon it reads stdin, has no limit of time or rows, and blocks no sync while its reader is slow', async () => {
  const project = await syncedShop({ server: { query: { max_rows: 1, timeout: '1ms' } } });
  const run = project.start(['query', '--format', 'csv']);
  // Three megabytes: several batches, and more than a pipe holds.
  run.child.stdin.end("select repeat('x', 250) from range(12000), orders where id = 1;\r\n");
  await once(run.child.stdout, 'data');
  run.child.stdout.pause();
  await project.sql('delete from orders');
  expect((await (await project.open()).sync()).commit).not.toBeNull();
  expect(run.child.exitCode).toBeNull();
  run.child.stdout.resume();
  const { code, stdout, stderr } = await run.exited;
  expect([code, stdout.split('\n').length, stderr]).toEqual([0, 12_002, '']);
});

test.each(quickOrSoak(['SIGKILL'], ['SIGINT', 'SIGKILL']))(
  '%s to the command ends the process that runs its SQL',
  async (signal) => {
    const project = await syncedShop();
    const run = project.start(['query', `${SLEEP}, orders`]);
    await expect
      .poll(async () => (await filesIn(cacheOf(project))).some((file) => !file.includes('/work-')))
      .toBe(true);
    const [pid] = await queryProcesses(run.child.pid);
    expect(existsSync(`/proc/${pid}/fd/0`)).toBe(true);
    expect((await run.stop(signal)).code).toBe(signal === 'SIGINT' ? 1 : null);
    await expect.poll(() => existsSync(`/proc/${pid}/fd/0`)).toBe(false);
  },
);
