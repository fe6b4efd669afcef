import { exactJson } from '../../util/json.js';

const LONGEST_UNCUT = 200;
const CONTEXT_LENGTH = 40;
const MOST_CODE_POINTS_NAMED = 4;

const graphemes = new Intl.Segmenter();

/** A stretch of a value's text, or the gap where some is left out. */
export type Piece = { text: string; differs: boolean } | 'gap';

/** A value's text. Beside a value of another JSON type a string is quoted, or `5` and `"5"` would look alike. */
export function textOf(value: unknown, other?: unknown): string {
  const isBesideOtherType = other !== undefined && other !== null && typeof other !== 'string';
  return typeof value === 'string' && !isBesideOtherType ? value : exactJson(value);
}

/** A text's length as SQL gives it, in code points. */
export const lengthOf = (text: string) => text.replace(/[\u{10000}-\u{10ffff}]/gu, 'x').length;

/** The nearest place at or before `index` where a cut splits no letter or emoji. */
function boundary(text: string, index: number): number {
  return graphemes.segment(text).containing(index)?.index ?? text.length;
}

/** Where a text starts and stops differing from another. */
function differingRange(text: string, other: string): [number, number] {
  const shortest = Math.min(text.length, other.length);
  let start = 0;
  while (start < shortest && text[start] === other[start]) start++;
  start = Math.min(boundary(text, start), boundary(other, start));
  let same = 0;
  while (same < shortest - start && text.at(-1 - same) === other.at(-1 - same)) same++;
  const isBoundary = (whole: string) => boundary(whole, whole.length - same) === whole.length - same;
  while (!isBoundary(text) || !isBoundary(other)) same--;
  return [start, text.length - same];
}

/** A text in pieces. A long one keeps its first and last difference from `other`, with some context, unless `isWhole`. */
export function piecesOf(text: string, other: string | undefined, isWhole = false): Piece[] {
  const [start, end] = other === undefined ? [0, text.length] : differingRange(text, other);
  // Two words that happen to share a letter are simply different.
  const longest = Math.max(text.length, other?.length ?? 0);
  const shared = text.length - (end - start);
  const differs = other !== undefined && (shared >= longest / 2 || longest > LONGEST_UNCUT);
  const keep = (part: string, head: number, tail: number, differs = false): Piece[] => {
    if (isWhole || text.length <= LONGEST_UNCUT || part.length <= head + tail) return [{ text: part, differs }];
    const [first, last] = [part.slice(0, boundary(part, head)), part.slice(boundary(part, part.length - tail))];
    return [{ text: first, differs }, 'gap', { text: last, differs }];
  };
  const tail = other === undefined ? 0 : LONGEST_UNCUT / 2;
  return [
    ...keep(text.slice(0, start), 0, CONTEXT_LENGTH),
    ...keep(text.slice(start, end), LONGEST_UNCUT - tail, tail, differs),
    ...keep(text.slice(end), CONTEXT_LENGTH, 0),
  ].filter((piece) => piece === 'gap' || piece.text !== '');
}

export function codePointsOf(text: string): string[] {
  return Array.from(text, (char) => `U+${(char.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`);
}

/** Names the code points of a small edit that may look like none, such as a Cyrillic а for a Latin a. */
export function spellEdit(before: string, after: string): string | undefined {
  const edits = [before.slice(...differingRange(before, after)), after.slice(...differingRange(after, before))];
  const isSmall = edits.every(({ length }) => length > 0 && length <= MOST_CODE_POINTS_NAMED);
  const mayLookAlike = (isSmall && /[^\p{ASCII}\s]/u.test(edits.join())) || before.normalize() === after.normalize();
  if (!mayLookAlike || before === after) return undefined;
  return isSmall ? edits.map((edit) => codePointsOf(edit).join(' ')).join(' → ') : 'in another Unicode form';
}

/** What draws nothing, or a blank: all but a lone space between words, and the joiners within an emoji. */
const UNSEEN =
  /((?!\u200d|\ufe0f)[\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]|(?<!\p{ExtPict}|\p{EMod}|\ufe0f)\u200d|(?<!\p{Emoji})\ufe0f|[^\S ]|^ | $|(?<= ) | (?= ))/u;
const SIGNS: Record<string, string> = { ' ': '·', '\n': '↵', '\t': '⇥' };

/** Text, and between each two of them the sign for a character that cannot be seen. */
export function withSigns(text: string, { isFirst = true, isLast = true } = {}): string[] {
  // A letter stands in for the rest of the value, so that a space at a cut is not taken for one at its end.
  const parts = `${isFirst ? '' : 'x'}${text}${isLast ? '' : 'x'}`.split(UNSEEN);
  return parts.map((part, index) => {
    if (index % 2) return SIGNS[part] ?? codePointsOf(part).join();
    return part.slice(index === 0 && !isFirst ? 1 : 0, index === parts.length - 1 && !isLast ? -1 : undefined);
  });
}
