import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { DUCKDB_TARGET, createProject } from '../support/project.js';
import { serveHere, serveShop } from '../support/server.js';
import { ON_REQUEST, SHOP, expectCount, focused, headline } from './support.js';
import { expectText, useBrowser } from '../support/browser.js';
import { warmSources } from '../support/warm-sources.js';

const visit = useBrowser();
beforeEach(warmSources);

const problems = (page) => page.getByRole('list', { name: 'Problems' });

test('the page has a strict policy, a stray query is dropped, and Sync now fills it by keyboard', async () => {
  const { url, commit } = await serveHere(await createProject(ON_REQUEST, SHOP));
  const policy = (await fetch(url)).headers.get('content-security-policy');
  expect(policy).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toContain('unsafe');

  const page = await visit(`${url}/?utm_source=slack#graph=shop`);
  await expectText(headline(page), 'Not synced yet');
  expect(page.url()).toBe(`${url}/#graph=shop`);
  await expectText(page.card('Latest commits'), 'No commits to show');
  for (let tab = 0; tab < 10 && (await focused(page)) !== 'Sync now'; tab++) await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await expectText(page.card('Summary'), '2 rows changed · 2 tables read');
  await expectText(page.card('Latest commits'), '2 rows, 1 link');
  await expectText(headline(page), 'All is well');
  await commit('ALTER TABLE orders ADD note TEXT');
  await expectCount(page.getByText('2 tables read'), 0);
});

test('problems come first with their cure, destinations show their lag, and a bad result goes with its cause', async () => {
  const hook = createServer((_, response) => response.writeHead(shop.isMended ? 200 : 500).end());
  await once(hook.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void hook.close());
  const url = `http://127.0.0.1:${hook.address().port}`;
  const destinations = { hooks: { kind: 'webhook', url, secret: `whsec_${'A'.repeat(32)}`, start: 'beginning' } };
  const tables = ['*', { table: 'events', key: ['id'] }];
  const shop = {};
  Object.assign(shop, await serveShop({ tables, destinations }, `${SHOP}; CREATE TABLE events AS SELECT 1 AS id`));
  await shop.project.sql('INSERT INTO events VALUES (1); DROP TABLE orders');
  const page = await visit(shop.url);
  await page.button('Sync now').click();
  await expectText(page.getByRole('status'), 'Synced with errors at');
  await expectText(problems(page), 'tiptoe sync --prune --table orders');
  await expectText(problems(page), 'events tablesince');
  await expectText(headline(page), 'Needs attention');
  await expectText(page.card('Summary'), 'Tables current1 of 31 failing · 1 missing');
  await expectText(page.card('Last 24 hours'), 'A table is failing or missing');
  await expectText(page.card('Destinations'), 'hooks webhook Failing1 commit and');
  await expectText(page.card('Destinations'), '500');
  expect(await page.getByRole('main').textContent()).not.toContain('`');

  shop.isMended = true;
  await shop.commit('DELETE FROM events', { prune: true, tables: ['orders'] });
  await shop.client.deliver();
  await page.button('Sync now').click();
  await expectText(headline(page), 'All is well');
  await page.button('Close').click();
  expect([await page.getByRole('status').textContent(), await focused(page)]).toEqual(['', 'Sync now']);

  await rm(join(shop.project.dir, DUCKDB_TARGET.path));
  await page.button('Sync now').click();
  await expectText(page.getByRole('status'), 'The sync broke off at');
  await expectText(page.card('Tables'), 'Current when last checked');
  await shop.commit(`${SHOP}; CREATE TABLE events (id INT)`);
  await page.getByRole('status').getByText('broke off').waitFor({ state: 'detached' });
});

test('the page says when the daemon is gone, picks up what it missed, drops the error of the outage, and waits for a reader', async () => {
  const shop = await serveShop({}, SHOP);
  const page = await visit(shop.url);
  await shop.parked(1);
  await shop.stop();
  await page.button('Sync now').click();
  await expectText(page.getByRole('status'), 'The sync broke off');
  await expectText(page.getByRole('alert'), 'The daemon is not answering.');
  await expectText(page.card('Tables'), 'orders');

  const again = await serveHere(shop.project, { port: Number(new URL(shop.url).port) });
  await expectCount(page.getByRole('alert'), 0);
  await expectCount(page.getByText('broke off'), 0);
  await again.commit("UPDATE orders SET status = 'missed'");
  await expectText(page.card('Latest commits'), '1 updated');

  await page.link('1 updated').focus();
  await again.commit('DELETE FROM orders');
  await page.button('Show what is new').waitFor();
  expect(await page.card('Latest commits').textContent()).not.toContain('deleted');
});
