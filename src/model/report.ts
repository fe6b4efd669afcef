import { z } from 'zod';
import { deliveryReport } from './destinations.js';

export const outcome = z.enum(['read', 'skipped', 'deferred', 'missing', 'failed']);

export const reason = z.enum([
  'token_unchanged',
  'first_read',
  'token_changed',
  'no_token',
  'token_error',
  'reconcile_owed',
  'mirror_lost_rows',
  'shape_changed',
  'recheck_due',
  'forced',
  'last_read_failed',
  'warehouse_asleep',
  'over_budget',
  'settling',
  'too_soon',
  'source_busy',
  'too_large',
  'failure_unchanged',
  'held',
]);

const scanKind = z.enum(['incremental', 'reconciling']);

export const changeCounts = { inserted: z.number(), updated: z.number(), deleted: z.number() };

const tableReport = z.object({
  type: z.string(),
  outcome,
  reason: reason.nullable(),
  scan: scanKind.nullable(),
  rows_read: z.number().describe('Rows that left the source'),
  ...changeCounts,
  error: z.string().nullable(),
  estimated_rows: z.number().nullable().optional().describe('On a dry run: the size of the table'),
  key: z.array(z.string()).optional().describe('On a dry run'),
  key_origin: z.string().nullable().optional().describe('On a dry run'),
});

const edgeSummary = z.object({
  name: z.string(),
  from: z.string(),
  to: z.string(),
  columns: z.array(z.string()),
  origin: z.string(),
});

const erased = z.object({
  branch: z.string(),
  type: z.string(),
  columns: z.array(z.string()).nullable().describe('Null for the whole table'),
});

export const syncReport = z.object({
  graph: z.string(),
  branch: z.string(),
  commit: z.string().nullable(),
  tables: z.array(tableReport),
  warehouse: z
    .object({
      name: z.string(),
      state_before: z
        .enum(['suspended', 'running', 'unknown'])
        .describe('unknown: it is adaptive, and has no such state'),
      woke: z.boolean(),
      would_wake: z.boolean().optional().describe('On a dry run'),
      would_pass_budget: z
        .literal(true)
        .optional()
        .describe("On a dry run: it would read, though today's budget is spent"),
    })
    .nullable(),
  edges: z.array(edgeSummary).optional().describe('On a dry run'),
  edges_changed: z.number().optional().describe('How many edges the commit inserted, updated or deleted, if any'),
  erased: z.array(erased).optional().describe('What new exclusions erased, or on a dry run would'),
  destinations: z.array(deliveryReport).optional().describe('One try of each destination of this branch'),
  warnings: z.array(z.string()),
  ok: z
    .boolean()
    .describe(
      'False when a table or destination failed, or the source no longer shows a table that is mirrored or named',
    ),
});

export const syncRequest = z.strictObject({
  target: z.string().optional(),
  reconcile: z.boolean().optional(),
  force: z.boolean().optional(),
  scheduled: z.boolean().optional().describe("Settle and back off as a daemon's sync does. It is for cron"),
  tables: z.array(z.string()).optional(),
  prune: z.boolean().optional(),
  dry_run: z.boolean().optional(),
  now: z.boolean().optional().describe('Read what is due at once, whatever the back-off, wake policy or budget'),
  accept: z
    .boolean()
    .optional()
    .describe('Go ahead with what is held, with exclusions that match nothing, and past max_deletes'),
});

export const verifyRequest = syncRequest.pick({ target: true }).extend({
  destination: z
    .string()
    .optional()
    .describe('Compare the mirror with this Postgres destination, and not with the source'),
});

export const verifyReport = z.object({
  graph: z.string(),
  branch: z.string(),
  destination: z.string().optional(),
  tables: z.array(
    z.object({
      type: z.string(),
      outcome: z.enum(['equal', 'different', 'not_compared', 'failed']),
      rows: z.number(),
      only_in_source: z.number(),
      different: z.number(),
      only_in_destination: z.number().optional().describe('With `destination`, where only_in_source is 0'),
      only_in_mirror: z.number(),
      error: z.string().nullable(),
    }),
  ),
  ok: z.boolean(),
});

export const doctorReport = z.object({
  graph: z.string(),
  branch: z.string(),
  checks: z.array(z.object({ name: z.string(), result: z.enum(['ok', 'warning', 'failed']), detail: z.string() })),
  warehouse: z.object({ name: z.string(), state_before: z.string(), state_after: z.string() }).nullable(),
  ok: z.boolean(),
});

export type Outcome = z.infer<typeof outcome>;
export type Reason = z.infer<typeof reason>;
export type ScanKind = z.infer<typeof scanKind>;
export type TableReport = z.infer<typeof tableReport>;
export type EdgeSummary = z.infer<typeof edgeSummary>;
export type Erased = z.infer<typeof erased>;
export type SyncReport = z.infer<typeof syncReport>;
export type SyncRequest = z.infer<typeof syncRequest>;
export type VerifyRequest = z.infer<typeof verifyRequest>;
export type VerifyReport = z.infer<typeof verifyReport>;
export type DoctorReport = z.infer<typeof doctorReport>;
