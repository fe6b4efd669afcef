import { z } from 'zod';
import { destinationStatus } from './destinations.js';
import { outcome, reason } from './report.js';

const time = z.string().describe('ISO 8601, in UTC');

const tableCondition = z
  .enum(['current', 'waiting', 'unread', 'missing', 'failing'])
  .describe('waiting: a known change is unread. unread: never read. failing: until a read of it succeeds');

const problem = z.object({
  subject: z.enum(['sync', 'table', 'token', 'staleness', 'budget', 'config', 'destination']),
  name: z.string().describe('The table, or else what is at fault. With `subject` it identifies the problem'),
  message: z.string().describe('The cause, and a cure that can be pasted'),
  since: time,
});

const tableStatus = z.object({
  type: z.string(),
  state: tableCondition,
  current_at: time.nullable().describe('When it was last known to equal the source'),
  next_try_at: time.nullable().describe('When a failing table is read again, or a waiting one at the latest'),
  rows: z.number(),
  key: z.array(z.string()),
  key_origin: z.string().nullable(),
  outcome,
  reason: reason.nullable(),
  error: z.string().nullable().describe('The cause and its cure'),
  failing: z.boolean(),
  last_check_at: time,
  last_change_at: time.nullable(),
  waiting_since: time.nullable().describe('When a change that has not been read yet was first seen'),
  stale: z.boolean().describe('That change has waited past max_staleness'),
});

const wakeCause = z.object({ type: z.string(), reason: z.string() });

const activity = z.object({
  kind: z.enum(['check', 'deferred', 'read', 'wake', 'error']).describe('check: no table was read'),
  ok: z.boolean().describe('False if the latest of these runs failed, or had a table that was failing or missing'),
  started_at: time,
  ended_at: time,
  runs: z.number().describe('Runs of one kind within ten minutes share an entry. A wake has its own'),
  rows_read: z.number(),
  credits: z.number(),
  table_count: z.number().describe('How many tables the latest of these runs read'),
  causes: z.array(wakeCause).describe('The first tables that the latest of these runs read, and why'),
  error: z.string().nullable(),
});

const warehouseStatus = z.object({
  name: z.string(),
  state: z.enum(['suspended', 'running', 'unknown']),
  since: time.nullable().describe('Running: when it resumed. Suspended: when it did so, by estimate'),
  runs_anyway: z.boolean().describe('It is running, and not only because tiptoe used it'),
  error: z.string().nullable().describe('Why the state is unknown'),
  size: z.string().nullable(),
  auto_suspend_seconds: z.number().nullable(),
  wake: z.enum(['when-changed', 'when-running']),
  max_credits_per_day: z.number().nullable(),
  budget_spent: z.boolean().describe('Reads wait until midnight UTC'),
  credits_today: z
    .number()
    .nullable()
    .describe('Estimated, since midnight UTC. Null, like the next two, if it bills per query'),
  credits_spent: z.number().nullable().describe('Estimated, over the last 7 days'),
  credits_avoided: z.number().nullable().describe('Estimated, over the last 7 days, against reading at every sync'),
  wakes: z
    .array(z.object({ at: time, causes: z.array(wakeCause), table_count: z.number(), credits: z.number() }))
    .describe('Newest first'),
});

const targetStatus = z.object({
  graph: z.string(),
  branch: z.string(),
  adapter: z.string().nullable(),
  ok: z.boolean(),
  problems: z.array(problem).describe('All that needs a person. Each makes `ok` false, but for `token` and `budget`'),
  running_since: time.nullable().describe("The start of the daemon's sync that is under way"),
  next_sync_at: time.nullable(),
  error: z.string().nullable().describe('Why the last sync could check nothing'),
  last_check_at: time.nullable(),
  unchecked: z.boolean().describe("Checks fail or are overdue, so each table's state is that of an earlier one"),
  tables: z.array(tableStatus),
  destinations: z.array(destinationStatus).optional().describe('Those of this branch, if it has any'),
  warehouse: warehouseStatus.nullable(),
  timeline: z.array(activity).describe('The last 24 hours, oldest first'),
});

export const status = z.object({
  ok: z.boolean(),
  error: z.string().optional().describe('Why a listed location is not served at all'),
  now: time,
  targets: z.array(targetStatus),
});
export const statusQuery = z.strictObject({
  graph: z.string().optional(),
  branch: z.string().optional(),
  max_age: z.string().optional().describe("A duration, such as 15m. Not ok when a target's last check is older"),
});

export type StatusOptions = Pick<z.infer<typeof statusQuery>, 'max_age'>;
export type TableCondition = z.infer<typeof tableCondition>;
export type Problem = z.infer<typeof problem>;
export type TableStatus = z.infer<typeof tableStatus>;
export type WakeCause = z.infer<typeof wakeCause>;
export type Activity = z.infer<typeof activity>;
export type WarehouseStatus = z.infer<typeof warehouseStatus>;
export type TargetStatus = z.infer<typeof targetStatus>;
export type Status = z.infer<typeof status>;
