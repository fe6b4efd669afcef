import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';

/** Moves this process's `Date.now` or `performance.now` ahead for the rest of the test. It goes on running. */
export function skipAhead(ms, clock = Date) {
  const now = (vi.isMockFunction(clock.now) ? clock.now.getMockImplementation() : clock.now).bind(clock);
  const spy = vi.spyOn(clock, 'now').mockImplementation(() => now() + ms);
  onTestFinished(() => spy.mockRestore());
}

/** Makes every write to a DuckDB file look old enough for the file's token to count, as after a wait of two seconds. */
export const ageFiles = () => skipAhead(2100);

/** Ends every pause of node:timers/promises at once, for the rest of the test. Gives the list of those asked for, in ms. */
export function skipPauses() {
  const { setTimeout } = timers;
  const asked = [];
  timers.setTimeout = (ms, ...rest) => (asked.push(ms), setTimeout(0, ...rest));
  syncBuiltinESMExports();
  onTestFinished(() => ((timers.setTimeout = setTimeout), syncBuiltinESMExports()));
  return asked;
}

/** Eight seconds pass for the job locks and leases of a Postgres store, so a dead daemon's job is free at the next check for stalls. */
export function ageLocks(database) {
  return database.exec(`
    update tiptoe_queue.job set locked_until_ms = locked_until_ms - 8000, stalled_marked = state = 'active';
    update tiptoe.leases set expires_at = expires_at - interval '8 seconds';
    delete from tiptoe_queue.meta where field = 'stalled-check'`);
}
