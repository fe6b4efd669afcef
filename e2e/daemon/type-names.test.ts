import { beforeEach, expect, test } from 'vitest';
import { Cursors } from '../../src/feed/cursor.js';
import { openShop, people } from '../exclusions/support.js';
import { FOREVER, blocksOf, serveShop, verdict } from '../support/server.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const CUSTOMERS = [['insert customers 1', 'insert customers 2']];
const NEAREST = expect.stringMatching(/no type custmers.*The nearest is customers/);
const sorted = (page) => blocksOf(page).map((changes) => changes.sort());

test('a type may be in any letter case, and one that is not there is warned of or refused', async () => {
  const shop = await serveShop();
  const ask = async (type) => [
    (await shop.poll({ type, start: 'beginning' })).body,
    (await shop.get('commits', { type })).body,
    (await shop.get(`commits/${shop.first}/changes`, { type })).body,
  ];
  const [page, list, block] = await ask('CUSTOMERS');
  expect([sorted(page), page.warnings, list.commits.length, block.changes.length]).toEqual([
    CUSTOMERS,
    undefined,
    1,
    2,
  ]);
  expect((await ask('custmers')).map(({ warnings }) => warnings)).toEqual(Array(3).fill([NEAREST]));
  const refused = await shop.post('changes/baseline', { type: ['orders', 'custmers'] });
  expect([verdict(refused), refused.body.error]).toEqual(['404 not_found', NEAREST]);
  const call = { name: 'changes_poll', arguments: { type: ['CUSTOMERS', 'custmers'], start: 'beginning' } };
  const headers = { accept: 'application/json, text/event-stream' };
  const { body } = await shop.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params: call }, { headers });
  const answer = JSON.parse(body.result.content[0].text);
  expect([sorted(answer), answer.warnings]).toEqual([CUSTOMERS, [NEAREST]]);

  const run = (command, type, ...rest) => shop.project.run('changes', command, '--type', type, ...rest);
  expect(await run('poll', 'CUSTOMERS', '--start', 'beginning')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Ada'),
    stderr: '',
  });
  expect(await run('poll', 'custmers')).toMatchObject({ code: 0, stderr: NEAREST });
  expect(await run('baseline', 'custmers', '--out', 'rows.ndjson')).toMatchObject({ code: 2, stderr: NEAREST });

  // A boundary ends the follower.
  await shop.commit('alter table customers drop column name');
  const followed = await run('follow', 'CUSTOMERS', '--type', 'custmers', '--start', 'beginning', '--limit', '1');
  expect(followed.stdout).toContain('Ada');
  expect(followed.stderr.trim().split('\n')).toEqual([NEAREST, expect.stringContaining('schema=continue')]);
});

test('cursors and page tokens fit every spelling, and one for a type to come goes on when it does', async () => {
  const shop = await serveShop();
  const lines = (await shop.post('changes/baseline', { type: ['CUSTOMERS'] })).text.trim().split('\n');
  const cursor = JSON.parse(lines.pop()).baseline.resume_cursor;
  expect(lines).toHaveLength(2);
  const page_token = (await shop.poll({ type: 'CUSTOMERS', start: 'beginning', limit: 1 })).body.next_page_token;
  for (const place of [{ cursor }, { page_token }]) {
    const verdicts = [];
    for (const type of ['CUSTOMERS', 'customers', 'Customers', 'orders'])
      verdicts.push((await shop.poll({ ...place, type })).status);
    expect(verdicts).toEqual([200, 200, 200, 400]);
  }
  // Bound to the spelling alone, as the release made them.
  const branch = await shop.store.findBranch('shop', 'main');
  const old = new Cursors(shop.store.signingKey, 'shop').write(
    branch,
    { seq: 0, stamp: 0 },
    { filters: { type: ['CUSTOMERS'] } },
  );
  expect(sorted((await shop.poll({ cursor: old, type: 'CUSTOMERS' })).body)).toEqual(CUSTOMERS);

  const early = { type: 'LATER', cursor: await shop.head({ type: 'LATER' }) };
  const wait = shop.poll({ ...early, wait: FOREVER });
  await shop.parked(1);
  await shop.commit('create table later(id int primary key); insert into later values (1)');
  for (const { body } of [await wait, await shop.poll(early)])
    expect([blocksOf(body), body.warnings]).toEqual([[['insert later 1']], undefined]);
});

test('names that differ only in case stay apart, and a removed type is still found', async () => {
  const mirror = await openShop('embedded', { Ab: people(), aB: people(), gone: people() });
  await mirror.sync();
  await mirror.write({ Ab: people(), aB: people() });
  await mirror.sync({ prune: true, tables: ['gone'] });
  await mirror.use(async (location) => {
    const poll = (type) => location.poll({ type: [type], start: 'beginning', schema: 'continue' });
    expect(sorted(await poll('aB')).flat()).toEqual(['insert aB 1', 'insert aB 2']);
    await expect(poll('ab')).rejects.toThrow(/could mean Ab or aB/);
    expect(sorted(await poll('GONE')).flat()).toContain('insert gone 1');
    await expect(location.baseline({ type: ['gone'] }).next()).rejects.toMatchObject({ code: 'not_found' });
  });
});
