import { describe, test } from 'vitest';
import { chunks } from '../../src/model/collections.js';
import { STORES } from '../support/mirror.js';
import { query } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { simulate } from './simulation.js';

// To replay a failure: TIPTOE_FIRST_SEED=123 TIPTOE_SEEDS=1 npx vitest run e2e/model
const first = Number(process.env.TIPTOE_FIRST_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.TIPTOE_SEEDS ?? 20) }, (_, i) => first + i);
const SEEDS_PER_STORE = 10;

describe.each(
  Object.keys(STORES)
    .map((store, i) => [store, seeds.filter((seed) => seed % 2 === i)])
    .filter(([, own]) => own.length > 0),
)('on the %s store, the mirror ends equal to its source and every reader to the mirror', (store, own) => {
  test.each(chunks(own, SEEDS_PER_STORE).map((batch) => [batch]))('seeds %j', async (batch) => {
    const config = await STORES[store]();
    const project = await createProject();
    const storeSql = (sql) =>
      config.store ? query(config.store, `set search_path = tiptoe; ${sql}`) : project.sql(sql, '.tiptoe/store.duckdb');
    for (const seed of batch) await simulate(seed, project, config, storeSql);
  });
});
