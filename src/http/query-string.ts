const REPEATABLE = new Set(['kind', 'type', 'op']);
const NUMERIC = new Set(['limit', 'wait']);

/** Gives each parameter the JSON type that its schema has. What does not fit is left as it came, for the schema to refuse. */
export function parseQueryString(text: string): Record<string, unknown> {
  const parameters = new URLSearchParams(text);
  const query = Object.create(null) as Record<string, unknown>;
  for (const name of new Set(parameters.keys())) {
    const values = parameters.getAll(name);
    const [value = ''] = values;
    if (REPEATABLE.has(name) || values.length > 1) query[name] = values;
    else query[name] = NUMERIC.has(name) ? asNumber(value) : value;
  }
  return query;
}

/** A number too large to hold is still too large, and not malformed. */
function asNumber(text: string): number | string {
  return /^-?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Math.min(Number(text), Number.MAX_SAFE_INTEGER) : text;
}
