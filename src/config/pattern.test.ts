import fc from 'fast-check';
import { expect, test } from 'vitest';
import { typeName } from '../model/names.js';
import { isWild, parsePattern, partMatches } from './pattern.js';

const textOf = (alphabet, minLength = 0) => fc.string({ unit: fc.constantFrom(...alphabet), minLength, maxLength: 8 });

test("a type's name parses back into its parts, so no two tables share one", () => {
  fc.assert(
    fc.property(fc.array(textOf('aB."é 🙂', 1), { minLength: 1, maxLength: 2 }), (parts) => {
      const { schema, table } = parsePattern(typeName(...parts));
      expect([schema?.text, table.text].filter(Boolean)).toEqual(parts);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('a pattern matches as the regular expression would', () => {
  fc.assert(
    fc.property(textOf('aAb*', 1), textOf('abB'), (pattern, name) => {
      expect(partMatches(parsePattern(pattern).table, name)).toBe(
        RegExp(`^${pattern.replaceAll('*', '.*')}$`, 'i').test(name),
      );
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test('a star in quotes is a star', () => {
  expect(isWild(parsePattern('"a*"'))).toBe(false);
  expect(isWild(parsePattern('*."a.b"'))).toBe(true);
});

test.each(['', '.', 'a.', 'a.b.c', '"a', 'a"b', '""'])('%s is no name', (text) => {
  expect(parsePattern(text)).toBeUndefined();
});
