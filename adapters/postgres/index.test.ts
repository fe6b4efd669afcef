import { expect, test } from 'vitest';
import { adapterConformance } from '../../e2e/support/adapter-conformance.js';
import { seeded } from '../../e2e/support/postgres-source.js';
import { createDatabase } from '../../e2e/support/postgres.js';
import adapter from './index.js';
import { settings } from './settings.js';

adapterConformance('Postgres', {
  has: ['readRelationTokens', 'readSourceToken', 'scanBuckets', 'countRows'],
  async start() {
    const { exec, readerUrl, drop } = await createDatabase();
    return { exec, open: (context) => adapter.open(settings.parse({ url: readerUrl }), context), stop: drop };
  },
});

test('a partitioned table is one table with one foreign key to it, and a materialized view is a table', async () => {
  const { probe } = await seeded(`
    create table p (a int, b int, primary key (a, b)) partition by range (a);
    create table p1 partition of p for values from (0) to (9); create table p2 partition of p default;
    create table child (x int, y int, foreign key (y, x) references p (a, b));
    create materialized view m as select generate_series(1, 30) as id; analyze m`);
  const relations = await probe.list();
  expect(relations).toEqual([
    { schema: 'public', name: 'child', kind: 'table' },
    { schema: 'public', name: 'm', kind: 'table', rows: expect.toSatisfy((rows) => rows >= 30) },
    { schema: 'public', name: 'p', kind: 'table' },
  ]);
  const [child] = await probe.source.describeRelations(relations);
  expect(child.foreignKeys).toEqual([
    { columns: ['y', 'x'], to: { schema: 'public', name: 'p' }, toColumns: ['a', 'b'] },
  ]);
});

test('dots and quotes in names keep tables apart, and system schemas are never listed', async () => {
  const { probe } = await seeded(`
    create schema "x.y"; create table "x.y".z as select 1 as "it's";
    create schema x; create table x."y.""z" as select 2 as "order"`);
  const relations = await probe.source.listRelations(() => true);
  const descriptions = await probe.source.describeRelations(relations);
  const images = [];
  for (const [i, relation] of relations.entries()) {
    const { lines } = await probe.scan({ relation, ...descriptions[i], key: [], cursor: null, where: null });
    images.push(lines[0].image);
  }
  expect(images).toEqual(['{"order":2}', `{"it's":1}`]);
});
