import { test } from 'vitest';
import { chunks, groupBy } from '../../src/util/collections.js';
import { STORES } from '../support/mirror.js';
import { query } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { quickOrSoak } from '../support/soak.js';
import { simulate } from './simulation.js';

// To replay a failure: TIPTOE_FIRST_SEED=123 TIPTOE_SEEDS=1 npx vitest run e2e/model
const SEEDS_PER_TEST = 100;
/**
 * Between them these take every kind of step, on both stores, with each kind of token and of wake policy. Only seed 3 fails if a
 * receipt keeps a content token from before its scan.
 */
const QUICK_SEEDS = [1, 2, 3, 5, 7, 9, 10];
const first = Number(process.env.TIPTOE_FIRST_SEED ?? 1);
const count = process.env.TIPTOE_SEEDS ?? quickOrSoak(undefined, 10_000);
const seeds = count ? Array.from({ length: Number(count) }, (_, i) => first + i) : QUICK_SEEDS;

// Lanes run side by side, each on a store of its own. The stores share their SQL, and the embedded one takes thrice as long.
const laneOf = (seed) => (seed % 10 === 0 ? 'embedded' : `Postgres ${seed % quickOrSoak(1, 3)}`);

async function runLane([lane, own]) {
  const config = await STORES[lane.split(' ')[0]]();
  const project = await createProject();
  const storeSql = (sql) =>
    config.store ? query(config.store, `set search_path = tiptoe; ${sql}`) : project.sql(sql, '.tiptoe/store.duckdb');
  for (const seed of own) await simulate(seed, project, config, storeSql);
}

test.each(chunks(seeds, SEEDS_PER_TEST).map((batch) => [batch.length, batch[0], batch]))(
  '%i seeds from %i: the mirror ends equal to its source, and every reader to the mirror',
  async (_count, _first, batch) => {
    const lanes = [...groupBy(batch, laneOf)].map(runLane);
    // Every lane must have ended before its store is removed.
    await Promise.allSettled(lanes);
    await Promise.all(lanes);
  },
  600_000,
);
