import { expect, test } from 'vitest';
import { fieldsOf, titleOf } from './describe.js';
import { lengthOf, piecesOf, spellEdit, textOf, withSigns } from './text.js';

const shown = (...args) =>
  piecesOf(...args)
    .map((piece) => (piece === 'gap' ? '…' : piece.differs ? `[${piece.text}]` : piece.text))
    .join('');

test('an update has the columns that differ, -0 among them', () => {
  const images = { before: { properties: { tags: ['a'], n: 0 } }, after: { properties: { tags: ['a'], n: -0 } } };
  expect(fieldsOf(images, [])).toEqual([{ name: 'n', before: 0, after: -0 }]);
});

test('an emoji counts as one character', () => {
  expect(lengthOf('é 😀😀')).toBe(4);
});

test('values that differ do not read alike', () => {
  expect([textOf(0, -0), textOf(-0, 0), textOf([-0])]).toEqual(['0', '-0', '[-0]']);
  expect([textOf(5, '5'), textOf('5', 5), textOf('5', '6'), textOf('5', null)]).toEqual(['5', '"5"', '5', '5']);
  expect(spellEdit('cat', 'c\u0430t')).toBe('U+0061 → U+0430');
  expect(spellEdit('caf\u00e9', 'cafe\u0301')).toBe('U+00E9 → U+0065 U+0301');
  expect(spellEdit('\u00e9l\u00e8ve \u00e9', 'e\u0301le\u0300ve e\u0301')).toBe('in another Unicode form');
  expect(spellEdit('paid', 'said')).toBeUndefined();
});

test.each([
  ['a b', 'a b'],
  ['a\u00a0b', 'a|U+00A0|b'],
  [' a  b ', '|·|a|·||·|b|·|'],
  ['a\u200d\u202eb\0', 'a|U+200D||U+202E|b|U+0000|'],
  ['1\u200d2', '1|U+200D|2'],
  ['a\r\n\tb', 'a|U+000D||↵||⇥|b'],
  ['👩🏽‍💻 ❤️ 1️⃣', '👩🏽‍💻 ❤️ 1️⃣'],
])('what cannot be seen in %j gets a sign', (text, signed) => {
  expect(withSigns(text).join('|')).toBe(signed);
});

test('a long text shows its first and last edit, and all of itself on request', () => {
  const padded = (word) => ['x', 'y', 'z'].map((letter) => letter.repeat(5000)).join(word);
  expect(shown(padded('old'), padded('new'))).toMatch(/^…x{40}\[oldy{97}\]…\[y{97}old\]z{40}…$/);
  expect(shown(padded('old'), undefined, true)).toBe(padded('old'));
  expect([shown('paid', 'shipped'), shown('2026-03-10', '2026-03-11')]).toEqual(['paid', '2026-03-1[0]']);
  expect([shown('placed', 'paid'), shown('paid', 'placed')]).toEqual(['placed', 'paid']);
});

test('no cut and no mark splits an emoji', () => {
  expect(shown(`${'x'.repeat(199)}👩🏽‍💻 and more`, undefined)).toBe(`${'x'.repeat(199)}…`);
  expect(shown('feeling 😀 today', 'feeling 😁 today')).toBe('feeling [😀] today');
  expect(shown('feeling fine 👩🏽‍💻', 'feeling fine 👨🏽‍💻')).toBe('feeling fine [👩🏽‍💻]');
});

test("a commit counts rows and links apart, and a fork's copy is no change", () => {
  const deleted = (kind, type) => ({ kind, type, inserted: 0, updated: 0, deleted: 1 });
  const counts = [deleted('node', 'orders'), deleted('edge', 'by'), deleted('edge', 'for')];
  expect(titleOf({ counts }, false)).toBe('1 row, 2 links');
  expect(titleOf({ counts }, true)).toBe('Forked with 1 row');
  expect(titleOf({ counts: [] }, false)).toBe('Schema change');
});
