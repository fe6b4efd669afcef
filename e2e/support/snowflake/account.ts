import { DuckDBInstance } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { alter, use } from './alter.js';
import { Catalog } from './catalog.js';
import { create, drop } from './create.js';
import { select, write } from './data.js';
import { asSqlError, SqlError } from './errors.js';
import { changeGrant } from './grants.js';
import { is, Reader } from './lexer.js';
import { describe, explain } from './metadata.js';
import { done } from './results.js';
import { show } from './show.js';
import { snowflakeName } from './translate.js';
import { typeOfResult } from './types.js';
import { Warehouse } from './warehouse.js';

const accepted = () => undefined;

/** Statements that touch metadata alone, and so need no warehouse. CREATE TABLE AS asks for one itself. */
const METADATA = {
  SHOW: show,
  DESCRIBE: describe,
  DESC: describe,
  EXPLAIN: explain,
  USE: use,
  CREATE: create,
  ALTER: alter,
  DROP: drop,
  GRANT: changeGrant('delete'),
  REVOKE: changeGrant('add'),
  COMMENT: accepted,
  BEGIN: accepted,
  COMMIT: accepted,
};

/** The DuckDB that all accounts share. Their tables are temporary, so each sees only its own, and they end with it. */
let instance;

async function openInstance() {
  const opened = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
  const connection = await opened.connect();
  await connection.run("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false");
  connection.closeSync();
  return opened;
}

/** One Snowflake account: its catalog, its warehouses and the DuckDB connection that holds its rows. */
export class Account {
  catalog = new Catalog();
  policies = new Map();
  tags = new Map();
  roles = new Set();
  parameters = {};
  /** A statement with this many calls for commit times needs a warehouse. Nobody has seen one that does. */
  callsThatWake = Infinity;
  #inTurn = pLimit(1);
  #names = 0;
  #owedSql = [];
  #lastStampMs = 0;

  static async open(now) {
    const connection = await (await (instance ??= openInstance())).connect();
    const warehouses = new Map(['SYNC_WH', 'LOAD_WH'].map((name) => [name, new Warehouse(name, now)]));
    return Object.assign(new Account(), { connection, now, warehouses });
  }

  execute(nodes, session, statement) {
    return this.#inTurn(async () => {
      const reader = new Reader(nodes);
      try {
        const verb = reader.accept(...Object.keys(METADATA));
        if (verb) return (await METADATA[verb](reader, this, session, statement)) ?? done();
        if (is(nodes[0], 'INSERT', 'UPDATE', 'DELETE', 'MERGE', 'TRUNCATE')) {
          return await write(reader, this, session, statement);
        }
        if (!is(nodes[0], 'SELECT', 'WITH', 'CALL') && !nodes[0]?.items) reader.fail();
        return await select(nodes, this, session, statement);
      } catch (error) {
        throw asSqlError(error);
      }
    });
  }

  useWarehouse(session, statement) {
    const warehouse = this.warehouses.get(session.warehouse);
    if (!warehouse) throw new SqlError('000606', '57P03', 'No active warehouse selected in the current session.');
    warehouse.use(statement.sql);
    statement.warehouse = warehouse.name;
  }

  /**
   * Gives the columns of DuckDB SQL without running it, so that a mistake resumes nothing. A column that comes straight
   * from one of `relations` keeps its declared type.
   */
  async compile(sql, relations = []) {
    await this.#createOwedTables();
    const prepared = await this.connection.prepare(sql);
    const declared = relations.flatMap((relation) => relation.columns);
    const columns = Array.from({ length: prepared.columnCount }, (_, i) => {
      const computed = { name: snowflakeName(prepared.columnName(i)), ...typeOfResult(prepared.columnType(i)) };
      const at = declared.findIndex(({ name, storage }) => name === computed.name && storage === computed.storage);
      return at < 0 ? computed : { ...declared.splice(at, 1)[0], nullable: true, fallback: undefined };
    });
    prepared.destroySync();
    return columns;
  }

  async run(sql) {
    await this.#createOwedTables();
    return this.connection.run(sql);
  }

  /** Gives a table its `storage`, a DuckDB table that is made once it is first named. Tests list thousands and read none. */
  addStorage(table, columns) {
    const name = this.nextName('t');
    const unsent = [`CREATE TEMP TABLE ${name} (${columns})`];
    Object.defineProperty(table, 'storage', { get: () => (this.#owedSql.push(...unsent.splice(0)), name) });
  }

  async #createOwedTables() {
    for (const sql of this.#owedSql.splice(0)) await this.connection.run(sql);
  }

  async forgetHistory(table, keep) {
    for (const { storage } of table.history.splice(keep)) await this.run(`DROP TABLE ${storage}`);
  }

  nextName(prefix) {
    return `${prefix}${++this.#names}`;
  }

  /** The time, but never the same twice, even while the clock stands still. */
  stamp() {
    this.#lastStampMs = Math.max(this.#lastStampMs + 1, Math.floor(this.now()));
    return this.#lastStampMs;
  }

  close() {
    return this.#inTurn(() => this.connection.closeSync());
  }
}
