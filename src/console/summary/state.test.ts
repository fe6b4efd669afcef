import { expect, test } from 'vitest';
import { TiptoeError } from '../../model/errors.js';
import { monthOf } from '../credits/period.js';
import { respelled } from '../data/address.js';
import { describeSync, readsOf } from '../sync/result.js';
import { currentOf, groupsOf } from '../tables/groups.js';
import { causesOf, marksOf } from '../timeline/marks.js';
import { explain, moment } from '../words.js';
import { factsOf, stateOf, waitsOf } from './state.js';

const MINUTE = 60_000;
const NOW = new Date(2026, 0, 5, 12).getTime();
const ago = (minutes) => new Date(NOW - minutes * MINUTE).toISOString();

const table = (type, fields) => ({
  type,
  state: 'current',
  rows: 1,
  waiting_since: null,
  next_try_at: null,
  ...fields,
});
const waiting = (fields) => table('c', { state: 'waiting', reason: 'warehouse_asleep', ...fields });
const warehouse = (fields) => ({ name: 'WH', state: 'suspended', wake: 'when-changed', error: null, ...fields });
const target = (third, fields) => ({
  ...{
    branch: 'main',
    ok: true,
    problems: [],
    error: null,
    warehouse: null,
    last_check_at: ago(0),
    next_sync_at: null,
  },
  tables: [table('a'), table('b'), third ?? table('c')],
  ...fields,
});
const waitOf = (status) => waitsOf(status, NOW).map(({ lead, rest }) => `${lead} ${rest}`)[0];

test('a dropped table is not counted as current, and is red only if it is a problem', () => {
  const missing = table('c', { state: 'missing' });
  const dropped = target(missing, { ok: false, problems: [{ subject: 'table', name: 'c' }] });
  expect(stateOf(dropped, NOW).headline).toBe('Needs attention');
  expect(currentOf(dropped)).toEqual({ value: '2 of 3', note: '1 missing', tone: 'bad' });
  expect(currentOf(target(missing)).tone).toBe('awake');
});

test('no table is called current while the source goes unchecked', () => {
  const status = target(undefined, { unchecked: true });
  expect(currentOf(status).value).toBe('Unknown');
  expect(groupsOf(status.tables, status)).toMatchObject([{ label: 'Current when last checked', tone: 'plain' }]);
});

test('the summary shows a wait, and when it ends', () => {
  const limited = target(waiting({ waiting_since: ago(350), next_try_at: ago(-10) }));
  expect(waitOf(limited)).toBe(
    'c has waited for 5 h 50 min (waiting for the warehouse to run anyway). The wait ends at 12:10, in 10 min.',
  );
  expect(currentOf(limited)).toEqual({ value: '2 of 3', note: '1 waiting', tone: 'awake' });
  expect(stateOf(limited, NOW).headline).toBe('1 table waiting');
  expect(waitOf(target(waiting({ waiting_since: ago(3 * 24 * 60) })))).toMatch(/for 3 days.*No limit is set/);
});

test("it says why tiptoe's own idle time ends no wait", () => {
  const running = (runs_anyway) => target(waiting(), { warehouse: warehouse({ state: 'running', runs_anyway }) });
  expect(waitOf(running(false))).toContain("This run does not count: WH is only idling after tiptoe's own use");
  expect(waitOf(running(true))).toContain('WH now runs for someone else');
});

test('a change is not said to wake a warehouse whose budget is spent', () => {
  const facts = (budget_spent) => factsOf(target(undefined, { warehouse: warehouse({ budget_spent }) }), NOW);
  expect(facts(false)).toBe('Last checked just now · A change wakes it');
  expect(facts(true)).toBe("Last checked just now · Today's budget is spent, so reads wait until midnight UTC");
});

test('a warehouse that is silent is told apart from one that has no state', () => {
  const state = (error) => stateOf(target(undefined, { warehouse: warehouse({ state: 'unknown', error }) }), NOW);
  expect(state('No answer')).toMatchObject({ tone: 'bad', headline: 'WH is not answering' });
  expect(state(null)).toMatchObject({ tone: 'plain', headline: 'WH bills per query' });
});

test('a run with a broken table has a red mark, whatever else it did', () => {
  const marks = (kind, ok) => marksOf({ kind, ok, error: null });
  expect([marks('check', true), marks('check', false), marks('wake', false)]).toEqual([
    ['check'],
    ['failing'],
    ['wake', 'failing'],
  ]);
});

test('a wake of 300 tables names three, and 297 more', () => {
  const causes = Array.from({ length: 10 }, (_, n) => ({ type: `t${n}`, reason: 'first_read' }));
  expect(causesOf({ causes, table_count: 300 }, 3)).toEqual({
    named: [{ tables: ['t0', 't1', 't2'], reason: 'first read' }],
    others: 297,
  });
});

test('a sync is green only if nothing is left to read, and does not say that an untried table failed', () => {
  const sync = (ok, outcome, reason) =>
    describeSync({ ok, tables: [{ outcome, reason, inserted: 0, updated: 0, deleted: 0 }] });
  expect(sync(true, 'deferred', 'source_busy')).toEqual({
    tone: 'awake',
    lead: 'Synced in part',
    rest: '1 table waiting',
  });
  expect(sync(false, 'failed', 'failure_unchanged').rest).toBe(
    '1 table not tried, since its bad rows have not changed',
  );
});

test('the question before a wake names what has changed ahead of the checks that go along', () => {
  const reasons = { a: 'recheck_due', b: 'reconcile_owed', c: 'token_changed', d: 'first_read' };
  const tables = Object.entries(reasons).map(([type, reason]) => ({ type, reason, outcome: 'read' }));
  const reads = readsOf({ tables: [...tables, { type: 'e', outcome: 'skipped' }] });
  expect(reads.map(({ type }) => type)).toEqual(['c', 'd', 'a', 'b']);
});

test("a program's instructions are not shown to a person", () => {
  expect(explain(new TiptoeError('gone', 'It is gone', { hint: 'Take a baseline, and go on.' }))).toBe('It is gone.');
  expect(explain(new TiptoeError('unauthorized', 'Send a valid one as Bearer TOKEN.'))).toContain('Sign in again');
});

test('an address chooses a month or a day, and one that is no date chooses this month', () => {
  const nowMs = Date.UTC(2026, 0, 5);
  expect(monthOf({ day: '2024-02-29' }, nowMs)).toMatchObject({
    dayRange: { since: '2024-02-29', until: '2024-03-01' },
    next: '2024-03',
  });
  expect(monthOf({ month: '2026-13' }, nowMs)).toMatchObject({
    name: 'January 2026',
    previous: '2025-12',
    next: undefined,
  });
});

test('an address may name a table in any letter case, unless two tables fit', () => {
  const types = ['ORDERS', 'a', 'A'];
  expect(respelled({ type: 'orders', edge: 'A', op: 'Delete' }, types)).toEqual({
    type: 'ORDERS',
    edge: 'A',
    op: 'delete',
  });
  expect(respelled({ type: 'gone', op: 'upsert' }, types)).toEqual({ type: 'gone' });
});

test('a time of another year says which', () => {
  expect([moment(NOW - 1440 * MINUTE, NOW), moment(new Date(2025, 0, 4, 12).getTime(), NOW)]).toEqual([
    'Jan 4, 12:00',
    'Jan 4, 2025, 12:00',
  ]);
});
