import { describe, expect, test, vi } from 'vitest';
import { thawStore } from '../../fixtures/store-dump.js';
import adapter from '../exclusions/adapter.js';
import { people, shop, usualStores } from '../exclusions/support.js';
import { sharedStore } from '../support/mirror.js';
import { createProject } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { serveHere } from '../support/server.js';
import { errorOf, interpose, openPast, pagesOf } from './support.js';

const newGraph = sharedStore();

const numbered = (count, more = {}) => ({
  key: ['id'],
  rows: Array.from({ length: count }, (_, id) => ({ id, ...more })),
});

test('bad moments, types, ids and tokens each get a clear 4xx, and no source is opened', async () => {
  const past = await openPast('embedded', { sync: { every: 'off' } });
  const first = await past.sync(shop());
  await past.sync({ ...shop(), people: people({ name: 'x' }) });
  const forked = await past.sync(shop(), { target: 'pr' });
  await past.location.close();
  const open = vi.spyOn(adapter, 'open');
  const http = await serveHere(past.project, { now: () => past.now });
  const { next_page_token: token } = (await http.get('rows/history?type=people&id=1&limit=1')).body;
  const cases = {
    'rows?type=people&id=1&at=yesterday': /^400 at cannot be "yesterday". Give a commit id/,
    'rows?type=people&id=1&at=': /^400 at cannot be ""/,
    'rows?type=people&id=1&at=2026-03-01T09:00:00': /^400 .*a time with a zone/,
    'rows?type=people&id=1&at=2026-02-30': /^400 /,
    'rows?type=people&id=1&at=2026-03-01T09:00:00+01:00': /^400 .*%2B/,
    [`rows?type=people&id=1&at=${forked}`]: /^404 .*a commit of branch pr/,
    [`rows?type=people&id=1&at=${'0'.repeat(26)}`]: /^404 Branch main has no commit/,
    'rows?type=peeple&id=1': /^404 .*The nearest is people/,
    'rows?type=orders_person&id=7': /^400 orders_person is an edge/,
    'rows?type=people': /^400 id /,
    [`rows?type=people${'&id=1'.repeat(101)}`]: /^413 .*100 ids/,
    'rows?type=people&id=1&branch=x': /^404 There is no branch x/,
    'rows/history?type=people': /^400 Give a type and an id/,
    'rows/history?type=people&id=1&id=2': /^400 id /,
    'rows/history?type=people&id=1&limit=9000': /^413 /,
    [`rows/history?page_token=${token}x`]: /^400 change cursor rejected/,
    [`rows/history?page_token=${token}&id=2`]: /^400 .*another id/,
    [`rows/history?page_token=${token}&branch=pr`]: /^400 .*another branch/,
    [`rows/history?page_token=${token}&type=people&id=1&branch=main`]: /^200/,
    [`rows/edges?page_token=${token}`]: /^400 change cursor rejected/,
    [`diff?page_token=${token}`]: /^400 change cursor rejected/,
    [`commits?order=newest&page_token=${token}`]: /^400 change cursor rejected/,
    'rows/edges?type=people&id=1&edge=orders_persn': /^404 .*The nearest is orders_person/,
    'rows/edges?type=people&id=1&edge=orders': /^400 .*Its edges are: orders_person/,
    'rows/edges?type=people&id=1&direction=up': /^400 direction/,
    'rows/edges?type=PEOPLE&id=1': /^200/,
    diff: /^400 Branch main was not forked/,
    'diff?base_at=soon': /^400 base_at cannot be/,
    'diff?branch=pr&type=peeple': /^404 .*people/,
    [`diff?base_at=${first}`]: /^200/,
    'commits?order=newest&type=peeple': /^404 .*people/,
    'commits?order=newest&wait=1': /^400 wait/,
  };
  for (const [path, expected] of Object.entries(cases)) {
    const { status, body } = await http.get(path);
    expect(`${status} ${body.error}`, path).toMatch(expected);
  }
  expect((await http.post('changes/baseline', { at: 'never' })).status).toBe(400);
  expect(open).not.toHaveBeenCalled();
  await http.post('sync');
  expect(open).toHaveBeenCalled();
  open.mockRestore();
});

test('pages keep to their first commit, and the log to its first head, until a trim takes it', async () => {
  const past = await openPast(newGraph);
  const { location } = past;
  const commits = [];
  for (const n of [1, 2, 3]) commits.push(await past.sync({ t: numbered(3, { n }), u: numbered(1, { n: n >> 1 }) }));
  const at = async (moment) => (await location.rows({ type: 't', id: [0], at: moment })).commit;
  const moments = ['2026-03-01', '2026-03-01T09:00:00Z', '2026-03-01T10:59:59+01:00', '90m', '2999-01-01'];
  expect(await Promise.all(moments.map(at))).toEqual([null, commits[0], commits[0], commits[1], commits[2]]);

  const diff = await location.diff({ base_at: commits[0], limit: 1 });
  const log = await location.commits({ order: 'newest', limit: 1 });
  await past.sync({ t: numbered(1, { n: 4 }), u: numbered(1, { n: 1 }) });
  const rest = await pagesOf(location.diff, { page_token: diff.next_page_token });
  expect(rest.flatMap(({ changes }) => changes.map(({ type, after }) => [type, after.properties.n]))).toEqual([
    ['t', 3],
    ['t', 3],
    ['u', 1],
  ]);
  const listed = async (query) =>
    (await pagesOf(location.commits, query)).flatMap((page) => page.commits.map((c) => c.graph_commit_id));
  expect(await listed({ page_token: log.next_page_token })).toEqual([commits[1], commits[0]]);
  expect(await listed({ order: 'newest', type: ['U'], limit: 1 })).toEqual([commits[1], commits[0]]);

  interpose('before', 'diff', () => location.trimHistory({ before: '3h' }));
  expect(await errorOf(location.diff({ base_at: commits[0] }))).toMatch(/^gone: .*trimmed/);
  expect(await errorOf(location.diff({ page_token: diff.next_page_token }))).toMatch(/^gone: .*trimmed/);
  expect(await errorOf(at('2026-03-01'))).toContain(`is commit ${commits[1]}`);
  expect([await at(commits[1]), await listed({ page_token: log.next_page_token })]).toEqual([commits[1], []]);
});

test('a missing table is removed in a diff, from the time when it went missing', async () => {
  const past = await openPast(newGraph);
  const { location } = past;
  const changes = async (query) =>
    (await location.diff(query)).types.flatMap((type) => type.schema_changes.map(({ change }) => change));
  const first = await past.sync({ t: numbered(2), u: numbered(1) });
  const dropped = await past.sync({ t: numbered(3), v: { ...numbered(1), error: 'no' } }, { target: 'pr' });
  // A table whose first read failed may well differ.
  expect((await location.diff({ branch: 'pr' })).not_current).toEqual(['u', 'v']);
  expect(await location.diff({ branch: 'pr', type: ['u'] })).toMatchObject({
    types: [{ type: 'u', deleted: 1 }],
    not_current: ['u'],
  });
  expect(await changes({ branch: 'pr', at: dropped })).toEqual(['type_removed']);
  expect(await changes({ base: 'pr' })).toEqual(['type_added']);

  const second = await past.sync({ t: numbered(3) });
  expect([await changes({ base_at: first }), await changes({ base_at: second })]).toEqual([['type_removed'], []]);
  // This fork has not looked for the table.
  await location.createBranch({ name: 'fresh' });
  expect([await changes({ branch: 'pr' }), await changes({ branch: 'fresh' })]).toEqual([[], []]);
  expect(await location.rows({ type: 'u', id: [0] })).toMatchObject({
    not_current: ['u'],
    checked_at: '2026-03-01T11:00:00.000Z',
  });
});

test("a fork's diff is right where both sides have changed, also if the parent is trimmed under it", async () => {
  const past = await openPast(newGraph);
  const { location } = past;
  const of = (...values) => ({ key: ['id'], rows: values.map((n, id) => ({ id, n })) });
  await past.sync({ t: of(0, 0, 0, 0) });
  // Each side gives `u` another number.
  await past.sync({ t: of(1, 0, 1, 0), u: of(0, 1) }, { target: 'pr' });
  await location.createBranch({ name: 'second', from: 'pr' });
  await past.sync({ t: of(0, 2, 1, 0), a: of(0), u: of(0, 0) });
  const changes = async (query) =>
    (await location.diff({ ...query, type: ['t', 'u'] })).changes.map(
      ({ type, id, before, after }) => `${type} ${id}: ${before?.properties.n} ${after?.properties.n}`,
    );
  const expected = ['t 0: 0 1', 't 1: 2 0', 'u 1: 0 1'];
  expect(await changes({ branch: 'pr' })).toEqual(expected);
  expect([await changes({ branch: 'second', base: 'main' }), await changes({ branch: 'second' })]).toEqual([
    expected,
    [],
  ]);
  interpose('before', 'diff', () => location.trimHistory({ before: '1m' }));
  expect(await changes({ branch: 'pr' })).toEqual(expected);
  expect(await errorOf(location.diff({ base_at: '2026-03-01T09:00:00Z' }))).toMatch(/^gone/);
  expect(await errorOf(location.diff({ base: '\0' }))).toMatch(/^not_found/);
});

// The embedded store remembers heads, and finds a stripped row by hashes that it must have written anew.
describe.each([
  ['embedded', 'embedded'],
  ['Postgres', newGraph],
])('on the %s store', (_, store) => {
  test('nothing that was erased can be reached, at any moment or by any older token', async () => {
    const past = await openPast(store);
    const { location } = past;
    const tables = (name, key) => ({
      ...shop(),
      people: people({ name }),
      cards: { ...people({ name }), key },
      notes: { rows: people({ name }).rows },
    });
    const commits = [
      await past.sync(tables('a', ['ssn'])),
      await past.sync(tables('b', ['id'])),
      await past.sync(tables('c', ['id'])),
    ];
    const { next_page_token: page_token } = await location.diff({ base_at: commits[1], limit: 1 });
    const exclusions = ['people', 'cards', 'notes'].map((table) => ({ table, exclude: ['ssn'] }));
    await past.project.configure({ ...past.base, tables: ['*', ...exclusions] });
    // This read has the secret in hand when it is erased.
    interpose('after', 'findRows', () => past.sync(undefined, { accept: true }));
    const answers = [await location.rows({ type: 'people', id: [1], at: commits[2] })];
    expect(answers[0].rows).toHaveLength(1);

    const ask = (call) => call.catch(({ code, message }) => ({ code, message }));
    for (const at of commits) {
      answers.push(
        await ask(Replica.fromBaseline(location.baseline({ at }))),
        await ask(location.diff({ base_at: at })),
      );
      for (const type of ['people', 'cards'])
        answers.push(
          await ask(location.rows({ type, id: [1], at })),
          await ask(location.rowHistory({ type, id: 1, at })),
        );
      answers.push(await ask(location.rowEdges({ type: 'orders', id: 7, at })));
    }
    expect(JSON.stringify(answers)).toContain('"name":"a"');
    expect(JSON.stringify(answers)).not.toMatch(/SECRET|ssn/);
    expect((await location.diff({ base_at: commits[1] })).warnings).toEqual([
      expect.stringMatching(/notes had then were erased/),
    ]);
    expect(await errorOf(location.diff({ page_token }))).toMatch(/^gone: .*erased/);
    expect(await errorOf(location.rows({ type: 'cards', id: ['SECRET-1'], at: commits[0] }))).toMatch(
      /^gone: .*erased/,
    );
    expect(await location.rowHistory({ type: 'cards', id: 'SECRET-1' })).toMatchObject({
      changes: [],
      complete: false,
    });
    expect((await location.rows({ type: 'cards', id: [1], at: commits[1] })).rows).toEqual([
      { id: '1', properties: { id: 1, name: 'b' } },
    ]);
  });
});

describe.each(usualStores())('on the %s store', (_, store) => {
  test('large rows end a page early, and are still given whole', async () => {
    const past = await openPast(store);
    const { location } = past;
    const text = (letter) => letter.repeat(1_100_000);
    const at = await past.sync({ t: numbered(3, { text: text('a') }) });
    await past.sync({ t: numbered(3, { text: text('b') }) });
    const pages = await pagesOf(location.diff, { base_at: at });
    expect(pages.map(({ changes }) => changes.length)).toEqual([2, 1]);
    const { changes } = await location.rowHistory({ type: 't', id: 2 });
    const lengths = ({ before, after }) => [before, after].map((image) => image?.properties.text.length);
    expect([pages[1].changes[0], ...changes].map(lengths)).toEqual([
      [1.1e6, 1.1e6],
      [1.1e6, 1.1e6],
      [undefined, 1.1e6],
    ]);
  });
});

test('a store of format 1 serves its old rows as stored, and export gives them text columns', async () => {
  const project = await createProject();
  await thawStore('fixtures/stores/format-1/store', project.dir);
  const location = await project.open();
  const at = (await location.commits({ order: 'newest' })).commits[1].graph_commit_id;
  const caveat = [expect.stringContaining('the definition that notes had then')];
  const [id, properties] = [
    ...(await Replica.fromBaseline(location.baseline({ at, type: ['notes'] }))).rows('notes'),
  ][0];
  expect(await location.rows({ type: 'notes', id: [id], at })).toMatchObject({
    rows: [{ id, properties }],
    warnings: caveat,
  });
  await location.close();
  const exported = await project.json('export', '--at', at, '--table', 'notes', '--out', 'old.duckdb');
  expect(exported.warnings).toEqual(caveat);
  const columns = await project.sql('select column_name, column_type from (describe notes)', 'old.duckdb');
  expect(columns).toEqual(Object.keys(properties).map((name) => [name, 'VARCHAR']));
});

test('the embedded store hashes its ids anew when DuckDB would hash them otherwise', async () => {
  const past = await openPast('embedded');
  await past.sync(shop());
  await past.location.close();
  await past.project.sql(
    "update versions set id_hash = 1, image_hash = 1; update hash_recipe set recipe = 'other'",
    '.tiptoe/store.duckdb',
  );
  const { edges } = await (await past.project.open()).rowEdges({ type: 'people', id: 1 });
  expect(edges).toMatchObject([{ type: 'orders', id: '7', properties: { total: 5 } }]);
});
