import { beforeEach, expect, test } from 'vitest';
import { markdownLines } from '../../src/cli/diff-markdown.js';
import { listingsOf } from '../../src/cli/diff-text.js';
import { PollSummary } from '../../src/cli/poll-summary.js';
import { readingsOf } from '../../src/lookup/ids.js';
import { createProject } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const SQL = `
  create table items(price decimal(6,2) primary key, name text, n int);
  insert into items values (12.5, 'a' || chr(27) || '[2J', 1), (-3, null, 2);
  create table pairs(n bigint, tag text, x double, primary key (n, tag));
  insert into pairs values (9007199254740993, 'a,b' || chr(31), '-0'), (7, 'red', 1);
  create table sales(price int, n int);
  insert into sales values (-3, 1), (9, 1), (9, 1)`;
const CHANGE = `update items set name = 'b' where n = 1; alter table items alter n type double; alter table items add c int;
  delete from pairs where n = 7; alter table sales alter n type double`;
const TABLES = ['*', { table: 'sales', edges: { sold: { columns: 'price', to: 'items' } } }];

test('the commands look rows up by loosely written ids, and show the past as it was', async () => {
  const project = await createProject({ tables: TABLES }, SQL);
  const location = await project.open();
  const { commit: first } = await location.sync();
  await project.sql(CHANGE);
  const { commit: second } = await location.sync();
  const loose = ['7,red', '[7,red]', '[07, "red"]', '[9007199254740993,"a,b\\u001f"]', '7'];
  const { rows, absent, warnings } = await location.rows({ type: 'pairs', id: loose, at: first });
  expect([rows.map(({ properties }) => properties.x), absent]).toEqual([[1, 1, 1, -0], ['7']]);
  expect(warnings).toEqual([expect.stringContaining('2 values: n,tag')]);
  const sold = async (id) => (await location.rowEdges({ type: 'items', id })).edges.length;
  expect([await sold(-3), await sold(9)]).toEqual([1, 2]);
  await location.close();

  const run = async (line) => {
    const { code, stdout, stderr } = await project.run(...line.split(' '));
    return `${stdout}${stderr}exit ${code}`
      .replaceAll(first, 'ONE')
      .replaceAll(second, 'TWO')
      .replace(/\d{4}-\S+Z/g, 'TIME')
      .split('\n');
  };
  expect(await run(`rows get ITEMS 12.5 -3 4 --at ${first}`)).toEqual([
    ...['price  name        n', '12.50  a\\u001b[2J  1', '-3.00  NULL        2', '', '2 rows, as of commit ONE.'],
    ...['tiptoe: ITEMS has no row 4 at that moment.', 'exit 1'],
  ]);
  expect(await run('rows history pairs 7,red')).toEqual([
    ...['commit TWO  TIME  by local', '  - delete  n: "7", tag: "red", x: 1', ''],
    ...['commit ONE  TIME  by local', '  + insert  n: "7", tag: "red", x: 1', 'exit 0'],
  ]);
  expect(await run('log --limit 1')).toEqual([
    ...['commit TWO  TIME  by local', '  items  2 updated', '  pairs  1 deleted'],
    ...['  sales  3 inserted, 3 deleted', '  sold   3 inserted, 3 deleted  edge'],
    ...[
      '  * items: column retyped n',
      '  * items: column added c',
      '  * sales: column retyped n',
      '',
      'There are older commits. Raise --limit to see them.',
      'exit 0',
    ],
  ]);
  expect(await run(`diff --base-at ${first} --exit-code`)).toEqual([
    ...['From main at ONE to main at TWO', '', 'TABLE  INSERTED  UPDATED  DELETED  UNCHANGED  UPDATED IN'],
    ...['items         0        1        0          1  name (1)', 'pairs         0        0        1          1'],
    ...['sales         0        0        0          3', ''],
    ...[
      '  * items: column retyped n',
      '  * items: column added c',
      '  * sales: column retyped n',
      '',
      '  ~ update items 12.50  name: "a\\u001b[2J" → "b"',
      '',
    ],
    ...['  - delete pairs ["7","red"]  n: "7", tag: "red", x: 1', 'exit 1'],
  ]);
  expect((await run(`diff --base-at ${second} --exit-code`)).slice(1)).toEqual(['No difference.', 'exit 0']);

  expect(await project.json('export', '--at', first, '--out', 'old.duckdb')).toMatchObject({
    commit: first,
    warnings: [],
  });
  expect(await project.sql('select typeof(n), * exclude (price, name) from items order by n', 'old.duckdb')).toEqual([
    ['INTEGER', 1],
    ['INTEGER', 2],
  ]);
  const [cursor] = await run(`changes baseline --at ${first} --out old.ndjson`);
  const { blocks } = await project.json('changes', 'poll', '--cursor', cursor, '--schema');
  expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([second]);
});

test.each([
  ['DOUBLE', '1', '1.0'],
  ['TIMESTAMPTZ', '2026-03-01 09:00:00.500+00', '2026-03-01T09:00:00.5Z'],
  ['TIMESTAMP', '2026-03-01 09:00:00.000', '2026-03-01T09:00:00'],
  ['TIMESTAMP', '2026-03-01 09:00:10.105', '2026-03-01T09:00:10.105'],
  ['VARCHAR', '007', '007'],
])('a key of the type %s may be written %s', (exportType, written, id) => {
  expect(readingsOf(written, { key: ['k'], columns: [{ name: 'k', exportType }] }).at(-1)).toBe(id);
});

test('an id of a megabyte of quotes is read at once', () => {
  const written = '"\\'.repeat(500_000);
  expect(readingsOf(written, { key: ['a', 'b'], columns: [] })).toHaveLength(1);
});

test('Markdown keeps values as text, and fits a comment however much differs', () => {
  const text = '| <img> `x` *a* _b_ [c](d) @e #1 $f$ ~g~ \\ &amp; https://h www.i\n';
  const side = { branch: text, commit: null };
  const pageOf = (tables) => {
    const names = Array.from({ length: tables }, (_, i) => `${i}${text}`);
    const counts = { inserted: 0, updated: 50, deleted: 0, unchanged: 0, columns: { [text]: 50 } };
    const change = {
      id: text,
      op: 'update',
      before: { properties: { [text]: 1 } },
      after: { properties: { [text]: text } },
    };
    return {
      ...{ base: side, head: side, not_current: names, warnings: names },
      types: names.map((type) => ({ type, ...counts, schema_changes: [{ change: 'column_added', column: text }] })),
      changes: names.flatMap((type) => Array(50).fill({ type, ...change })),
    };
  };
  for (const page of [pageOf(5), pageOf(200)]) {
    const markdown = markdownLines(page, listingsOf(page)).join('\n');
    expect(markdown.length).toBeLessThan(60_000);
    const quoted = [...markdown.matchAll(/<code>(.*?)<\/code>/g)].map(([, inside]) =>
      inside.replace(/&#64;<!---->|&#(?!64;)\d+;/g, ''),
    );
    expect(quoted.join()).not.toMatch(/[|<>`*_[\]@#$~\\&]|:\/\/|www\./);
    expect(markdown.replace(/<code>.*?<\/code>/g, '')).not.toContain('img');
    expect(markdown).toMatch(/> - And \d+ more warnings/);
    expect(markdown).toMatch(page.types.length > 5 ? /no room here for \d+ more tables/ : /\d+ of 50 rows/);
  }
});

test("a terminal gets each commit's counts and first rows, also across pages", () => {
  const summary = new PollSummary();
  const change = { kind: 'node', type: { id: 'x', name: 't' }, id: '1', op: 'insert', after: { properties: { a: 1 } } };
  const block = { cause: { graph_commit_id: 'c', authored_at: 0, actor_id: 'me' }, changes: Array(600).fill(change) };
  const lines = [...Array.from({ length: 40 }, (_, i) => summary.add(block, i % 2 === 1)).flat(), ...summary.end()];
  const count = (line) => lines.filter((one) => one === line).length;
  expect(['  t  1,200 inserted', '  + insert t 1  a: 1', '  … and 1,190 more changes'].map(count)).toEqual([
    20, 100, 10,
  ]);
  expect(lines.at(-1)).toContain('pipe');
});
