/** A table or view, spelled exactly as the warehouse spells it. */
export interface RelationName {
  schema: string;
  name: string;
}

export interface Column {
  name: string;
  /** The source's own name for the type. A change of this text is a change of type. */
  type: string;
  /** The DuckDB type that `export` gives the column. Default: VARCHAR. */
  exportType?: string;
}

export interface ForeignKey {
  columns: string[];
  to: RelationName;
  toColumns: string[];
}
