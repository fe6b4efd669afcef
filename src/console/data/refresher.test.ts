import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { TiptoeError } from '../../model/errors.js';
import { isSyncEnding } from './overview.js';
import { Refresher } from './refresher.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a commit every second costs a load every ten', async () => {
  const load = vi.fn(async () => 1);
  const refresher = new Refresher(load, { everyMs: 30_000 }, vi.fn());
  refresher.now();
  for (let second = 0; second < 55; second++) {
    await vi.advanceTimersByTimeAsync(1000);
    refresher.soon();
  }
  expect(load).toHaveBeenCalledTimes(6);
});

test('a sync that has committed is looked at until it ends, ever less often, and one that still reads is not', async () => {
  const syncing = (last_change_at) => ({ running_since: '2026-01-05T10:00:00.000Z', tables: [{ last_change_at }] });
  const [reading, ending] = [syncing('2026-01-05T09:00:00.000Z'), syncing('2026-01-05T10:05:00.000Z')];
  const statuses = [reading, ending, ending, ending, { ...ending, running_since: null }, ending, reading];
  const [startMs, seconds] = [Date.now(), []];
  const load = async () => ({ places: [{ status: statuses[seconds.push((Date.now() - startMs) / 1000) - 1] }] });
  new Refresher(load, { everyMs: 30_000, isPassing: isSyncEnding }, vi.fn()).now();
  await vi.advanceTimersByTimeAsync(90_000);
  expect(seconds).toEqual([0, 30, 31, 33, 37, 67, 68]);
});

test('an outage is tried again, and a refused token is not', async () => {
  const load = vi.fn().mockRejectedValueOnce(new TiptoeError('unavailable', 'Gone'));
  load.mockRejectedValue(new TiptoeError('unauthorized', 'Unknown'));
  new Refresher(load, { everyMs: 30_000 }, vi.fn()).now();
  await vi.advanceTimersByTimeAsync(600_000);
  expect(load).toHaveBeenCalledTimes(2);
});
