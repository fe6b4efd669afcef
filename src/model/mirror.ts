// What the store remembers of each type. These are kept as JSON, so their shape is part of the store's format.
import type { Column, RelationName } from './relation.js';
import type { EdgeSummary, Outcome, Reason, ScanKind } from './report.js';

export interface NodeDefinition {
  kind: 'node';
  relation: RelationName;
  columns: Column[];
  key: string[];
  keyOrigin: string | null;
}

/** `columns` are in the order of the target's key. */
export interface EdgeDefinition extends Omit<EdgeSummary, 'name'> {
  kind: 'edge';
}

/** How a table stood when it was read, well or badly. */
export interface Sighting {
  at: number;
  shape: string;
  token: { value: string; weak: boolean; external: boolean } | null;
  /** The source token under which `token` was last confirmed. */
  sourceToken: string | null;
}

/** The record of a table's last complete read. */
export interface Receipt extends Sighting {
  scan: ScanKind;
  reconciledAt: number;
  watermark: string | null;
  /** Set while every mirrored row has a key hash made under this recipe. */
  buckets: { count: number; recipe: string } | null;
}

export interface Failure extends Sighting {
  message: string;
  badData: boolean;
  attempts: number;
}

/** A read that is due and was put off. */
export interface Waiting {
  since: number;
  token: string | null;
  tokenSince: number;
}

export interface Verdict {
  outcome: Outcome;
  reason: Reason | null;
  error: string | null;
  failing: boolean;
}

export interface TableState {
  receipt: Receipt | null;
  failure: Failure | null;
  waiting: Waiting | null;
  verdict: Verdict;
  /** When this record was written. A later run that found nothing new is in the ledger only. */
  checkedAt: number;
}

export interface TypeRecord {
  /** Unique within the branch. */
  id: number;
  name: string;
  /** Null for a table that has never been read. */
  definition: NodeDefinition | EdgeDefinition | null;
  /** Null for an edge, and for a table that came with a fork. */
  state: TableState | null;
}

export interface MirroredType extends TypeRecord {
  /** How many rows the last publish left. */
  rows: number;
  changedAt: number | null;
}

export function nodeDefinition(type: TypeRecord | undefined): NodeDefinition | undefined {
  return type?.definition?.kind === 'node' ? type.definition : undefined;
}

/** Every type that is not an edge, read yet or not. */
export function tablesByName(types: MirroredType[]): Map<string, MirroredType> {
  return new Map(types.filter(({ definition }) => definition?.kind !== 'edge').map((type) => [type.name, type]));
}
