/** A table as the config names it: `orders`, `staging.*`, `"x.y".z`. */
export interface NamePattern {
  text: string;
  schema: NamePart | null;
  table: NamePart;
}

export interface NamePart {
  text: string;
  /** It holds `*`, outside quotes. */
  wild: boolean;
}

const PART = '(?:"((?:[^"]|"")+)"|([^."]+))';
const NAME = new RegExp(`^(?:${PART}\\.)?${PART}$`);

export function parsePattern(text: string): NamePattern | undefined {
  const [, quotedSchema, schema, quotedTable, table] = NAME.exec(text) ?? [];
  const tablePart = toPart(quotedTable, table);
  return tablePart ? { text, schema: toPart(quotedSchema, schema), table: tablePart } : undefined;
}

function toPart(quoted: string | undefined, bare: string | undefined): NamePart | null {
  if (quoted !== undefined) return { text: quoted.replaceAll('""', '"'), wild: false };
  return bare === undefined ? null : { text: bare, wild: bare.includes('*') };
}

export function isWild({ schema, table }: NamePattern): boolean {
  return table.wild || (schema?.wild ?? false);
}

/** In any letter case. It walks the name once, where a regular expression could backtrack for ever. */
export function partMatches(part: NamePart, name: string): boolean {
  const [pattern, folded] = [part.text.toLowerCase(), name.toLowerCase()];
  if (!part.wild) return pattern === folded;
  const [prefix = '', ...pieces] = pattern.split('*');
  const suffix = pieces.pop() ?? '';
  if (!folded.startsWith(prefix)) return false;
  let at = prefix.length;
  for (const piece of pieces) {
    const found = folded.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return folded.length - suffix.length >= at && folded.endsWith(suffix);
}
