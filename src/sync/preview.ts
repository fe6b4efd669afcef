import type { SyncReport } from '../model/report.js';
import { readMirror } from './branch.js';
import { isOverBudget } from './cost/gate.js';
import { Meter } from './cost/meter.js';
import { reportOf } from './report.js';
import { planAndGate } from './run.js';
import { selectTables } from './select/select.js';
import { isDue } from './step.js';
import type { RunRequest, Target } from './target.js';

/** A dry run: the decisions of a sync, with no row read and nothing written. Its report also has the edges. */
export async function previewSync(target: Target, request: RunRequest): Promise<SyncReport> {
  const meter = new Meter(target);
  try {
    const mirror = await readMirror(target);
    const selected = await selectTables(target, mirror, request);
    const plan = await planAndGate(target, mirror, selected, request, meter);
    const warehouse = await foreseeCost(target, meter, plan.steps.some(isDue));
    const edges = [...(plan.edges?.wanted ?? [])].map(([name, { definition }]) => {
      const { from, to, columns, origin } = definition;
      return { name, from, to, columns, origin };
    });
    return { ...reportOf(target, plan, request, { warehouse, erased: selected.erased }), edges };
  } finally {
    await target.source.release?.();
  }
}

/** Whether the sync would wake the warehouse, or go past the budget. */
async function foreseeCost(target: Target, meter: Meter, reads: boolean): Promise<SyncReport['warehouse']> {
  const [found, report] = [await meter.warehouse(), meter.report];
  if (!found || !report) return null;
  return {
    ...report,
    would_wake: reads && report.state_before === 'suspended',
    ...(reads && isOverBudget(target, found) && { would_pass_budget: true as const }),
  };
}
