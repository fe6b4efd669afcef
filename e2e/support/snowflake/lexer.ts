import { syntaxError } from './errors.js';

const TOKEN =
  /\s+|(?:--|\/\/)[^\n]*|\/\*[^]*?\*\/|'(?<string>[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*)'|\$\$(?<raw>[^]*?)\$\$|"(?<quoted>(?:[^"]|"")*)"|(?<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)|(?<word>[a-z_$][\w$]*)|(?<symbol>::|=>|<=|>=|<>|!=|\|\||:\d+|[^'"])/iy;
const ESCAPES = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', 0: '\0' };

const unescape = (text) =>
  text.replace(/''|\\(?:u([\da-f]{4})|x([\da-f]{2})|([^]))/gi, (_, unicode, hex, char) => {
    if (unicode ?? hex) return String.fromCharCode(Number.parseInt(unicode ?? hex, 16));
    return ESCAPES[char] ?? char ?? "'";
  });

/** Snowflake SQL as a tree: `{kind, text}` leaves, with unquoted words folded up, and a `group` for each parenthesis. */
export function lex(sql) {
  const open = [[]];
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < sql.length; ) {
    const match = TOKEN.exec(sql);
    if (!match) throw syntaxError('a quote is not closed');
    const { string, raw, quoted, number, word, symbol } = match.groups;
    const items = open.at(-1);
    if (symbol === '(') open.push([]);
    else if (symbol === ')') {
      if (open.length === 1) throw syntaxError("unexpected ')'");
      open.pop();
      open.at(-1).push({ kind: 'group', items });
    } else if (symbol) items.push({ kind: 'symbol', text: symbol });
    else if (word) items.push({ kind: 'word', text: word.toUpperCase() });
    else if (number) items.push({ kind: 'number', text: number });
    else if (quoted !== undefined) items.push({ kind: 'quoted', text: quoted.replaceAll('""', '"') });
    else if ((raw ?? string) !== undefined) items.push({ kind: 'string', text: raw ?? unescape(string) });
  }
  if (open.length > 1) throw syntaxError("a '(' is not closed");
  return open[0];
}

export const is = (node, ...texts) => (node?.kind === 'word' || node?.kind === 'symbol') && texts.includes(node.text);
export const isName = (node) => node?.kind === 'word' || node?.kind === 'quoted';

export function split(nodes, separator = ',') {
  const parts = [[]];
  for (const node of nodes) {
    if (is(node, separator)) parts.push([]);
    else parts.at(-1).push(node);
  }
  return parts.filter((part) => part.length > 0);
}

function boundNode(type, value) {
  if (value === null) return { kind: 'word', text: 'NULL' };
  return type === 'TEXT' || type === 'VARIANT' ? { kind: 'string', text: value } : { kind: 'group', items: lex(value) };
}

/** Puts values in place of `?` and `:1`. Array binds repeat the row after VALUES. */
export function bind(nodes, bindings) {
  const fill = (items, row, counter) =>
    items.map((node) => {
      if (node.kind === 'group') return { kind: 'group', items: fill(node.items, row, counter) };
      if (node.kind !== 'symbol' || !/^(\?|:\d+)$/.test(node.text)) return node;
      const binding = bindings[node.text.slice(1) || ++counter.used];
      if (!binding) throw syntaxError(`bind variable ${node.text} is not set`);
      return boundNode(binding.type, row === null ? binding.value : binding.value[row]);
    });
  if (!Array.isArray(bindings[1]?.value)) return fill(nodes, null, { used: 0 });
  const rows = bindings[1].value.flatMap((_, row) => [...lex(','), ...fill(nodes.slice(-1), row, { used: 0 })]);
  return [...nodes.slice(0, -1), ...rows.slice(1)];
}

/** Walks one level of the tree. */
export class Reader {
  at = 0;

  constructor(nodes) {
    this.nodes = nodes;
  }

  get done() {
    return this.at >= this.nodes.length;
  }

  peek(ahead = 0) {
    return this.nodes[this.at + ahead];
  }

  next() {
    if (this.done) throw syntaxError('unexpected end');
    return this.nodes[this.at++];
  }

  /** Takes the first of these phrases that comes next, and gives it. */
  accept(...phrases) {
    const found = phrases.find((phrase) => phrase.split(' ').every((word, i) => is(this.peek(i), word)));
    if (found) this.at += found.split(' ').length;
    return found;
  }

  expect(...phrases) {
    return this.accept(...phrases) ?? this.fail();
  }

  fail() {
    throw syntaxError(`unexpected '${this.done ? '<EOF>' : (this.peek().text ?? '(')}'`);
  }

  name() {
    return isName(this.peek()) ? this.next().text : this.fail();
  }

  string() {
    return this.peek()?.kind === 'string' ? this.next().text : this.fail();
  }

  path() {
    const parts = [this.name()];
    while (is(this.peek(), '.') && isName(this.peek(1))) parts.push(this.next() && this.name());
    return parts;
  }

  /** What is inside the parenthesis that comes next, if one does. */
  group() {
    return this.peek()?.kind === 'group' ? this.next().items : undefined;
  }

  names() {
    const items = this.group();
    return items && split(items).map(([node]) => node.text);
  }

  until(...words) {
    const start = this.at;
    while (!this.done && !is(this.peek(), ...words)) this.at++;
    return this.nodes.slice(start, this.at);
  }

  /** `NAME = value` pairs, and loose words, up to one of these words. */
  options(...stops) {
    const nodes = this.until(...stops);
    return Object.fromEntries(
      nodes.flatMap((node, i) => (is(node, '=') ? [[nodes[i - 1].text, nodes[i + 1].text]] : [])),
    );
  }
}
