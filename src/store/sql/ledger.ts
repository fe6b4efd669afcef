import type { LastRun } from '../../model/mirror.js';
import { DAY_MS } from '../../util/duration.js';
import type { Charge, Ledger, LedgerEntry, Resume, WarehouseUse } from '../ledger.js';
import type { Engine, Transaction } from './engine.js';
import { selectLastRun, updateLastRun } from './last-run.js';
import { Unrecorded } from './unrecorded.js';
import { upsert } from './upsert.js';

// Runs of one kind within a slot share a row. After a week a wake becomes a `past wake`, and all other runs of a day one `day`.
// So no schedule can make the ledger large.
const SLOT_MS = 10 * 60_000;
const DETAIL_KEPT_MS = 7 * DAY_MS;
const KEPT_MS = 400 * DAY_MS;
const IS_RECENT = "kind NOT IN ('past wake', 'day')";
const AT_PLACE = 'graph = $1 AND target = $2 AND slot = $3 AND kind = $4';

const COLUMNS = `graph, target, slot, kind, warehouse, started_at AS "startedAt", ended_at AS "endedAt", checked_at AS "checkedAt",
  used_at AS "usedAt", runs, rows_read AS "rowsRead", credits, credits_if_always_read AS "creditsIfAlwaysRead", detail`;
const RESUME = `warehouse, resumed_at AS "resumedAt", resumed_by AS "by", running_at AS "runningAt", suspended_at AS "suspendedAt"`;

type Detail = Pick<
  LedgerEntry,
  'causes' | 'error' | 'shares' | 'joined' | 'changes' | 'resumedAt' | 'tariff' | 'isFailing'
> & {
  tableCount?: number;
};
type Line = Omit<Charge, 'isWake'> & { graph: string; slot: number; kind: string };
type Row = Omit<Line, keyof Detail> & { detail: string };

export class SqlLedger implements Ledger {
  private readonly unrecorded: Unrecorded;

  constructor(private readonly engine: Engine) {
    this.unrecorded = new Unrecorded(engine.dir);
  }

  async record(
    graph: string,
    target: string,
    entry: LedgerEntry,
    update?: (before: LastRun) => LastRun,
  ): Promise<void> {
    const key = JSON.stringify([graph, target]);
    await this.write(graph, target, entry, update).catch(async (error: unknown) => {
      if (update) await this.unrecorded.set(key, entry.endedAt);
      throw error;
    });
    if (update) await this.unrecorded.clear(key);
  }

  unrecordedAt(graph: string, target: string): Promise<number | undefined> {
    return this.unrecorded.get(JSON.stringify([graph, target]));
  }

  /** An entry of no runs is a claim: it has a row of its own until its run, known by its start, records another. */
  private write(graph: string, target: string, entry: LedgerEntry, update?: (before: LastRun) => LastRun) {
    const { kind, startedAt, causes } = entry;
    const slot = kind === 'wake' || entry.runs === 0 ? startedAt : startedAt - (startedAt % SLOT_MS);
    return this.engine.transaction(async (tx) => {
      if (update) await updateLastRun(tx, graph, target, update);
      if (causes.length > 0 && entry.warehouse !== null) {
        const claim = [graph, target, startedAt];
        await tx.run('DELETE FROM ledger WHERE graph = $1 AND target = $2 AND slot = $3 AND runs = 0', claim);
      }
      if ((await add(tx, { ...entry, graph, target, slot })) === 'inserted') await expire(tx, entry.endedAt);
    });
  }

  async read(graph: string, target: string, since: number): Promise<LedgerEntry[]> {
    const rows = await this.engine.query<Row>(
      `SELECT ${COLUMNS} FROM ledger WHERE graph = $1 AND target = $2 AND ended_at >= $3 AND ${IS_RECENT}
       ORDER BY ended_at, started_at`,
      [graph, target, since],
    );
    return rows.map(lineOf) as LedgerEntry[];
  }

  async readCharges(graph: string, since: number, until: number): Promise<Charge[]> {
    const rows = await this.engine.query<Row>(
      `SELECT ${COLUMNS} FROM ledger WHERE graph = $1 AND warehouse IS NOT NULL AND ended_at >= $2 AND started_at < $3
       ORDER BY started_at`,
      [graph, since, until],
    );
    return rows.map((row) => ({ ...lineOf(row), isWake: row.kind.endsWith('wake') }));
  }

  lastRun(graph: string, target: string): Promise<LastRun> {
    return selectLastRun(this.engine, graph, target);
  }

  async lastUse(warehouse: string): Promise<WarehouseUse> {
    const [use] = await this.engine.query<{ used: number | null; woken: number | null }>(
      "SELECT max(used_at) AS used, max(used_at) FILTER (WHERE kind LIKE '%wake') AS woken FROM ledger WHERE warehouse = $1",
      [warehouse],
    );
    const latest = `SELECT ${RESUME} FROM resumes WHERE warehouse = $1 ORDER BY resumed_at DESC LIMIT 1`;
    const [last] = await this.engine.query<Resume>(latest, [warehouse]);
    return { usedAt: use?.used ?? 0, wokenAt: use?.woken ?? 0, last };
  }

  async recordResume({ warehouse, resumedAt, by, runningAt, suspendedAt }: Resume): Promise<void> {
    await this.engine.transaction((tx) =>
      upsert(
        tx,
        `UPDATE resumes SET resumed_by = CASE resumed_by WHEN 'tiptoe' THEN 'tiptoe' ELSE $3 END,
           running_at = greatest(running_at, $4), suspended_at = $5 WHERE warehouse = $1 AND resumed_at = $2`,
        'INSERT INTO resumes VALUES ($1, $2, $3, $4, $5)',
        [warehouse, resumedAt, by, runningAt, suspendedAt],
      ),
    );
  }

  readResumes(graph: string, since: number, until: number, target?: string): Promise<Resume[]> {
    return this.engine.query<Resume>(
      `SELECT ${RESUME} FROM resumes WHERE resumed_at >= $2 AND resumed_at < $3
         AND warehouse IN (SELECT warehouse FROM ledger WHERE graph = $1 AND target = coalesce($4, target)) ORDER BY resumed_at`,
      [graph, since, until, target ?? null],
    );
  }
}

function lineOf({ detail, ...row }: Row): Line {
  const found = JSON.parse(detail) as Detail;
  return { ...row, tableCount: found.causes.length, ...found };
}

/** Adds a line to the row at its place, or makes that row. */
async function add(tx: Transaction, line: Line): Promise<'updated' | 'inserted'> {
  const { kind, startedAt, causes, tableCount, error, joined, changes, resumedAt, tariff, isFailing } = line;
  const place = [line.graph, line.target, line.slot, kind];
  const mayHaveShares = line.warehouse !== null && kind !== 'check' && kind !== 'deferred';
  const [earlier] = mayHaveShares ? await tx.query<Row>(`SELECT ${COLUMNS} FROM ledger WHERE ${AT_PLACE}`, place) : [];
  const shares = new Map(earlier && lineOf(earlier).shares);
  for (const [type, credits] of line.shares ?? []) shares.set(type, (shares.get(type) ?? 0) + credits);
  // `replaceLedgerErrors` counts on the last two coming last.
  const detail: Detail = {
    shares: shares.size > 0 ? [...shares] : undefined,
    joined,
    changes,
    resumedAt,
    tariff,
    isFailing,
    tableCount,
    causes,
    error,
  };
  const values = [
    ...[...place, line.warehouse, line.endedAt, line.checkedAt, line.usedAt, line.runs, line.rowsRead],
    ...[line.credits, line.creditsIfAlwaysRead, JSON.stringify(detail)],
  ];
  return upsert(
    tx,
    `UPDATE ledger SET warehouse = coalesce($5, warehouse), ended_at = $6, checked_at = coalesce($7, checked_at),
       used_at = coalesce($8, used_at), runs = runs + $9, rows_read = rows_read + $10, credits = credits + $11,
       credits_if_always_read = credits_if_always_read + $12, detail = $13
     WHERE ${AT_PLACE}`,
    `INSERT INTO ledger VALUES ($1, $2, $3, $4, $5, ${startedAt}, $6, $7, $8, $9, $10, $11, $12, $13)`,
    values,
  );
}

/** Folds the rows that are a week old. Only the transaction that deletes one gets it, so rivals cannot count it twice. */
async function expire(tx: Transaction, now: number): Promise<void> {
  const old = await tx.query<Row>(
    `DELETE FROM ledger WHERE slot < ${now - DETAIL_KEPT_MS} AND ${IS_RECENT} RETURNING ${COLUMNS}`,
  );
  if (old.length === 0) return;
  for (const line of old.map(lineOf).sort((a, b) => a.slot - b.slot)) {
    if (line.warehouse === null) continue;
    const day = { kind: 'day', slot: line.slot - (line.slot % DAY_MS), causes: [], tableCount: 0 };
    await add(tx, { ...line, error: null, ...(line.kind === 'wake' ? { kind: 'past wake' } : day) });
  }
  const oldest = now - (now % DAY_MS) - KEPT_MS;
  await tx.run(`DELETE FROM ledger WHERE slot < ${oldest}`);
  await tx.run(`DELETE FROM resumes WHERE resumed_at < ${oldest}`);
}

/** Puts other text in place of a target's errors. */
export async function replaceLedgerErrors(tx: Transaction, graph: string, target: string, text: string) {
  await updateLastRun(tx, graph, target, (run) => ({ ...run, error: run.error && { ...run.error, message: text } }));
  await tx.run(
    `UPDATE ledger SET detail = substr(detail, 1, strpos(detail, '],"error":"') + 9) || $3 || '}'
     WHERE graph = $1 AND target = $2 AND strpos(detail, '],"error":"') > 0`,
    [graph, target, JSON.stringify(text)],
  );
}
