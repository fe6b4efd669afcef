// Parameters are written into a statement, since DuckDB plans one with bound values twice, and planning is most of its time.
import { literal } from '../../source/duckdb/render.js';
import type { Param } from '../sql/engine.js';

/** A `$1` in a text or in a quoted name is no parameter. */
const QUOTED_OR_PARAMETER = /'[^']*'|"[^"]*"|\$(\d+)/g;

export function withParams(sql: string, params: Param[]): string {
  return sql.replace(QUOTED_OR_PARAMETER, (quoted, place?: string) =>
    place ? sqlOf(params[Number(place) - 1]) : quoted,
  );
}

function sqlOf(param: Param | undefined): string {
  if (param === undefined) throw new Error('A statement of the store lacks a parameter');
  if (param === null) return 'NULL';
  if (typeof param === 'string') return literal(param);
  return Number.isSafeInteger(param) ? `CAST(${param} AS BIGINT)` : `CAST('${param}' AS DOUBLE)`;
}

/** DuckDB ends an error with a piece of its statement, which may hold a secret. */
export function withoutStatement(error: unknown): unknown {
  return error instanceof Error ? new Error(error.message.replace(/\s*\nLINE \d+:.*/s, '')) : error;
}
