import { expect, test } from 'vitest';
import { serveHere } from '../support/server.js';
import { DAY, HOUR, snowflakeProject } from '../support/snowflake/project.js';
import { ON_REQUEST, headline } from './support.js';
import { expectText, useBrowser } from '../support/browser.js';

const visit = useBrowser();

/** Synced once, an hour ago, with a change since that has not been read. */
async function sleepingWarehouse(config) {
  const sql = "create table orders (id int primary key, status varchar); insert into orders values (7, 'paid')";
  const project = await snowflakeProject(sql, { ...ON_REQUEST, ...config });
  const { standIn } = project;
  const daemon = await serveHere(project, { now: standIn.now });
  await daemon.graph.sync({ now: true });
  standIn.advance(HOUR);
  await project.load("update orders set status = 'shipped'");
  return { project, standIn, daemon };
}

test('credits are shown by day and by table, no view wakes anything, and a hidden page asks nothing', async () => {
  const { standIn, daemon } = await sleepingWarehouse({ target: { wake: 'when-running', max_staleness: '6h' } });
  await daemon.graph.sync();
  const before = { statements: standIn.statements.length, resumes: standIn.warehouse.resumes.length };
  const page = await visit(daemon.url, { fakeClock: true, timezoneId: 'UTC' });
  await expectText(page.card('Summary'), 'SYNC_WH is asleepSince about 00:10');
  await expectText(page.card('Summary'), 'The wait ends at 07:00, in 6 h.');
  await expectText(page.getByRole('list', { name: 'Wakes' }), 'ORDERS first read');
  await page.link('Credits').click();
  await page.link('January 5: 0.17 spent').click();
  await expectText(page.card('By table'), 'January 5TableWakesCreditsORDERS10.17');
  await expectText(page.card('Resumes'), '00:00 tiptoe0.17 creditsORDERS');
  for (const [view, text] of Object.entries({
    Commits: 'paid',
    Diff: 'paid',
    Graph: '1 table',
    Overview: 'asleep',
  })) {
    await page.link(view).click();
    await expectText(page.locator('.view'), text);
  }
  standIn.advance(HOUR);
  await page.clock.fastForward(31_000);
  await expectText(page.card('Summary'), 'Last checked 1 h');

  // Headless Chromium has no tabs to hide. A refresh is two requests, and this one is hidden between them.
  await page.evaluate(`{
    const real = fetch;
    window.setHidden = (value) => {
      Object.defineProperty(document, 'hidden', { value, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    };
    window.fetch = (url, init) => {
      if (String(url).endsWith('session')) (window.fetch = real), setHidden(true);
      return real(url, init);
    };
  }`);
  const askedBefore = page.asked.length;
  const answered = page.waitForEvent('requestfinished', (request) => request.url().endsWith('session'));
  await page.clock.fastForward(31_000);
  await answered;
  standIn.advance(HOUR);
  await page.clock.runFor(600_000);
  expect(page.asked.slice(page.asked.indexOf('page/session', askedBefore) + 1)).toEqual([]);
  await page.evaluate('setHidden(false)');
  await expectText(page.card('Summary'), 'Last checked 2 h');

  const sent = standIn.statements.slice(before.statements);
  expect(sent.length).toBeGreaterThanOrEqual(3);
  expect(sent.length).toBeLessThanOrEqual(page.asked.filter((path) => path === 'status').length);
  expect(sent.filter(({ sql, warehouse }) => warehouse || !/^SHOW WAREHOUSES/i.test(sql))).toEqual([]);
  expect(standIn.warehouse.resumes).toHaveLength(before.resumes);
});

test('Sync now offers the wake past policy and budget, its question stays true, and a hang is said', async () => {
  const { project, standIn, daemon } = await sleepingWarehouse({
    target: { wake: 'when-running', max_credits_per_day: 0.1 },
    locations: ['absent'],
  });
  const page = await visit(daemon.url);
  const dialog = page.getByRole('dialog', { name: 'This sync would wake SYNC_WH' });
  await expectText(page.card('Summary'), 'reads wait until midnight UTC');
  for (const key of ['Escape', 'Enter']) {
    await page.button('Sync now').click();
    await expectText(dialog, 'Reads wait until midnight UTC');
    await expectText(dialog, 'ORDERS changed since the last read');
    await page.keyboard.press(key);
    await page.locator('dialog').waitFor({ state: 'detached' });
  }
  await page.button('Sync now').click();
  await dialog.waitFor();
  expect(project.wakes()).toBe(1);
  await page.button('Wake and sync').click();
  await expectText(page.card('Summary'), 'SYNC_WH was woken');
  await expectText(page.card('Latest commits'), '1 updated');

  standIn.advance(DAY);
  await page.button('Sync now').click();
  // The result outlasts the status that follows it, though the daemon's clock has jumped.
  await expectText(page.card('Summary'), 'in 1 sync over 24 hours');
  await expectText(page.card('Summary'), '1 table unchanged · SYNC_WH stayed asleep');
  await project.load("update orders set status = 'lost'");
  await page.button('Sync now').click();
  await dialog.waitFor();
  await daemon.graph.sync({ now: true });
  await page.getByRole('dialog', { name: 'Another sync has read the changes' }).waitFor();
  expect(project.wakes()).toBe(3);

  standIn.inject('silence', { match: /SHOW WAREHOUSES/i });
  await page.reload();
  await expectText(headline(page), 'SYNC_WH is not answering');
  await expectText(page.card('Tables'), 'ORDERS');
  await expectText(page.getByRole('alert'), 'A listed location is not served');
});

test('a token that may only sync is asked before it goes past the budget, though the warehouse is awake', async () => {
  const token = 'secret-for-sync-0123456789';
  const { project, standIn, daemon } = await sleepingWarehouse({
    target: { max_credits_per_day: 0.1 },
    server: { actors: { syncer: { token, allow: ['sync'] } } },
  });
  await standIn.exec('select 1');
  const reads = project.reads().length;
  const page = await visit(`${daemon.url}/#token=${token}`);
  await page.button('Sync now').click();
  await expectText(page.getByRole('dialog', { name: 'SYNC_WH is already awake' }), "Today's budget is spent");
  expect(project.reads()).toHaveLength(reads);
  await page.getByRole('dialog').getByRole('button', { name: 'Sync' }).click();
  await expectText(page.getByRole('status'), '1 row changed');
  expect((await daemon.graph.sync({ now: true, dry_run: true })).warehouse).not.toHaveProperty('would_pass_budget');
});
