import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import pg from 'pg';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../../src/client/index.js';
import { readConfig } from '../../src/location/adapters.js';
import { killAt } from '../support/kill.js';
import { throughPgBouncer } from '../support/pgbouncer.js';
import { createProject } from '../support/project.js';
import { serveHere } from '../support/server.js';
import { soakTest } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';
import { EMBEDDED, openApp, sharedDatabase, table } from './support.js';

beforeEach(warmSources);

const database = sharedDatabase();

test("the manual's first config works from the command, through a failure at its last write, and over HTTP", async () => {
  const project = await createProject();
  const [, yaml] = /```yaml\n(.*?)```/s.exec(await readFile('docs/tables.md', 'utf8'));
  await writeFile(join(project.dir, 'tiptoe.yaml'), yaml.replace('${APP_DATABASE_URL}', database.url));
  await project.sql(
    "create table orders (id int primary key, note text); insert into orders values (1, 'a'), (2, 'b')",
    'shop.duckdb',
  );
  const { commit, destinations } = await project.json('sync');
  expect(destinations).toEqual([{ name: 'app', outcome: 'delivered', commit, error: null }]);

  await project.sql('delete from orders where id = 2', 'shop.duckdb');
  const location = await project.open();
  const { query } = pg.Client.prototype;
  const failing = vi.spyOn(pg.Client.prototype, 'query').mockImplementation(function (sql, ...rest) {
    const result = query.call(this, sql, ...rest);
    return /SET store =/.test(sql.text ?? sql) ? result.then(() => Promise.reject(new Error('Stopped.'))) : result;
  });
  expect((await location.sync()).destinations).toMatchObject([{ outcome: 'failed' }]);
  failing.mockRestore();
  await location.close();
  expect(
    await database.query('select commit_id, (select count(*)::int from mirror.orders) from mirror._tiptoe'),
  ).toEqual([{ commit_id: commit, count: 2 }]);
  const { code, stdout } = await project.run('verify', '--destination', 'APP');
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/orders +different +1 +1 +0 +0\n.*\(id\) = \(2\).*not at the mirror's head/s),
  ]);

  const daemon = await serveHere(project);
  const client = new Client({ url: daemon.url });
  expect((await client.deliver()).ok).toBe(true);
  expect(await client.verify({ destination: 'app' })).toMatchObject({
    ok: true,
    destination: 'app',
    tables: [{ rows: 1 }],
  });
  await expect(client.verify({ destination: 'app', target: 'dev' })).rejects.toThrow('follows the branch main');
  await expect(client.verify('dev')).rejects.toThrow('dev');

  const none = { kind: 'postgres', url: database.url, schema: 'none', tables: ['typo_*'] };
  await project.configure({
    targets: { main: { adapter: 'duckdb', path: 'shop.duckdb' } },
    name: daemon.graph.name,
    destinations: { none },
  });
  await daemon.reload();
  await expect(client.verify({ destination: 'none' })).rejects.toThrow('no table to compare');
});

test("the store's schemas and Postgres's own are refused", async () => {
  const project = await createProject();
  for (const schema of ['tiptoe', 'TipToe_Queue', 'pg_catalog', 'information_schema']) {
    await project.configure({ destinations: { app: { kind: 'postgres', url: database.url, schema } } });
    await expect(readConfig(project.dir)).rejects.toThrow(/schema.* keeps for itself/);
  }
});

soakTest('a process that is killed at any statement of a retype leaves the tables at the commit before', async () => {
  const project = await createProject(
    { destinations: { app: { kind: 'postgres', url: database.url, schema: 'killed' } } },
    `create table a (id int primary key, n int); insert into a values (1, 1), (2, 2);
     create table b (id int primary key, note text); insert into b select i, repeat('x', 300000 // (i + 1)) from range(9) t(i)`,
  );
  await project.json('sync');
  const state = () =>
    database.query(`select commit_id, (select json_agg(a order by id) from killed.a) as a,
      (select count(*) || ' ' || pg_typeof(min(id)) from killed.b) as b from killed._tiptoe`);
  const before = await state();
  await project.sql(`update a set n = 3 where id = 1; delete from a where id = 2; create table c (id int primary key);
    create table wide (id bigint primary key, note text); insert into wide from b; drop table b; alter table wide rename to b`);
  for (const match of [/^CREATE TABLE/, /FOR UPDATE$/, /^DELETE/, / TYPE bigint/, /TRUNCATE/, /SET store =/]) {
    const env = killAt('after', 'pg', 'Client.query', { match });
    expect((await project.start(['sync'], { env }).exited).signal, String(match)).toBe('SIGKILL');
    expect(await state()).toEqual(before);
  }
  await project.json('deliver');
  expect(await state()).toMatchObject([{ a: [{ id: 1, n: 3 }], b: '9 bigint' }]);
  expect((await project.json('verify', '--destination', 'app')).ok).toBe(true);
});

test('a silent server fails the delivery, a pause starts it over, and no error shows the password', async () => {
  const app = await openApp(database, EMBEDDED);
  await app.write({ t: table({ id: 'INTEGER' }, [[1]]) });
  await app.sync();
  const real = new URL(database.url);
  // It passes everything on, but for a COPY and what follows it on that connection.
  const proxy = createServer((near) => {
    const far = connect(Number(real.port), real.hostname).on('error', () => {});
    let isSilent = false;
    far
      .pipe(near)
      .on('error', () => {})
      .on('close', () => far.destroy());
    near.on('data', (bytes) => {
      isSilent ||= bytes.includes('COPY ');
      if (isSilent) proxy.emit('silent');
      else far.write(bytes);
    });
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void proxy.close());
  await once(proxy, 'listening');
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const failure = app.deliver({ url: Object.assign(new URL(real), { port: proxy.address().port }).href }).catch(String);
  await once(proxy, 'silent');
  vi.advanceTimersByTime(20_000);
  expect(await failure).toContain('Postgres stopped answering');
  expect(await app.tables()).toEqual(['_tiptoe']);

  const { query } = pg.Client.prototype;
  const pause = vi.spyOn(pg.Client.prototype, 'query').mockImplementation(function (sql, ...rest) {
    if (!/ RENAME TO /.test(sql)) return query.call(this, sql, ...rest);
    pause.mockRestore();
    const ended = once(this, 'error');
    return this.query('set idle_in_transaction_session_timeout = 1')
      .then(() => ended)
      .then(() => this.query(sql));
  });
  await app.deliver();
  expect([pg.Client.prototype.query, await app.rows('t')]).toEqual([query, [[1]]]);

  const url = Object.assign(new URL(database.readerUrl), { pathname: 'absent' });
  const refusal = await app.deliver({ url: url.href }).catch(String);
  expect(refusal).toContain('Could not connect');
  expect(refusal).not.toContain(url.password);
});

soakTest('a role with only a schema of its own delivers through a pooler, whatever its settings', async () => {
  const app = await openApp(database);
  await database.exec(`create schema ${app.schema} authorization ${database.reader};
    alter role ${database.reader} set datestyle = 'SQL, DMY'; alter role ${database.reader} set intervalstyle = sql_standard`);
  const url = await throughPgBouncer(database.readerUrl, 'transaction');
  const columns = { id: 'INTEGER', day: 'DATE', span: 'INTERVAL' };
  await app.publish({ t: table(columns, [[1, null, null]]) }, { url });
  await app.publish({ t: table(columns, [[2, '0012-01-02', '-1 days 02:00:00']]) }, { url });
  expect(await app.sql('select id, day::text, span::text from t')).toEqual([[2, '0012-01-02', '-1 days +02:00:00']]);
  await app.publish({ t: table({ ...columns, id: 'BIGINT' }, [['2', null, null]]) }, { url });
  expect(await app.rows('t')).toEqual([['2', null, null]]);
  expect(await app.check({ url })).toMatchObject([{ result: 'ok' }]);
});
