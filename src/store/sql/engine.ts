import type { Load, Store, Version } from '../store.js';
import type { DumpedTable, Table } from '../upkeep.js';

export type Param = string | number | null;

/** Integers arrive as numbers. */
export interface Queryable {
  query<Row>(sql: string, params?: Param[]): Promise<Row[]>;
}

export interface Transaction extends Queryable {
  /** Other transactions may write meanwhile. */
  readonly hasRivals: boolean;
  /** Gives the number of rows that the statement changed. */
  run(sql: string, params?: Param[]): Promise<number>;
  /** SQL that selects `type, id, image, key_hash` from these spools, none of them empty. */
  readSpools(loads: Load[]): Promise<string>;
  /** Keeps a query's rows under this name, until it is used again or the transaction ends. */
  keep(name: string, select: string): Promise<void>;
  /** Writes a table to a local file: CSV with a header, tabs between values, and \x01 as the quote, which JSON never holds. */
  writeTable(table: Table, path: string): Promise<void>;
  /** Inserts the rows of such a file in their order, and gives their count. */
  readTable(table: DumpedTable, path: string): Promise<number>;
  /** Tells listeners, here and elsewhere, once the transaction has committed. */
  hint(graph: string, branch: string): Promise<void>;
}

/** What differs between the databases that can hold a store. The SQL around it is shared. */
export interface Engine extends Queryable {
  /** Nobody else writes, so what was read stays true until this process changes it. */
  readonly exclusive: boolean;
  /** On an exclusive engine, how many transactions there have been. Undefined while one is under way. */
  readonly transactionCount?: number | undefined;
  readonly dialect: Dialect;
  /** The folder of a database that is a local file. */
  readonly dir?: string;
  /** For a query that takes no time, so that a long silence can only mean that the database is out of reach. */
  readonly promptly: Queryable;
  /** `work` may be run again, after a rollback. `atOneMoment` hides from it what others commit meanwhile. */
  transaction<Result>(work: (tx: Transaction) => Promise<Result>, options?: { atOneMoment: boolean }): Promise<Result>;
  onHint(listener: (graph: string, branch: string) => void): () => void;
  /** Writes a query's rows to a local file, with tabs between values and no escapes. Gives their count. */
  copyToFile(select: string, path: string): Promise<number>;
  /** Reads a page of a branch's wide versions, where the database would go through many more for each page. */
  readonly wideRows?: { read(branch: number, condition: string): Promise<Version[]> };
  /** Gives back the space of deleted rows, where the database does not do so itself. */
  reclaim?(): Promise<void>;
  /** Writes the database anew, where deleted rows would otherwise stay in its file. `sql` runs in the new one. */
  rewrite?(sql: string): Promise<void>;
  /** Fills the dialect's `hashColumns` if they are new, or were filled by another version of the database. */
  renewHashes?(): Promise<void>;
  /** Only where other processes share the database. */
  readonly leases?: Pick<Store, 'lease' | 'leasedSince'>;
  ping(): Promise<void>;
  close(): Promise<void>;
}

export interface Dialect {
  /** The column types of ids and of images. */
  idType: string;
  imageType: string;
  /** What only this database needs in each format: indexes and triggers. */
  additions: { format1: string[]; format2: string[] };
  /** Queries for the `owner` and `name` of each column that both engines have, and for each sequence's `name`. */
  catalog: { columns: string; sequences: string };
  /** Keeps rival processes from migrating at once. */
  beforeMigration: string[];
  /** Brings up to date what only this database derives from the log, once that was filled from a dump. */
  afterRestore: string;
  /** An INSERT writes each side of a UNION ALL on a thread of its own. */
  writesUnionsAtOnce: boolean;
  /** A query for a text that moves whenever anyone but tiptoe may have changed the log. Absent where counting is cheap. */
  editMark?: string;
  /** A condition for at least the live versions of a type in these buckets, which an index answers. */
  inBuckets?(branch: number, type: number, bucketCount: number, buckets: number[]): string | undefined;
  /** The same for the versions whose `type` and `id` a query gives. */
  withIds?(branch: number, select: string): string;
  /** A condition, which an index answers, that a type has a live version whose id or target is this expression. */
  isLive?: (branch: number, type: number, column: 'id' | 'image', text: string) => string;
  /** What finds a version again within a transaction, and a condition for those of a branch whose locators a query gives. */
  locator: string;
  located(branch: number, select: string): string;
  /** The log's columns that only this database has, with the SQL that makes each from `id` and `image`. */
  hashColumns: Record<string, string>;
  /** A condition for a type's versions with one of these ids, or for its edges with one of these targets. It reads no others. */
  byHash(branch: number, type: number, column: 'id' | 'image', texts: string[]): string;
  byteLength(text: string): string;
  /** By Unicode, whatever the database's locale. */
  lowerCase(text: string): string;
  /** The JSON text of one field of an image, given SQL for the result of `fieldPath`. */
  field(image: string, path: string): string;
  fieldPath(column: string): string;
  /** An array of the JSON texts of several fields, for which the image is parsed once. */
  fields(image: string, columns: string[]): string;
}

/** Many values as one parameter, which `unpack` turns into rows. None may hold a line feed: JSON never does. */
export function pack(values: (string | number)[]): string {
  return values.join('\n');
}

export function unpack(parameter: string, type: string): string {
  return `CAST(unnest(string_to_array(CAST(${parameter} AS TEXT), chr(10))) AS ${type})`;
}
