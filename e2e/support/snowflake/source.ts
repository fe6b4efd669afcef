import { afterEach, beforeEach } from 'vitest';
import adapter from '../../../adapters/snowflake/index.js';
import { settings } from '../../../adapters/snowflake/settings.js';
import { openProbe } from '../adapter-conformance.js';
import { startStandIn } from './index.js';

export const settingsFor = ({ url }, more = {}) =>
  settings.parse({
    account: 'test',
    user: 'tiptoe',
    password: 'open-sesame',
    role: 'reader',
    database: 'shop',
    warehouse: 'sync_wh',
    access_url: url,
    ...more,
  });

/** Gives each test a stand-in with the database SHOP, a writer that leaves SYNC_WH asleep, and the adapter behind a probe. */
export function useStandIn() {
  const probes = [];
  const world = {
    exec: (...statements) => world.standIn.exec(statements.join(';'), { warehouse: 'LOAD_WH' }),
    async open(more) {
      probes.push(await openProbe((context) => adapter.open(settingsFor(world.standIn, more), context)));
      return probes.at(-1);
    },
  };
  beforeEach(async () => {
    world.standIn = await startStandIn();
    await world.exec('create database shop');
    world.probe = await world.open();
  });
  afterEach(async () => {
    for (const probe of probes.splice(0)) await probe.close();
    await world.standIn.stop();
  });
  return world;
}
