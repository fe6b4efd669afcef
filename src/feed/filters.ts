import type { Filters } from '../model/feed.js';
import type { Kind } from '../model/protocol.js';

/** The same filters always give the same value, in whatever order they were written. */
export function normalFilters({ kind, type, op }: Filters): Filters {
  const normal = <Word extends string>(words: Word[] = []) =>
    words.length > 0 ? [...new Set(words)].sort() : undefined;
  return { kind: normal(kind), type: normal(type), op: normal(op) };
}

export function wantsType(filters: Filters, { kind, type }: { kind: Kind; type: string }): boolean {
  return (filters.kind?.includes(kind) ?? true) && (filters.type?.includes(type) ?? true);
}
