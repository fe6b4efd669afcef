import { expect, test } from 'vitest';
import { decide } from '../decide.js';
import { gateReads } from './gate.js';

const MINUTE = 60_000;
const NOW = Date.UTC(2026, 0, 5, 12);
const ago = (minutes) => NOW - minutes * MINUTE;
const ASLEEP = { state: 'suspended', autoSuspendSeconds: 600, seenAt: NOW, usedAt: 0, wokenAt: 0, creditsToday: 0 };
const upFor = (minutes) => ({ ...ASLEEP, state: 'running', resumedAt: ago(minutes) });

/** A table that was last read `readAgo` minutes ago, under the token "old". */
function step({ token = 'new', weak = false, scan = 'reconciling', readAgo = 10, dueFor = 0, stillFor = dueFor } = {}) {
  const at = ago(readAgo);
  const facts = {
    ...{ now: NOW, shape: 's', token: { value: token, weak }, failure: null, receiptRows: 1, mirrorRows: 1 },
    ...{ reconcileEveryMs: 60 * MINUTE, recheckEveryMs: 100 * MINUTE, costsCredits: true },
    receipt: { at, reconciledAt: at, shape: 's', token: { value: 'old', weak }, scan, watermark: 'w' },
  };
  const waiting = { since: ago(dueFor), token, tokenSince: ago(stillFor) };
  return { table: {}, facts, outcome: decide(facts), mirrored: { state: { waiting } } };
}

const targetOf = (policy, settle = 0) => ({
  policy: { wake: 'when-changed', ...policy },
  settings: { sync: { settle, recheck_every: 600 * MINUTE } },
  now: () => NOW,
});

function gate(steps, { policy, settle, warehouse = ASLEEP, request = { scheduled: true } } = {}) {
  return gateReads(targetOf(policy, settle), steps, warehouse ?? undefined, request).map(
    ({ outcome }) => outcome.reason ?? outcome.action,
  );
}

const whenRunning = { wake: 'when-running' };
const patient = { ...whenRunning, max_staleness: 30 * MINUTE };
const broke = { policy: { max_credits_per_day: 1 }, warehouse: { ...ASLEEP, creditsToday: 1 } };
const settle = 5 * MINUTE;
const restless = { dueFor: 65, stillFor: 0 };

test.each([
  ['by default', 'token_changed', {}, {}],
  ['while it sleeps', 'warehouse_asleep', { dueFor: 9999 }, { policy: whenRunning }],
  ['while it sleeps, also for a person', 'warehouse_asleep', {}, { policy: whenRunning, request: {} }],
  ['while it sleeps, with force', 'token_changed', {}, { policy: whenRunning, request: { force: true } }],
  ['while it runs anyway', 'token_changed', {}, { policy: whenRunning, warehouse: upFor(1) }],
  ['short of max_staleness', 'warehouse_asleep', { dueFor: 29 }, { policy: patient }],
  ['at max_staleness', 'token_changed', { dueFor: 30 }, { policy: patient }],
  ['with the budget spent', 'over_budget', {}, broke],
  ['with the budget spent, for a person', 'over_budget', {}, { ...broke, request: {} }],
  [
    'with the budget spent, for a person who asks for it now',
    'token_changed',
    {},
    { ...broke, request: { now: true } },
  ],
  [
    'with the budget spent, at max_staleness',
    'over_budget',
    { dueFor: 30 },
    { ...broke, policy: { ...broke.policy, ...patient } },
  ],
  ['that is fresh', 'settling', { dueFor: 4 }, { settle }],
  ['that is fresh, with no warehouse', 'settling', { dueFor: 4 }, { settle, warehouse: null }],
  ['that has stood still', 'token_changed', { dueFor: 5 }, { settle }],
  ['that never stands still', 'token_changed', restless, { settle }],
  [
    'that never stands still, at max_staleness',
    'token_changed',
    { dueFor: 30, stillFor: 0 },
    { settle, policy: patient },
  ],
  [
    'that waited for a build, which has just begun',
    'settling',
    restless,
    { settle, policy: whenRunning, warehouse: upFor(1) },
  ],
  [
    'that waited for a build, which never ends',
    'token_changed',
    restless,
    { settle, policy: whenRunning, warehouse: upFor(65) },
  ],
])('a change %s: %s', (_, expected, table, setting) => {
  expect(gate([step(table)], setting)).toEqual([expected]);
});

test.each([
  ['twice in a row', 'read', { runs: 2, lasted: 30, readAgo: 30 }],
  ['three times', 'defer', { runs: 3, lasted: 30, readAgo: 59 }],
  ['three times, an hour after its last read', 'read', { runs: 3, lasted: 30, readAgo: 60 }],
  ['for four hours by its last read', 'defer', { runs: 3, lasted: 240, readAgo: 239 }],
  ['for four hours by its last read, and as long since', 'read', { runs: 3, lasted: 240, readAgo: 240 }],
  ['for days, at recheck_every', 'read', { runs: 3, lasted: 9999, readAgo: 600 }],
  [
    'for days, at max_staleness',
    'read',
    { runs: 3, lasted: 9999, readAgo: 90, policy: { max_staleness: 90 * MINUTE } },
  ],
])('a table whose token call has failed %s: %s', (_, action, { runs, lasted, readAgo, policy }) => {
  const { facts, ...rest } = step({ readAgo });
  facts.token = new Error('No such function.');
  rest.mirrored.state.tokenError = { runs, since: ago(readAgo + lasted) };
  const [{ outcome }] = gateReads(targetOf(policy), [{ ...rest, facts, outcome: decide(facts) }], ASLEEP, {
    scheduled: true,
  });
  expect(outcome).toMatchObject({ action, reason: 'token_error' });
});

const owing = (readAgo) => step({ token: 'old', scan: 'incremental', readAgo });
const doubted = (readAgo) => step({ token: 'old', weak: true, readAgo });

const trusted = (readAgo) => step({ token: 'old', readAgo });
const WEEK = 7 * 24 * 60;

test('a wake takes along every owed reconcile, and the rechecks that are old enough', () => {
  expect(gate([step(), owing(1), doubted(49), doubted(50), trusted(WEEK - 1), trusted(WEEK)])).toEqual([
    ...['token_changed', 'reconcile_owed', 'skip', 'recheck_due', 'skip', 'recheck_due'],
  ]);
});

test("someone else's run takes them along too, and a reconcile once for each resume or half reconcile_every", () => {
  const tables = [owing(10), owing(21), doubted(50), trusted(WEEK)];
  expect(gate(tables, { warehouse: upFor(20) })).toEqual(['owe', 'reconcile_owed', 'recheck_due', 'recheck_due']);
  expect(gate([owing(29), owing(30)], { warehouse: upFor(99) })).toEqual(['owe', 'reconcile_owed']);
  expect(gate(tables, { ...broke, warehouse: { ...upFor(20), creditsToday: 1 } })).toEqual([
    'owe',
    'owe',
    'skip',
    'skip',
  ]);
});

test("nothing joins without a wake to share, and tiptoe's own idle time is none", () => {
  expect(gate([owing(99), doubted(99), trusted(WEEK)])).toEqual(['owe', 'skip', 'skip']);
  expect(gate([owing(99)], { warehouse: { ...upFor(5), usedAt: ago(5), wokenAt: ago(5) } })).toEqual(['owe']);
  expect(gate([step(), owing(59)], { policy: whenRunning })).toEqual(['warehouse_asleep', 'owe']);
  expect(gate([step(), owing(59)], { warehouse: null })).toEqual(['token_changed', 'owe']);
});
