import { isDeepStrictEqual } from 'node:util';
import { TiptoeError } from '../../model/errors.js';
import {
  type MirroredType,
  type NodeDefinition,
  type TableFindings,
  tablesByName,
  nodeDefinition,
} from '../../model/mirror.js';
import { LONGEST_ID_SHOWN } from '../../model/protocol.js';
import { schemaChanges } from '../../model/schema-changes.js';
import type { BranchState, Commit, Publication, Refusal } from '../../store/store.js';
import { tooManyDeletes } from '../guard/max-deletes.js';
import { findingsOf, stamped, stateAfter, unplannedState } from '../outcome.js';
import type { Plan } from '../plan.js';
import { described } from '../select/descriptions.js';
import type { Table } from '../select/table.js';
import { type Step, failedRead } from '../step.js';
import type { RunRequest, Target } from '../target.js';
import { changeEdges } from './edge-changes.js';

/** Publishes what the run found. A table whose rows the store refuses fails alone, and the rest go again without it. */
export async function publishRun(
  target: Target,
  state: BranchState,
  plan: Plan,
  request: RunRequest,
): Promise<{ plan: Plan; commit: Commit | null }> {
  const publication = publicationOf(state, plan, request, target.now());
  const { records, removed, loads, rebuiltEdges, listing, guard } = publication;
  const isEmpty = records.length + removed.length + loads.length + rebuiltEdges.length === 0;
  if (isEmpty && listing === undefined && !guard) return { plan, commit: null };
  const published = await target.store.publish(publication);
  if ('commit' in published) return { plan, commit: published.commit };
  const steps = published.refused.reduce((all, refusal) => withRefusal(all, refusal, target.name), plan.steps);
  return publishRun(target, state, { ...plan, steps }, request);
}

function withRefusal(steps: Step[], refusal: Refusal, branch: string): Step[] {
  const step = steps.find(({ typeId }) => typeId === refusal.type);
  if (step?.outcome.action !== 'loaded')
    throw new Error(`The store refused type ${refusal.type}, which was not loaded`);
  const { read, load, receipt } = step.outcome;
  const error =
    'deletes' in refusal ? tooManyDeletes(step, refusal.deletes, branch) : explainRefusal(step.table, refusal);
  const failed = failedRead(step, read, error, receipt.token);
  if ('deletes' in refusal) failed.failure.deletes = refusal.deletes;
  const outcome = { ...failed, rowsRead: load.spool.rows, distrustBuckets: refusal.problem === 'miscount' };
  return steps.with(steps.indexOf(step), { ...step, outcome });
}

export function explainRefusal({ type, selection, withHeirs }: Table, refusal: Refusal): TiptoeError {
  if (refusal.problem === 'miscount') {
    return new TiptoeError('internal', `The mirror of ${type} would not hold as many rows as the source counts`, {
      hint: 'Nothing was changed; the next read is a full one.',
    });
  }
  const key = `The key (${selection.key.join(', ')}) of ${type}`;
  const problem =
    'id' in refusal ? `${key} is repeated: ${refusal.id.slice(0, LONGEST_ID_SHOWN)}` : `${key} is NULL in some rows`;
  const cure = withHeirs
    ? 'Its rows include those of the tables that inherit from it: set `only: true` on it to leave those out'
    : 'Mend the rows';
  return new TiptoeError('bad_data', problem, {
    hint: `The last good state is kept. ${cure}, or set another \`key\` (\`key: []\` for none).`,
  });
}

export function blankPublication(
  { branch, types, liveRows }: BranchState,
  actor: Publication['actor'],
  at: number,
): Publication {
  return {
    ...{ branch, actor, at, before: types, liveRows, listing: undefined, guard: undefined },
    ...{ records: [], removed: [], loads: [], rebuiltEdges: [], schemaChanges: [] },
  };
}

function publicationOf(state: BranchState, plan: Plan, request: RunRequest, at: number): Publication {
  const draft = { ...blankPublication(state, request.actor, at), listing: plan.listingToStore, guard: plan.guard };
  const tables = tablesByName(state.types);
  const nodes = new Map<string, NodeDefinition>();
  for (const [name, type] of tables) {
    const definition = nodeDefinition(type);
    if (definition) nodes.set(name, definition);
  }
  const remember = (id: number, name: string, next: TableFindings) => {
    const old = tables.get(name);
    const definition = nodes.get(name) ?? null;
    tables.delete(name);
    // An idle run writes no record: its time of check is in the target's last run.
    const isSame = isDeepStrictEqual([old?.definition, findingsOf(old?.state)], [definition, findingsOf(next)]);
    if (isSame && !request.tables?.length) return;
    draft.records.push({ id, name, definition, state: stamped(next, old?.state ?? null, state, plan.startedAt) });
  };
  const prune = (type: MirroredType | undefined) => {
    if (!request.prune || !type) return false;
    draft.schemaChanges.push(...schemaChanges(type.name, nodes.get(type.name), undefined));
    draft.removed.push(type.id);
    nodes.delete(type.name);
    return true;
  };

  for (const step of plan.steps) {
    if (step.outcome.action === 'missing' && prune(step.mirrored)) continue;
    draftStep(draft, nodes, step);
    remember(step.typeId, step.table.type, stateAfter(step));
  }
  for (const { type, verdict } of plan.unplanned) {
    const old = tables.get(type);
    if (verdict.outcome === 'missing' && prune(old)) continue;
    remember(old?.id ?? plan.newTypeId(), type, unplannedState(old?.state, verdict, at));
  }
  // What is left was never read and is no longer asked for.
  if (!request.tables?.length)
    draft.removed.push(...[...tables.values()].filter((type) => !type.definition).map(({ id }) => id));
  if (!plan.edges) return draft;

  const loaded = new Set(
    plan.steps.filter(({ outcome }) => outcome.action === 'loaded').map(({ table }) => table.type),
  );
  const edges = changeEdges(plan.edges, { nodes, loaded }, state, plan.newTypeId);
  draft.records.push(...edges.records);
  draft.removed.push(...edges.removed);
  draft.schemaChanges.push(...edges.schemaChanges);
  return { ...draft, rebuiltEdges: edges.rebuilt };
}

function draftStep(draft: Publication, nodes: Map<string, NodeDefinition>, { outcome, table, facts }: Step): void {
  if (outcome.action !== 'loaded' && outcome.action !== 'skip' && outcome.action !== 'owe') return;
  const { type, selection, keyOrigin } = table;
  const definition: NodeDefinition = {
    kind: 'node',
    relation: selection.relation,
    columns: selection.columns,
    key: selection.key,
    keyOrigin,
  };
  if (outcome.action === 'loaded') {
    draft.loads.push(outcome.load);
    draft.schemaChanges.push(...schemaChanges(type, nodes.get(type), definition));
    // The lost rows come back as inserts, but one that the source has dropped meanwhile can get no delete.
    if (facts.mirrorRows !== facts.receiptRows)
      draft.schemaChanges.push({ kind: 'node', type, change: 'rows_restored', boundary: false });
  }
  nodes.set(type, described(definition, table.descriptions));
}
