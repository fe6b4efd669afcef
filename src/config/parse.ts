import { closest } from 'fastest-levenshtein';
import type { z } from 'zod';
import { TiptoeError } from '../model/errors.js';
import { MAX_YAML_DEPTH, type YamlFile } from './yaml-file.js';

type Place = PropertyKey[];
export type Environment = Record<string, string | undefined>;

const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** Checks parts of tiptoe.yaml against schemas, with errors that give the line and never a value. */
export class PartParser {
  constructor(
    private readonly file: YamlFile,
    private readonly env: Environment,
  ) {}

  errorAt(place: Place, problem: string, hint?: string): TiptoeError {
    return new TiptoeError('bad_config', `${this.file.path}, line ${this.file.lineOf(place)}: ${problem}`, { hint });
  }

  /**
   * Checks a part now, except for values whose variables are unset. Those fail only when the part is used, by calling the result.
   * `otherKeys` are allowed beside the schema's own, and only serve as suggestions.
   */
  lazily<Value>(place: Place, raw: unknown, schema: z.ZodType<Value>, otherKeys: string[] = []): () => Value {
    const unset: { name: string; place: Place }[] = [];
    const result = schema.safeParse(this.interpolate(raw, place, unset));
    const isExcused = (issue: z.core.$ZodIssue) =>
      unset.some((variable) => label(variable.place).toLowerCase() === label([...place, ...issue.path]).toLowerCase());
    const issue = result.error?.issues.find((candidate) => knownKeys(candidate) ?? !isExcused(candidate));
    if (issue) throw this.explain(place, issue, otherKeys);
    return () => {
      const [variable] = unset;
      if (!variable) return result.data as Value;
      const problem = `${label(variable.place)} needs the environment variable ${variable.name}, which is not set`;
      throw this.errorAt(variable.place, problem, `Set it, or give a default: \${${variable.name}:-value}.`);
    };
  }

  now<Value>(place: Place, raw: unknown, schema: z.ZodType<Value>, otherKeys?: string[]): Value {
    return this.lazily(place, raw, schema, otherKeys)();
  }

  /** For values that came from elsewhere, where `${` means nothing. */
  verbatim<Value>(place: Place, raw: unknown, schema: z.ZodType<Value>, otherKeys: string[]): Value {
    const result = schema.safeParse(raw);
    const issue = result.error?.issues[0];
    if (issue) throw this.explain(place, issue, otherKeys);
    return result.data as Value;
  }

  private interpolate(raw: unknown, place: Place, unset: { name: string; place: Place }[]): unknown {
    if (place.length > MAX_YAML_DEPTH) throw this.errorAt(place, 'an alias refers to itself', 'Write the value out.');
    if (typeof raw === 'string') {
      return raw.replace(VARIABLE, (whole, name: string, fallback: string | undefined) => {
        const given = Object.hasOwn(this.env, name) ? this.env[name] : undefined;
        // As in a shell, the default also stands in for an empty variable.
        const value = given === '' ? (fallback ?? given) : (given ?? fallback);
        if (value === undefined) unset.push({ name, place });
        return value ?? whole;
      });
    }
    if (Array.isArray(raw)) return raw.map((item, i) => this.interpolate(item, [...place, i], unset));
    if (typeof raw !== 'object' || raw === null) return raw;
    return Object.fromEntries(
      Object.entries(raw).map(([key, item]) => [key, this.interpolate(item, [...place, key], unset)]),
    );
  }

  private explain(base: Place, issue: z.core.$ZodIssue, otherKeys: string[]): TiptoeError {
    const place = [...base, ...issue.path];
    const known = knownKeys(issue);
    if (known) {
      const nearest = closest(String(place.at(-1)).toLowerCase().slice(0, 64), [...known, ...otherKeys]);
      return this.errorAt(place, `unknown key ${label(place)}`, `Did you mean ${nearest}?`);
    }
    const expected = /^Invalid input: expected (\w+)/.exec(issue.message)?.[1];
    const message = expected
      ? `must be ${expected === 'array' ? 'a list' : 'a map of keys and values'}`
      : issue.message;
    return this.errorAt(place, `${label(place) || 'the file'} ${message}`);
  }
}

function knownKeys(issue: z.core.$ZodIssue): string[] | undefined {
  return issue.code === 'custom' ? (issue.params?.known as string[] | undefined) : undefined;
}

function label(place: Place): string {
  return place.map((step, i) => (typeof step === 'number' ? `[${step}]` : `${i ? '.' : ''}${String(step)}`)).join('');
}
