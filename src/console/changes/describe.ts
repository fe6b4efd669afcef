import type { Change, CommitsPage, SchemaChange, Snapshot } from '../../model/feed.js';
import type { Op } from '../../model/protocol.js';
import { sumOf } from '../../util/collections.js';
import { exactJson } from '../../util/json.js';
import { plural } from '../words.js';

export type Commit = CommitsPage['commits'][number];
type Column = Snapshot['types'][number]['columns'][number];
export type Images = Pick<Change, 'before' | 'after'>;
export type Counts = Record<'inserted' | 'updated' | 'deleted', number> & { type: string };

export const OP_LOOKS = {
  insert: { done: 'inserted', tone: 'good' },
  update: { done: 'updated', tone: 'read' },
  delete: { done: 'deleted', tone: 'bad' },
} as const;

export function totalOf(counts: Counts[], op?: Op): number {
  return sumOf(counts, (count) => (op ? count[OP_LOOKS[op].done] : count.inserted + count.updated + count.deleted));
}

export const tablesOf = ({ counts }: Commit) => counts.filter(({ kind }) => kind === 'node');

/** A commit's size. Rows and links are counted apart, and the copy that begins a fork is no change. */
export function titleOf(commit: Commit, isFork: boolean): string {
  const rows = totalOf(tablesOf(commit));
  const links = totalOf(commit.counts) - rows;
  if (isFork) return `Forked with ${plural(rows, 'row')}`;
  return (
    [rows > 0 && plural(rows, 'row'), links > 0 && plural(links, 'link')].filter(Boolean).join(', ') || 'Schema change'
  );
}

export function columnsOf(snapshot: Snapshot | undefined, type: string | undefined): Column[] {
  return snapshot?.types.find(({ name }) => name === type)?.columns ?? [];
}

/** In the table's order, which an object loses: it lists a name such as `2024` first. Columns that are gone come last. */
export function inOrder<Value>(fields: Iterable<[string, Value]>, columns: Column[]): [string, Value][] {
  const places = new Map(columns.map(({ name }, place) => [name, place]));
  const placeOf = (name: string) => places.get(name) ?? columns.length;
  return [...fields].sort(([a], [b]) => placeOf(a) - placeOf(b));
}

/** The columns of a change. For an update, only those that differ. */
export function fieldsOf(
  { before, after }: Images,
  columns: Column[],
): { name: string; before: unknown; after: unknown }[] {
  const valuesOf = (image: Images['before']) => new Map(Object.entries({ ...image?.endpoints, ...image?.properties }));
  const [old, next] = [valuesOf(before), valuesOf(after)];
  return inOrder(new Map([...next, ...old]), columns)
    .map(([name]) => ({ name, before: old.get(name), after: next.get(name) }))
    .filter((field) => exactJson(field.before) !== exactJson(field.after));
}

const SCHEMA_WORDS: Record<SchemaChange['change'], string> = {
  type_added: 'added',
  type_removed: 'removed',
  column_added: 'added',
  column_dropped: 'dropped',
  column_retyped: 'has a new type',
  key_changed: 'has a new key',
  edge_redefined: 'redefined',
  rows_restored: 'had lost rows restored',
};

export function describeSchema({ type, column, change }: SchemaChange): { name: string; what: string } {
  return { name: column === undefined ? type : `${type}.${column}`, what: SCHEMA_WORDS[change] };
}
