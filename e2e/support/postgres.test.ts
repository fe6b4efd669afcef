import { expect, test } from 'vitest';
import { createDatabase, query, startCluster } from './postgres.js';

test('the reader can read tables made later, and nothing more', async ({ onTestFinished }) => {
  const database = await createDatabase();
  onTestFinished(database.drop);
  await database.exec('create schema s; create table s.t as select 1 as id');
  expect(await query(database.readerUrl, 'table s.t')).toEqual([{ id: 1 }]);
  await expect(query(database.readerUrl, 'delete from s.t')).rejects.toThrow('permission denied');
});

test('a private cluster recovers from a crash, and is gone once destroyed', async ({ onTestFinished }) => {
  const cluster = await startCluster();
  onTestFinished(cluster.destroy);
  await query(cluster.url, 'create table t as select 1 as id');
  await cluster.crash();
  await cluster.start();
  expect(await query(cluster.url, 'table t')).toEqual([{ id: 1 }]);
  await cluster.destroy();
  await expect(query(cluster.url, 'table t')).rejects.toThrow('ECONNREFUSED');
});
