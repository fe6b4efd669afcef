import { chunks } from '../../src/model/collections.js';
import type { RelationName } from '../../src/model/relation.js';
import { quoteName, quoteText } from '../../src/model/sql.js';
import type { Selection } from '../../src/source/adapter.js';

// Functions that take any type are qualified here: one of the same name in the user's schema would be the better match.

/** Raise it when any value's JSON changes. */
export const RENDERING_VERSION = '1';
/** A function takes at most 100 arguments. */
const FIELDS_PER_CALL = 99;
const MAX_EXPORT_PRECISION = 38;

export interface PgType {
  name: string;
  /** The catalog's name for a scalar that comes with the server, such as `int8`. */
  builtIn?: string | undefined;
  element?: PgType;
  fields?: Field[];
}

export interface Field {
  name: string;
  type: PgType;
}

/** Each function gives SQL that is NULL for a NULL value. */
interface Rule {
  json: (value: string) => string;
  /** A 64-bit hash that moves whenever the JSON does, and costs less than it. */
  hash?: (value: string, seed: number) => string;
  /** Whether the JSON is always a string. */
  isString?: boolean;
  /** The cast after which the server's own JSON for an array of these is right. */
  arrayCast?: string;
  exportType?: string;
}

const toJson = (value: string) => `pg_catalog.to_json(${value})::text`;
const inQuotes = (text: string) => `('"' || ${text} || '"')`;
/** A cast to text may differ from the type's own output: it adds /32 to an inet and trims a char(n). */
const ownText = (value: string) => `case when ${value} is not null then pg_catalog.concat(${value}) end`;

// The server's hashes follow equality, and not the text: they fold a bigint or a timestamp into 32 bits, and ignore a
// numeric's sign and scale, and case under some collations. A seed, though, is mixed in whole.
const hashInteger = (value: string, seed: number) => `hashint4extended(${seed}, ${value}::int8)`;
const hashText = (text: string, seed: number) => `hashtextextended((${text})::text collate "C", ${seed})`;
const hashSent = (send: string) => (value: string, seed: number) =>
  `pg_catalog.hash_array_extended(array[${send}(${value})], ${seed}::int8)`;

const native = (exportType: string, hash: Rule['hash'], isString = false): Rule => ({
  json: toJson,
  arrayCast: '',
  hash,
  isString,
  exportType,
});
const literal = (exportType: string): Rule => ({ ...native(exportType, hashInteger), json: (v) => `${v}::text` });
/** For a type whose text never needs escaping. */
const quoted = (exportType: string, hash: Rule['hash']): Rule => ({
  json: (value) => inQuotes(`${value}::text`),
  arrayCast: '::text[]',
  hash,
  isString: true,
  exportType,
});

const OTHER: Rule = {
  json: (value) => toJson(ownText(value)),
  hash: (value, seed) => hashText(ownText(value), seed),
  isString: true,
};

const SCALARS: Record<string, Rule> = {
  bool: { ...literal('BOOLEAN'), hash: (value, seed) => hashInteger(`${value}::int4`, seed) },
  int2: literal('SMALLINT'),
  int4: literal('INTEGER'),
  oid: { ...literal('UINTEGER'), arrayCast: '::int8[]' },
  int8: quoted('BIGINT', hashInteger),
  numeric: quoted('VARCHAR', hashText),
  float4: native('FLOAT', hashSent('float4send')),
  float8: native('DOUBLE', hashSent('float8send')),
  text: native('VARCHAR', hashText, true),
  varchar: native('VARCHAR', hashText, true),
  uuid: quoted('UUID', hashSent('uuid_send')),
  date: quoted('DATE', hashSent('date_send')),
  time: quoted('TIME', hashSent('time_send')),
  timestamp: native('TIMESTAMP', hashSent('timestamp_send'), true),
  timestamptz: {
    json: (value) => `replace(${toJson(value)}, '+00:00', 'Z')`,
    hash: hashSent('timestamptz_send'),
    isString: true,
    exportType: 'TIMESTAMPTZ',
  },
  bytea: {
    json: (value) => inQuotes(`replace(encode(${value}, 'base64'), E'\\n', '')`),
    hash: hashSent('byteasend'),
    isString: true,
    exportType: 'BLOB',
  },
  json: { ...OTHER, exportType: 'JSON' },
  jsonb: { ...OTHER, exportType: 'JSON' },
};

function ruleFor({ builtIn = '', element, fields }: PgType): Rule {
  if (element) return { json: (value) => arrayJson(value, ruleFor(element)) };
  // IS NULL would also hold for a row whose fields are all NULL.
  if (fields)
    return { json: (row) => `case when ${row} is distinct from null then ${objectJson(`(${row})`, fields)} end` };
  return SCALARS[builtIn] ?? OTHER;
}

/** Renders the elements flat, then pours them into a template of the array's shape, such as `[[%s,%s],[%s,%s]]`. */
function arrayJson(array: string, element: Rule): string {
  if (element.arrayCast !== undefined) return toJson(array + element.arrayCast);
  const lengths = `array(select pg_catalog.array_length(${array}, d.n) from generate_series(1, pg_catalog.array_ndims(${array})) d(n))`;
  const template = `translate(pg_catalog.array_fill('%s'::text, ${lengths})::text, '{}', '[]')`;
  const elements = `array(select coalesce(${element.json('e.v')}, 'null') from (select pg_catalog.unnest(${array})) e(v))`;
  return `case when ${array} is not null then pg_catalog.format(${template}, variadic ${elements}) end`;
}

function objectJson(row: string, fields: Field[]): string {
  const groups = chunks(fields, FIELDS_PER_CALL);
  const calls = groups.map((group, i) => {
    const labels = group.map(({ name }) => `${JSON.stringify(name).replaceAll('%', '%%')}:%s`);
    const template = `${i === 0 ? '{' : ','}${labels.join()}${i === groups.length - 1 ? '}' : ''}`;
    const values = group.map(
      ({ name, type }) => `coalesce(${ruleFor(type).json(`${row}.${quoteName(name)}`)}, 'null')`,
    );
    return `pg_catalog.format(${quoteText(template)}, ${values.join()})`;
  });
  return calls.join(' || ') || `'{}'::text`;
}

export function qualifiedName({ schema, name }: RelationName): string {
  return `${quoteName(schema)}.${quoteName(name)}`;
}

/** The selected columns and rows as the FROM item `t`, which the expressions below read. */
export function selectedRows({ relation, columns, where }: Selection): string {
  const names = columns.map(({ name }) => quoteName(name)).join();
  return `(select ${names} from ${qualifiedName(relation)}${where === null ? '' : ` where (${where}\n)`}) t`;
}

export const columnValue = (name: string) => `t.${quoteName(name)}`;

export const imageJson = (columns: Field[]) => objectJson('t', columns);

/** NULL for a keyless table, which COPY writes as nothing. */
export function idJson(key: Field[]): string {
  const strings = key.map(({ name, type }) => {
    const rule = ruleFor(type);
    const json = rule.json(columnValue(name));
    if (rule.isString) return json;
    if (rule.hash === hashInteger) return inQuotes(json);
    return `case when starts_with(${json}, '"') then ${json} else ${toJson(json)} end`;
  });
  if (strings.length === 0) return 'null';
  const joined = strings.join(` || ',' || `);
  return `coalesce(${strings.length === 1 ? joined : toJson(`'[' || ${joined} || ']'`)}, 'null')`;
}

/** Raise it when `rowHash` changes. */
export const HASH_VERSION = '1';
/** Differs between servers that hash differently, as those of another byte order do. */
export const HASH_SAMPLE = [hashInteger('1', 1), hashText(`'tiptoe'`, 2), hashSent('int8send')('1', 3)].join(' # ');

/** Each column has its own seed, and the mix is hashed again: else a sum would miss two rows swapping a value. */
export function rowHash(columns: Field[]): string {
  const hashes = columns.map(({ name, type }, i) => {
    const { json, hash = (value, seed) => hashText(json(value), seed) } = ruleFor(type);
    return `coalesce(${hash(columnValue(name), i + 1)}, ${i + 1})`;
  });
  return hashInteger(`(${hashes.join(' # ') || '0'})`, 0);
}

export const keyHash = (key: Field[]) => `(${rowHash(key)} & ${2 ** 31 - 1})::int4`;

export function exportTypeOf(type: PgType): string {
  if (type.element) return `${exportTypeOf(type.element)}[]`;
  if (type.fields) {
    const fields = type.fields.map((field) => `${quoteName(field.name)} ${exportTypeOf(field.type)}`);
    // DuckDB has no empty struct, and ignores case in field names.
    const distinctNames = new Set(type.fields.map(({ name }) => name.toLowerCase())).size;
    return fields.length > 0 && distinctNames === fields.length ? `STRUCT(${fields.join(', ')})` : 'VARCHAR';
  }
  const [precision = NaN, scale = NaN] = /^numeric\((\d+),(\d+)\)$/.exec(type.name)?.slice(1).map(Number) ?? [];
  if (scale <= precision && precision <= MAX_EXPORT_PRECISION) return `DECIMAL(${precision},${scale})`;
  return ruleFor(type).exportType ?? 'VARCHAR';
}
