import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { TiptoeError } from '../../model/errors.js';
import { Refresher } from './refresher.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a commit every second costs a load every ten', async () => {
  const load = vi.fn(async () => 1);
  const refresher = new Refresher(load, 30_000, vi.fn());
  refresher.resume();
  for (let second = 0; second < 55; second++) {
    await vi.advanceTimersByTimeAsync(1000);
    refresher.soon();
  }
  expect(load).toHaveBeenCalledTimes(6);
});

test('an outage is tried again, and a refused token is not', async () => {
  const load = vi.fn().mockRejectedValueOnce(new TiptoeError('unavailable', 'Gone'));
  load.mockRejectedValue(new TiptoeError('unauthorized', 'Unknown'));
  new Refresher(load, 30_000, vi.fn()).resume();
  await vi.advanceTimersByTimeAsync(600_000);
  expect(load).toHaveBeenCalledTimes(2);
});
