/** A refusal as Snowflake words it. */
export class SqlError extends Error {
  constructor(code, sqlState, message) {
    super(message);
    Object.assign(this, { code, sqlState });
  }
}

export const compileError = (code, sqlState, text) => new SqlError(code, sqlState, `SQL compilation error:\n${text}`);
export const syntaxError = (text) => compileError('001003', '42000', `syntax error: ${text}`);
export const missing = (kind, name) =>
  compileError('002003', '42S02', `${kind} '${name}' does not exist or not authorized.`);
export const exists = (name) => compileError('002002', '42710', `Object '${name}' already exists.`);
export const unsupported = (what) => new SqlError('000002', '0A000', `The stand-in does not support ${what}.`);

export function asSqlError(error) {
  if (error instanceof SqlError) return error;
  const text = error.message.split('\n')[0];
  if (text.includes('Parser Error')) return syntaxError(text);
  if (/(Binder|Catalog) Error/.test(text)) return compileError('000904', '42000', `invalid identifier: ${text}`);
  return new SqlError('100038', '22018', text);
}
