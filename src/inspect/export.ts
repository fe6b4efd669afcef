import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { TiptoeError, messageOf } from '../model/errors.js';
import type { Snapshot } from '../model/feed.js';
import { quoteName, quoteText } from '../model/sql.js';
import { MAX_ROW_BYTES } from '../source/spool.js';
import { typedSelectList } from './typed-columns.js';

type Type = Snapshot['types'][number];

export interface Exported {
  out: string;
  commit: string | null;
  tables: { type: string; kind: Type['kind']; rows: number; name: string }[];
  warnings: string[];
}

/** Turns a baseline that was asked to `describe` itself into typed tables. `out` appears whole, or not at all. */
export async function exportBaseline(baseline: AsyncIterable<string>, path: string): Promise<Exported> {
  const out = resolve(path);
  const isDatabase = /\.(duckdb|ddb|db)$/i.test(out);
  if (existsSync(out) && (isDatabase || (await readdir(out).catch(() => [out])).length > 0)) {
    throw new TiptoeError('bad_config', `${out} exists already, and export overwrites nothing`, {
      hint: 'Remove it, or choose another --out.',
    });
  }
  await mkdir(dirname(out), { recursive: true });
  const workDir = await mkdtemp(join(dirname(out), '.tiptoe-export-'));
  try {
    const linesPath = join(workDir, 'lines');
    const snapshot = await saveLines(baseline, linesPath);
    const draft = join(workDir, 'out');
    const written = await writeTables(snapshot, linesPath, { draft, isDatabase, workDir });
    await rename(draft, out);
    return { out, commit: snapshot.head_commit_id, ...written };
  } finally {
    await rm(workDir, { recursive: true, force: true });
  }
}

async function saveLines(baseline: AsyncIterable<string>, path: string): Promise<Snapshot> {
  let first: string | undefined;
  async function* pieces() {
    for await (const lines of baseline) {
      first ??= lines.slice(0, lines.indexOf('\n'));
      yield lines;
    }
  }
  await pipeline(pieces, createWriteStream(path));
  return (JSON.parse(first ?? '') as { snapshot: Snapshot }).snapshot;
}

async function writeTables(
  { types }: Snapshot,
  linesPath: string,
  to: { draft: string; isDatabase: boolean; workDir: string },
) {
  const instance = await DuckDBInstance.create(join(to.workDir, 'work.duckdb'), {
    memory_limit: '1GB',
    autoinstall_known_extensions: 'false',
  });
  const connection = await instance.connect();
  try {
    if (to.isDatabase) await connection.run(`ATTACH ${quoteText(to.draft)} AS export`);
    else await mkdir(to.draft);
    // A line's first field names its type, so its text is enough to sort the lines by, with no parsing.
    await connection.run(`CREATE TABLE lines AS SELECT split_part(line, ',"id":', 1) AS head, line
      FROM read_csv(${quoteText(linesPath)}, columns = {line: 'TEXT'}, auto_detect = false, header = false, delim = '\t',
        quote = '', escape = '', hive_partitioning = false, max_line_size = ${MAX_ROW_BYTES * 2}, buffer_size = ${MAX_ROW_BYTES * 2})`);
    const result: Pick<Exported, 'tables' | 'warnings'> = { tables: [], warnings: [] };
    const taken = new Set<string>();
    for (const type of types) {
      const name =
        uniqueName(to.isDatabase ? type.name : fileNameOf(type.name), taken) + (to.isDatabase ? '' : '.parquet');
      const write = (select: string) =>
        connection.run(
          to.isDatabase
            ? `CREATE TABLE export.${quoteName(name)} AS ${select}`
            : `COPY (${select}) TO ${quoteText(join(to.draft, name))} (FORMAT parquet)`,
        );
      await writeType(connection, type, write, result.warnings);
      result.tables.push({ type: type.name, kind: type.kind, rows: type.count, name });
    }
    if (to.isDatabase) await connection.run('DETACH export');
    return result;
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

async function writeType(
  connection: DuckDBConnection,
  type: Type,
  write: (select: string) => Promise<unknown>,
  warnings: string[],
) {
  const head = `{"${type.kind === 'node' ? 'type' : 'edge'}":${JSON.stringify(type.name)}`;
  const lines = `FROM lines WHERE head = ${quoteText(head)}`;
  if (type.kind === 'edge') {
    await write(`SELECT line ->> 'from' AS "from", line ->> 'to' AS "to" ${lines}`);
    return;
  }
  const columns = type.columns.map(({ name, type, export_type }) => ({ name, type, exportType: export_type }));
  const images = `(SELECT line[instr(line, '","data":') + 9 : -2] AS image ${lines})`;
  const select = async (some: typeof columns) =>
    `SELECT ${await typedSelectList(connection, some, 'image')} FROM ${images}`;
  try {
    await write(await select(columns));
  } catch (error) {
    if (!/Conversion Error|Invalid Input Error|Out of Range/.test(messageOf(error))) throw error;
    // Postgres lets a numeric hold NaN and an array have any shape, where DuckDB's types do not.
    for (const column of columns) {
      const fits = await connection
        .run(`SELECT count(COLUMNS(*)) FROM (${await select([column])})`)
        .then(Boolean, () => false);
      if (fits) continue;
      warnings.push(
        `${type.name}.${column.name} holds values that ${column.exportType} cannot, so it is exported as text.`,
      );
      column.exportType = 'VARCHAR';
    }
    await write(await select(columns));
  }
}

/** A name from the warehouse must not become a path. */
function fileNameOf(name: string): string {
  return name.replace(
    /^\.|[\p{Cc}/\\:*?"<>|%]/gu,
    (character) => `%${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** DuckDB, like some file systems, takes names that differ only in letter case for one. */
function uniqueName(name: string, taken: Set<string>): string {
  let unique = name;
  for (let n = 2; taken.has(unique.toLowerCase()); n++) unique = `${name}_${n}`;
  taken.add(unique.toLowerCase());
  return unique;
}
