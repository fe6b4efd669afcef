import { createReadStream, createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type pg from 'pg';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import type { Endpoint } from '../../postgres/endpoint.js';
import { isDiskFull } from '../../util/errors.js';
import type { Log } from '../../util/log.js';
import type { Engine, Param, Queryable, Transaction } from '../sql/engine.js';
import type { Load } from '../store.js';
import { Connections, PATIENCE_MS, guard } from './connections.js';
import { dialect } from './dialect.js';
import { HINT_CHANNEL, Hints } from './hints.js';
import { Leases } from './leases.js';
import { readTable, writeTable } from './tables.js';

/** Text format would double or undo the backslashes of JSON, so this is CSV with a quote that JSON never holds. */
const SPOOL_FORMAT = `(FORMAT csv, DELIMITER E'\\t', QUOTE E'\\x01')`;

export class PostgresEngine implements Engine {
  readonly exclusive = false;
  readonly dialect = dialect;
  readonly promptly: Queryable = { query: (sql, params) => this.query(sql, params, PATIENCE_MS) };
  readonly leases = new Leases(this.promptly);
  // Apart, so that long publishes never use up the readers' connections.
  private readonly readers: Connections;
  private readonly writers: Connections;
  private readonly hints: Hints;

  constructor(endpoint: Endpoint, { notify, log }: { notify: boolean; log: Log }) {
    // A backend that waits for a lock would not notice that we gave up on it, so it must give up first.
    this.readers = new Connections(endpoint, { waitMs: PATIENCE_MS, settings: { lock_timeout: PATIENCE_MS - 2000 } });
    this.writers = new Connections(endpoint, { waitMs: 60_000 });
    this.hints = new Hints(notify ? endpoint : undefined, log);
  }

  query<Row>(text: string, values?: Param[], timeoutMs?: number): Promise<Row[]> {
    return this.readers.query(text, values, timeoutMs);
  }

  async transaction<Result>(
    work: (tx: Transaction) => Promise<Result>,
    options?: { atOneMoment: boolean },
  ): Promise<Result> {
    const hinted: [string, string][] = [];
    const result = await this.writers.transaction(
      (client) => work(this.transactionOn(client, hinted)),
      options?.atOneMoment,
    );
    for (const hint of hinted) this.hints.emit(...hint);
    return result;
  }

  private transactionOn(client: pg.Client, hinted: [string, string][]): Transaction {
    const run = async (sql: string, params?: Param[]) => (await guard(client.query(sql, params))).rowCount ?? 0;
    let staged = 0;
    return {
      hasRivals: true,
      run,
      query: async <Row>(sql: string, params?: Param[]) => (await guard(client.query(sql, params))).rows as Row[],
      readSpools: (loads) => guard(stage(client, `staged${staged++}`, loads)),
      keep: async (name, select) => {
        await run(`DROP TABLE IF EXISTS pg_temp.${name}; CREATE TEMP TABLE ${name} ON COMMIT DROP AS ${select}`);
      },
      writeTable: (table, path) => writeTable(client, table, path),
      readTable: (table, path) => readTable(client, table, path),
      hint: async (graph, branch) => {
        hinted.push([graph, branch]);
        if (this.hints.shared)
          await run(`SELECT pg_notify('${HINT_CHANNEL}', $1)`, [this.hints.payload(graph, branch)]);
      },
    };
  }

  copyToFile(select: string, path: string): Promise<number> {
    return this.writers.transaction(async (client) => {
      const rows = client.query(copyTo(`COPY (${select}) TO STDOUT ${SPOOL_FORMAT}`));
      const copied = pipeline(rows, createWriteStream(path, { highWaterMark: 2 ** 20 }));
      // A full disk is this machine's, and no fault of the store.
      await copied.catch((error: unknown) => (isDiskFull(error) ? copied : guard(copied)));
      return rows.rowCount;
    });
  }

  onHint(listener: (graph: string, branch: string) => void): () => void {
    return this.hints.subscribe(listener);
  }

  async ping(): Promise<void> {
    await this.promptly.query('SELECT 1');
  }

  async close(): Promise<void> {
    await Promise.all([this.hints.close(), this.readers.end(), this.writers.end()]);
  }
}

/** One COPY for all the spools. Their lines are numbered as they arrive, and the numbers tell the types apart. */
async function stage(client: pg.Client, table: string, loads: Load[]): Promise<string> {
  const many = loads.length > 1;
  await client.query(
    `CREATE TEMP TABLE ${table} (${many ? 'line BIGSERIAL,' : ''} key_hash INTEGER, id TEXT COLLATE "C", image TEXT)
     ON COMMIT DROP`,
  );
  async function* bytes() {
    for (const { spool } of loads)
      yield* createReadStream(spool.path, { highWaterMark: Math.min(spool.bytes, 2 ** 18) });
  }
  const copy = `COPY ${table} (id, image, key_hash) FROM STDIN ${SPOOL_FORMAT}`;
  await pipeline(bytes, client.query(copyFrom(copy)));
  let nextLine = 1;
  const firstLines = loads.map(({ spool }) => (nextLine += spool.rows) - spool.rows);
  const index = many ? `width_bucket(line, CAST('{${firstLines.join()}}' AS BIGINT[]))` : '1';
  return `SELECT (ARRAY[${loads.map(({ type }) => type).join()}])[${index}] AS type, id, image, key_hash FROM ${table}`;
}
