// Parameters are written into a statement, since DuckDB plans one with bound values twice, and planning is most of its time.
import { quoteText } from '../../util/sql.js';
import type { Param } from '../sql/engine.js';

/** A `$1` in a text or in a quoted name is no parameter. */
const QUOTED_OR_PARAMETER = /'[^']*'|"[^"]*"|\$(\d+)/g;
/** The parser goes through a literal slowly, and keeps several copies of it. */
const LONGEST_LITERAL = 8192;

/** Gives the statement, and the texts that must still be bound: long ones, and those with a NUL, which would end it. */
export function withParams(sql: string, params?: Param[]): [string, string[]?] {
  if (!params) return [sql];
  const bound: string[] = [];
  const sqlOf = (param: Param | undefined): string => {
    if (param === undefined) throw new Error('A statement of the store lacks a parameter');
    if (param === null) return 'NULL';
    if (typeof param === 'number')
      return Number.isSafeInteger(param) ? `CAST(${param} AS BIGINT)` : `CAST('${param}' AS DOUBLE)`;
    return param.length > LONGEST_LITERAL || param.includes('\0') ? `$${bound.push(param)}` : quoteText(param);
  };
  const text = sql.replace(QUOTED_OR_PARAMETER, (quoted, place?: string) =>
    place ? sqlOf(params[Number(place) - 1]) : quoted,
  );
  return bound.length > 0 ? [text, bound] : [text];
}

/** DuckDB ends an error with a piece of its statement, which may hold a secret. */
export function withoutStatement(error: unknown): unknown {
  return error instanceof Error ? new Error(error.message.replace(/\s*\nLINE \d+:.*/s, '')) : error;
}
