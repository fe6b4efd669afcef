import { beforeEach, expect, test } from 'vitest';
import { createProject } from '../support/project.js';
import { FOREVER, SHOP, daemonConfig, serveHere } from '../support/server.js';
import { startStandIn } from '../support/snowflake/index.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

test('/metrics counts skips and reads by reason, waiters, probes and refusals', async () => {
  const server = { probe_every: '20ms', max_waiters: 1 };
  const shop = await serveHere(await createProject(daemonConfig({ server }), SHOP));
  await shop.post('sync');
  const wait = shop.poll({ wait: FOREVER });
  await expect.poll(() => shop.metric('waiters', 'graph="shop"')).toBe(1);
  await expect.poll(() => shop.metric('probes_total')).toBeGreaterThan(0);
  await shop.poll({ wait: 1 });
  await shop.project.sql('delete from orders where id = 1');
  await shop.post('sync');
  await wait;
  const { headers, text } = await shop.get('/metrics');
  expect(headers.get('content-type')).toMatch(/^text\/plain; version=0.0.4/);
  const target = 'graph="shop",branch="main"';
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      `tiptoe_syncs_total{${target},result="ok"} 2`,
      `tiptoe_tables_total{${target},outcome="read",reason="first_read"} 2`,
      `tiptoe_tables_total{${target},outcome="read",reason="token_changed"} 1`,
      `tiptoe_tables_total{${target},outcome="skipped",reason="token_unchanged"} 1`,
      `tiptoe_rows_read_total{${target}} 5`,
      `tiptoe_staleness_seconds{${target}} 0`,
      expect.stringMatching(/^process_cpu_seconds_total \d/),
      'tiptoe_waiters{graph="shop"} 0',
      'tiptoe_refused_total{budget="waiters"} 1',
    ]),
  );
});

test('a wake is counted, and no idle tick, scrape or health check causes one', async ({ onTestFinished }) => {
  const standIn = await startStandIn();
  onTestFinished(() => standIn.stop());
  const load = 'create database shop; create table t(id int primary key); insert into t values (1)';
  await standIn.exec(load, { warehouse: 'LOAD_WH' });
  const login = { account: 'test', user: 'tiptoe', password: 'open-sesame', access_url: standIn.url };
  const main = { adapter: 'snowflake', ...login, database: 'shop', schema: 'public', warehouse: 'sync_wh' };
  const project = await createProject(daemonConfig({ targets: { main }, sync: { every: '200ms' } }));
  const shop = await serveHere(project, { now: standIn.now });
  await expect.poll(() => shop.metric('wakes_total')).toBe(1);
  standIn.advance(3_600_000);
  await shop.get('/metrics');
  await shop.afterRuns(3);
  for (const path of ['/healthz', '/readyz', '/status']) expect((await shop.get(path)).status).toBe(200);
  expect([await shop.metric('wakes_total'), standIn.warehouse.resumes.length]).toEqual([1, 1]);
});
