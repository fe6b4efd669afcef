import { beforeEach, expect, test } from 'vitest';
import { SLEEP } from '../query/support.js';
import { expectText, useBrowser } from '../support/browser.js';
import { DUCKDB_TARGET } from '../support/project.js';
import { serveShop } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { ON_REQUEST, SHOP, expectCount, focused, isInSight } from './support.js';

const visit = useBrowser();
beforeEach(warmSources);

const PHONE = { width: 360, height: 740 };
const overflow = (page) => page.evaluate('document.documentElement.scrollWidth > innerWidth');

test('a commit is paged and filtered, has an address, and is not pushed away by the next', async () => {
  const columns = Array.from({ length: 40 }, (_, n) => `'v${n}' AS c${n}`).join();
  const wide = `CREATE TABLE wide AS SELECT range AS id, ${columns} FROM range(30)`;
  const shop = await serveShop({ tables: ['*', { table: 'wide', key: ['id'] }] }, `${SHOP}; ${wide}`);
  await shop.commit(
    "DELETE FROM orders; UPDATE wide SET c0 = 'v\u00a00', c1 = repeat('long ', 99) || 'end' WHERE id < 27",
  );
  const page = await visit(`${shop.url}/#view=commits`);
  const [commit, changes] = [page.card('Commit'), page.locator('.change')];
  await expectText(commit, '28 rows, 1 link');
  await expectCount(changes, 25);
  await expectText(changes.last(), 'v0 → vU+00A00');
  await changes.last().getByRole('button', { name: 'Show all 498 characters' }).click();
  await commit.getByRole('button', { name: 'Show more' }).press('Enter');
  await expectCount(changes, 28);
  expect(await focused(page)).toBe('That is all');
  const link = changes.last().getByRole('link');
  const name = await link.textContent();
  await link.press('Enter');
  await expectText(page.card('Row'), name);
  await page.goBack();
  await expect.poll(() => focused(page)).toBe(name);
  expect([await changes.count(), await isInSight(link)]).toEqual([28, true]);

  await shop.commit("UPDATE customers SET name = 'second'");
  await page.button('Show what is new').waitFor();
  expect(await changes.count()).toBe(28);
  await page.link('deleted 1').click();
  await expectCount(changes, 1);
  await page.reload();
  await expectText(changes, 'delete orders 7');
  await page.goBack();
  await expectText(commit, 'first → second');
  await page.goForward();
  await expectText(changes, 'delete orders 7');

  // Pages of one commit, which cost less than 21 commits.
  await page.route(/order=newest/, (route) =>
    route.continue({ url: route.request().url().replace('limit=20', 'limit=1') }),
  );
  await page.getByRole('combobox').selectOption('wide');
  await page.card('Commits').getByRole('button', { name: 'Show more' }).press('Enter');
  await expectCount(page.card('Commits').getByRole('link'), 2);
  await page.link('32 rows').click();
  await changes.first().getByRole('button', { name: 'Show 29 more' }).click();
  await expectText(changes.first(), 'c39v39');
  await shop.graph.trimHistory({ before: '0s' });
  await page.reload();
  await expectText(page.getByRole('alert'), 'are no longer kept');
  expect(await commit.textContent()).not.toContain('baseline');
});

test('a row is found by its id, with its history and its links to follow, and loses what is erased', async () => {
  const shop = await serveShop(
    {},
    `${SHOP}; CREATE TABLE sums (id TEXT PRIMARY KEY, n DOUBLE, "2024" INT); INSERT INTO sums VALUES ('a\nb ', 0, 4)`,
  );
  await shop.commit(
    "UPDATE orders SET status = 'shipped'; DELETE FROM sums; INSERT INTO sums VALUES ('a\nb ', '-0', 4), ('ab ', 7, 4)",
  );
  const page = await visit(`${shop.url}/#view=rows`);
  await page.getByLabel('Table').fill('ORDERS');
  await page.getByLabel('Id', { exact: true }).fill('7');
  await page.keyboard.press('Enter');
  await expectText(page.card('Row'), 'status VARCHARshipped');
  await expectText(page.card('History'), 'paid → shipped');
  await page.link('customers 1').press('Enter');
  await expectText(page.card('Links'), 'In · orders_customer_idorders 7');
  await page.goBack();
  await page.getByLabel('As it was at').fill(shop.first);
  await page.keyboard.press('Enter');
  await expectText(page.card('Row'), 'status paid');
  await page.evaluate("location.hash = 'view=rows&type=sums&id=a%0Ab+'");
  await expectText(page.card('Row'), 'sums a↵b·');
  await page.button('Find').click();
  await page.waitForURL(/graph=shop.*id=a%0Ab/);
  await expectText(page.card('History'), 'n0 → -0');
  const columns = await page.locator('.properties dt, .op-insert dt').allTextContents();
  expect(columns).toEqual(['id VARCHAR', 'n DOUBLE', '2024 INTEGER', 'id', 'n', '2024']);

  await shop.project.configure({ ...ON_REQUEST, tables: ['*', { table: 'sums', exclude: 'n' }] });
  await shop.reload();
  await shop.graph.sync();
  await expectText(page.card('History'), 'None of the columns that are still kept changed');
  expect(await page.getByRole('main').textContent()).not.toContain('-0');
});

test('a fork opens on its net difference, and a branch that is new, unsynced or deleted is said to be', async () => {
  const targets = { main: DUCKDB_TARGET, pr: { ...DUCKDB_TARGET, path: 'pr.duckdb', from: 'main' } };
  const prices =
    'CREATE TABLE prices (id INT PRIMARY KEY, price INT); INSERT INTO prices SELECT range, 1 FROM range(8)';
  const shop = await serveShop({ targets }, prices);
  const inPr = async (sql) => (await shop.project.sql(sql, 'pr.duckdb'), shop.graph.sync({ target: 'pr' }));
  const page = await visit(shop.url, { fakeClock: true });
  await page.link('shop / pr Not synced yet').click();
  await page.link('Commits').click();
  await expectText(page.getByRole('main'), 'This target has no branch');

  await shop.graph.createBranch({ name: 'fresh' });
  await inPr(prices);
  await page.evaluate("location.hash = 'branch=fresh'");
  await expectText(page.card('Difference'), 'No difference from main');
  await page.link('Commits').click();
  await expectText(page.card('Commit'), 'Forked with 8 rows');
  await shop.graph.deleteBranch('fresh');
  await expectText(page.getByRole('main'), 'shop has no branch fresh');

  await inPr('UPDATE prices SET price = 2');
  await inPr('UPDATE prices SET price = 1 WHERE id > 0');
  await page.link(/^shop \/ pr/).click();
  await expectText(page.card('Difference'), '1 row differs from main');
  await expectText(page.locator('.change'), 'update prices 0price1 → 2');
  await shop.commit('UPDATE prices SET price = 2 WHERE id = 0');
  await page.clock.fastForward(31_000);
  await page.button('Show what is new').click();
  await expectText(page.card('Difference'), 'No difference from main');
  await page.getByLabel('As it was at').fill('1d');
  await page.keyboard.press('Enter');
  await expectText(page.card('Difference'), '8 rows differ from pr 1d ago');

  await shop.graph.deleteBranch('pr');
  await expectText(page.link(/^shop \/ pr/), 'Not synced yet');
});

test('on a phone in the dark, a large graph and a large commit are whole, and names, values and SQL stay text', async () => {
  const count = quickOrSoak(20, 300);
  const [table, column, value] = ['<img src=x onerror=alert(1)>', '<u>note</u>', '<script>alert(2)</script>&amp;'];
  const name = (n) => `fct_customer_events_by_region_and_day_${n}`;
  const spokes = Array.from(
    { length: count },
    (_, n) =>
      `CREATE TABLE ${name(n)} (id INT PRIMARY KEY, to_id INT REFERENCES "${table}" (id)); INSERT INTO ${name(n)} VALUES (1, 1)`,
  );
  const hub = `CREATE TABLE "${table}" (id INT PRIMARY KEY, "${column}" TEXT); INSERT INTO "${table}" VALUES (1, '${value}')`;
  const shop = await serveShop({}, [hub, ...spokes].join(';'));
  const page = await visit(`${shop.url}/#view=graph&near=0`);
  await page.setViewportSize(PHONE);
  await page.emulateMedia({ colorScheme: 'dark' });
  await expectCount(page.locator('.edge'), count);
  await page.getByRole('searchbox').fill(`main.${name(17)}`);
  await page.keyboard.press('Enter');
  const box = page.locator('.type-box[aria-current]');
  await expectText(box, name(17));
  await expect.poll(() => isInSight(box)).toBe(true);
  expect(await isInSight(page.card('Chosen table'))).toBe(true);
  expect(await box.evaluate(({ firstChild: head }) => head.scrollWidth <= head.clientWidth)).toBe(true);
  await page.card('Chosen table').getByRole('link', { name: table }).click();
  await page.button(/^Show (\d+ of )?\d+ more/).click();
  await expectText(page.card('Chosen table'), `from ${name(17)}`);

  await page.link('Browse').click();
  await expectText(page.card('Answer'), value);
  await page.getByLabel('Statement').fill('SELECT nothing');
  await page.keyboard.press('Control+Enter');
  await expectText(page.getByRole('alert'), 'Binder Error');
  await page.goBack();
  const row = new URLSearchParams({ view: 'rows', type: table, id: '1' });
  const views = {
    '': column,
    'view=overview': table,
    [`view=commits&commit=${shop.first}`]: column + value,
    'view=diff': value,
    [row]: value,
  };
  for (const [hash, text] of Object.entries(views)) {
    if (hash) await page.evaluate(`location.hash = '${hash}'`);
    await expectText(page.getByRole('main'), text);
    expect([hash, await overflow(page), await page.locator('body :is(img, u, script)').count()]).toEqual([
      hash,
      false,
      0,
    ]);
  }
  await page.evaluate(`location.hash = 'view=commits&commit=${shop.first}'`);
  for (const list of [page.getByRole('list', { name: 'Schema changes' }), page.locator('.tally')]) {
    await list.locator('+ button').click();
    await expectText(list, name(17));
  }
  await page.evaluate(`location.hash = 'view=sql&sql=${SLEEP}'`);
  await page.button('Stop').press('Enter');
  await expectText(page.getByRole('main'), 'The query was stopped.');
  expect(await page.evaluate('document.activeElement.ariaLabel')).toBe('Statement');
});

test('300 tables open on the most linked ones, which can be read, and Back returns to the same place in their list', async () => {
  const shop = await serveShop({}, SHOP);
  const snapshot = await shop.client.snapshot('main');
  const [table, edge] = ['node', 'edge'].map((kind) => snapshot.types.find((type) => type.kind === kind));
  const types = Array.from({ length: 300 }, (_, n) => [
    { ...table, name: `t${n}` },
    { ...edge, name: `e${n}`, from: `t${n}`, to: `t${Math.floor(n / 20)}` },
  ]).flat();
  const page = await visit(`${shop.url}/#view=graph`);
  // A sync of so many is left to the soak of the test above.
  await page.route(/snapshot/, (route) =>
    route.fulfill({ json: { ...snapshot, types }, headers: { 'tiptoe-http-api': '1' } }),
  );
  await page.reload();
  await expectText(page.locator('figcaption'), 'the most linked tables: 10 of 300.');
  expect([await page.locator('.type-box').count(), await page.locator('.edge').count()]).toEqual([10, 10]);
  expect((await page.locator('.type-box bdi').first().boundingBox()).height).toBeGreaterThan(12);

  await page.setViewportSize(PHONE);
  await page.locator('.more').click();
  const link = page.locator('.entry[href$="type=t120"]');
  await link.scrollIntoViewIfNeeded();
  const top = await page.evaluate('scrollY');
  await link.click();
  await expectText(page.locator('figcaption'), 'the table and its neighbours: 2 of 300.');
  await page.goBack();
  await expect.poll(() => page.evaluate('scrollY')).toBe(top);
  expect([await focused(page), await isInSight(link)]).toEqual(['t120 1', true]);

  await page.evaluate(
    "new Promise((done) => (addEventListener('scrollend', done), document.activeElement.blur(), scrollTo(0, 0)))",
  );
  await page.goForward();
  await page.card('Chosen table').waitFor();
  await page.goBack();
  await expect.poll(() => focused(page)).toBe('t120 1');
  expect(await page.evaluate('scrollY')).toBe(0);

  await page.getByRole('searchbox').fill('t29');
  await page.locator('.entry[href$="type=t295"]').press('Enter');
  await expectText(page.card('Chosen table'), 't295');
  await page.goBack();
  await expect.poll(() => focused(page)).toBe('t295 1');
  expect(await page.getByRole('searchbox').inputValue()).toBe('t29');

  await page.locator('figcaption a').click();
  await expectCount(page.locator('.edge'), 300);
});
