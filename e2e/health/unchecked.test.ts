import { expect, test } from 'vitest';
import { HOUR, openWorld } from './support.js';

test("a target is unchecked while its checks fail or are overdue, and not for a table's own problem", async () => {
  const world = await openWorld();
  world.tables.u.scanError = new Error('It cannot be read.');
  await world.sync();
  world.now += HOUR;
  expect(await world.status()).toMatchObject({ ok: false, unchecked: false });
  expect(await world.status({ max_age: '15m' })).toMatchObject({ ok: false, unchecked: true });
  world.error = new Error('The source has vanished.');
  await expect(world.sync()).rejects.toThrow();
  expect(await world.status()).toMatchObject({ ok: false, unchecked: true });
});
