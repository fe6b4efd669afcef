import { messageOf } from '../model/errors.js';
import type { DoctorReport } from '../model/report.js';
import { type WarehouseState, can } from '../source/capabilities.js';
import { type Listing, discover } from '../sync/discover.js';
import { resolveEdges } from '../sync/edges.js';
import { tooLarge } from '../sync/plan.js';
import { readTokens } from '../sync/probe.js';
import type { Target } from '../sync/target.js';

type Check = DoctorReport['checks'][number];

const NAMES_SHOWN = 8;
const ok = (name: string, detail: string): Check => ({ name, result: 'ok', detail });
const warning = (name: string, detail: string): Check => ({ name, result: 'warning', detail });
const failed = (name: string, detail: string): Check => ({ name, result: 'failed', detail });

/** Makes the calls of an idle sync, between two looks at the warehouse. */
export async function examine(target: Target, signal: AbortSignal): Promise<DoctorReport> {
  const { source, graph, name } = target;
  const checks = [ok('config', 'tiptoe.yaml is valid, and the store opens.')];
  let warehouse: DoctorReport['warehouse'] = null;
  const look = async () => (can(source, 'readWarehouseState') ? source.readWarehouseState() : undefined);
  try {
    const before = await look();
    const listing = await discover(target, new Map());
    checks.push(ok('connection', `Connected to ${source.identity}.`), ...tableChecks(listing));
    checks.push(...(await tokenChecks(target, listing, signal)));
    const after = await look();
    if (before && after) {
      warehouse = { name: after.name, state_before: before.state, state_after: after.state };
      checks.push(...warehouseChecks(before, after));
    }
  } catch (error) {
    checks.push(failed('connection', messageOf(error)));
  } finally {
    await source.release?.();
  }
  return { graph, branch: name, checks, warehouse, ok: checks.every(({ result }) => result !== 'failed') };
}

function tableChecks(listing: Listing): Check[] {
  const edges = resolveEdges(listing, new Map());
  const keyless = listing.tables.filter(({ selection }) => selection.key.length === 0).map(({ type }) => type);
  return [
    ok('grants', `Tables that are selected and can be described: ${listing.tables.length}.`),
    ...[...listing.problems, ...edges.problems].map(({ type, error }) => failed('tables', `${type}: ${error}`)),
    ...[...listing.warnings, ...edges.warnings].map((text) => warning('tables', text)),
    ...(keyless.length > 0
      ? [warning('keys', `With no key, an edit is a delete and an insert: ${some(keyless)}. Set \`key\`.`)]
      : []),
  ];
}

async function tokenChecks(target: Target, { tables }: Listing, signal: AbortSignal): Promise<Check[]> {
  const checks: Check[] = [];
  const subjects = tables.flatMap((table) => {
    const note = tooLarge(target, table, table.rows);
    if (note) checks.push(warning('tables', `${table.type}: ${note}`));
    return note ? [] : { table, shape: '', mirrored: undefined };
  });
  const tokens = await readTokens(target, subjects, { sourceToken: null, isWorthAsking: () => true, signal });
  const groups = { exact: [] as string[], weak: [] as string[], none: [] as string[] };
  for (const subject of subjects) {
    const token = tokens.get(subject);
    if (token instanceof Error) checks.push(failed('tokens', `${subject.table.type}: ${token.message}`));
    else groups[token ? (token.weak ? 'weak' : 'exact') : 'none'].push(subject.table.type);
  }
  checks.push(ok('tokens', `Tables with an exact change token: ${groups.exact.length} of ${subjects.length}.`));
  if (groups.weak.length > 0)
    checks.push(warning('tokens', `Weak, so also read once per recheck_every: ${some(groups.weak)}.`));
  if (groups.none.length > 0) checks.push(warning('tokens', `None, so read at every sync: ${some(groups.none)}.`));
  return checks;
}

function warehouseChecks(before: WarehouseState, after: WarehouseState): Check[] {
  const states = `${after.name} was ${before.state} before probing and ${after.state} after.`;
  const checks = [];
  if (before.state === 'running') {
    checks.push(
      warning('warehouse', `${states} To prove that probing wakes nothing, run this again while it is suspended.`),
    );
  } else if (after.state === 'suspended' && after.resumedAt === before.resumedAt) {
    checks.push(ok('warehouse', `${states} Probing left it suspended.`));
  } else {
    checks.push(
      failed(
        'warehouse',
        `${states} Either probing woke it or someone else did: look in the query history, and run this again.`,
      ),
    );
  }
  if (after.autoSuspendSeconds === null)
    checks.push(warning('warehouse', 'It never suspends by itself. Set AUTO_SUSPEND.'));
  return checks;
}

function some(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
