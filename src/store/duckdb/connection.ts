// Statements and transactions on one DuckDB connection.
import type { DuckDBConnection, DuckDBInstance, DuckDBResultReader } from '@duckdb/node-api';
import type { Param, Transaction } from '../sql/engine.js';
import { readTableSql, selectSpools, writeTableSql } from './dialect.js';
import { withParams, withoutStatement } from './params.js';

export type Work<Result> = (connection: DuckDBConnection) => Promise<Result>;

export async function onConnection<Result>(instance: DuckDBInstance, work: Work<Result>): Promise<Result> {
  const connection = await instance.connect();
  try {
    return await work(connection);
  } finally {
    connection.closeSync();
  }
}

export async function read(connection: DuckDBConnection, sql: string, params?: Param[]): Promise<DuckDBResultReader> {
  try {
    return await connection.runAndReadAll(...withParams(sql, params));
  } catch (error) {
    throw withoutStatement(error);
  }
}

export function rowsOf<Row>(result: DuckDBResultReader): Row[] {
  const names = result.columnNames();
  return result.getRows().map((values) => {
    const row: Record<string, unknown> = {};
    names.forEach((name, i) => (row[name] = typeof values[i] === 'bigint' ? Number(values[i]) : values[i]));
    return row as Row;
  });
}

export function transactionOn(connection: DuckDBConnection, hinted: [string, string][]): Transaction {
  return {
    hasRivals: false,
    query: async <Row>(sql: string, params?: Param[]) => rowsOf<Row>(await read(connection, sql, params)),
    run: async (sql, params) => (await read(connection, sql, params)).rowsChanged,
    readSpools: (loads) => Promise.resolve(selectSpools(loads)),
    keep: async (name, select) => {
      await connection.run(`CREATE OR REPLACE TEMP TABLE ${name} AS ${select}`);
    },
    writeTable: async (table, path) => {
      await connection.run(writeTableSql(table, path));
    },
    readTable: async (table, path) => (await read(connection, readTableSql(table, path))).rowsChanged,
    hint: (graph, branch) => Promise.resolve(void hinted.push([graph, branch])),
  };
}
