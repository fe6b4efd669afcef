import { expect, test } from 'vitest';
import { diffOf } from './diff.js';

const update = (before, after) =>
  diffOf({
    op: 'update',
    type: { name: 'notes' },
    id: '1',
    before: { properties: before },
    after: { properties: after },
  });

test('an update shows only what differs, and NULL apart from a text that says so', () => {
  expect(update({ tags: ['a'], note: null }, { tags: ['a'], note: 'NULL' }).fields).toEqual([
    { name: 'note', before: { text: 'NULL', isMark: true }, after: { text: 'NULL', isMark: false } },
  ]);
});

test('long values are cut around the place where they part', () => {
  const padded = (word) => ({ body: 'x'.repeat(5000) + word + 'y'.repeat(5000) });
  const [{ before, after }] = update(padded('old'), padded('new')).fields;
  expect(before.text).toMatch(/^…x{20}oldy{177}…$/);
  expect(after.text).toMatch(/^…x{20}newy{177}…$/);
});
