import { expect, onTestFinished, test } from 'vitest';
import { createDatabase } from '../../../e2e/support/postgres.js';
import { storeConformance } from '../../../e2e/support/store-conformance.js';
import { silentLog } from '../../model/log.js';
import { openPostgresStore } from './index.js';

async function create(options) {
  const database = await createDatabase(options);
  onTestFinished(() => database.drop());
  return {
    open: () => openPostgresStore(database.url, { notify: true, log: silentLog }),
    sql: (sql) => database.exec(`set search_path = tiptoe; ${sql}`),
  };
}

storeConformance('Postgres', create);

test('daemons that start at once on an empty database migrate it once', async () => {
  const { open } = await create();
  const stores = await Promise.all(Array.from({ length: 6 }, open));
  expect(new Set(stores.map(({ id }) => id)).size).toBe(1);
  await Promise.all(stores.map((store) => store.close()));
});
