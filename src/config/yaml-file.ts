import { readFile, stat } from 'node:fs/promises';
import { Lexer, LineCounter, Parser, isMap, isNode, isScalar, isSeq, parseDocument } from 'yaml';
import { TiptoeError, hasCode, messageOf } from '../model/errors.js';

export const MAX_YAML_BYTES = 2 ** 20;
export const MAX_YAML_DEPTH = 32;

export interface YamlFile {
  path: string;
  value: unknown;
  /** The line of the key or item at this place, or of the nearest one around it. */
  lineOf(place: readonly PropertyKey[]): number;
}

/** Its errors never quote the file, which may hold secrets. */
export async function readYamlFile(
  path: string,
  hintIfAbsent: string,
  { lastKeyWins = false } = {},
): Promise<YamlFile> {
  const text = await readText(path, hintIfAbsent);
  if (isTooDeep(text)) throw refusal(`${path} nests deeper than the limit of ${MAX_YAML_DEPTH} levels`, 'Flatten it.');
  const lineCounter = new LineCounter();
  // The library's own check for repeated keys is quadratic in a large map.
  const uniqueKeys = !lastKeyWins && text.length < 2 ** 16;
  const document = parseDocument(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
    uniqueKeys,
  });
  const [problem] = document.errors;
  if (problem) {
    const cause = problem.code.toLowerCase().replaceAll('_', ' ');
    throw refusal(
      `${path}, line ${lineCounter.linePos(problem.pos[0]).line}: this is not valid YAML (${cause})`,
      'Indent with spaces, give each key once, and put quotes around a value that holds any of * { } [ ] : # @.',
    );
  }
  const lineOf = (place: readonly PropertyKey[]) => lineCounter.linePos(offsetOf(document.contents, place) ?? 0).line;
  try {
    return { path, value: document.toJS(), lineOf };
  } catch {
    throw refusal(
      `${path} has an alias with no anchor, or too many aliases`,
      'Put quotes around a value that starts with *.',
    );
  }
}

function refusal(problem: string, hint: string): TiptoeError {
  return new TiptoeError('bad_config', problem, { hint });
}

async function readText(path: string, hintIfAbsent: string): Promise<string> {
  try {
    if ((await stat(path)).size <= MAX_YAML_BYTES) {
      return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    }
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) throw refusal(`There is no ${path}`, hintIfAbsent);
    if (hasCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA'))
      throw refusal(`${path} is not UTF-8 text`, 'Save it as UTF-8.');
    throw refusal(`${path} cannot be read: ${messageOf(error)}`, 'Check that it is a file that you may read.');
  }
  throw refusal(`${path} is over the limit of ${MAX_YAML_BYTES / 2 ** 20} MiB`, 'Use patterns in place of long lists.');
}

/** Stops at the first token that is too deep, before anything recurses into it. */
function isTooDeep(text: string): boolean {
  const parser = new Parser();
  for (const token of new Lexer().lex(text)) {
    Array.from(parser.next(token));
    // The stack also holds the document and the value being read.
    if (parser.stack.length > MAX_YAML_DEPTH + 2) return true;
  }
  return false;
}

function offsetOf(node: unknown, [step, ...rest]: readonly PropertyKey[]): number | undefined {
  if (step === undefined) return undefined;
  if (isSeq(node)) {
    const item = node.items[Number(step)];
    return isNode(item) ? (offsetOf(item, rest) ?? item.range?.[0]) : undefined;
  }
  if (!isMap(node)) return undefined;
  const wanted = String(step).toLowerCase();
  const pair = node.items.find(({ key }) => isScalar(key) && String(key.value).toLowerCase() === wanted);
  return isScalar(pair?.key) ? (offsetOf(pair.value, rest) ?? pair.key.range?.[0]) : undefined;
}
