import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Endpoint } from '../src/postgres/endpoint.js';
import { openPostgresStore } from '../src/store/postgres/index.js';
import { silentLog } from '../src/util/log.js';
import { throughPgBouncer } from './support/pgbouncer.js';
import { privateCluster } from './support/postgres-source.js';
import { createDatabase, query } from './support/postgres.js';
import { createProject, outcomes, tempDir } from './support/project.js';
import { serveHere } from './support/server.js';

const TABLES = 'create table t as select 1 as id; create table u as select 2 as id';
const targetsAt = (url) => ({ main: { adapter: 'postgres', url } });
const open = (url) => openPostgresStore(url, { notify: true, log: silentLog });

async function database(sql = 'select') {
  const made = await createDatabase();
  onTestFinished(made.drop);
  await made.exec(sql.replaceAll('THIS', made.name));
  return made;
}

async function syncByDaemon(project) {
  const daemon = await serveHere(project);
  expect((await daemon.post('sync')).body).toMatchObject({ ok: true, tables: [{ type: 't' }, { type: 'u' }] });
  await daemon.stop();
}

test('source, store and queue read a URL as libpq does, on a server with a private authority', async () => {
  const dir = await tempDir();
  const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1';
  const openssl = (rest) => execFileSync('openssl', `${request} ${rest}`.split(' '), { cwd: dir, stdio: 'ignore' });
  openssl('-subj /CN=authority -out ca.crt -keyout ca.key');
  openssl('-subj /CN=localhost -CA ca.crt -CAkey ca.key -out server.crt -keyout server.key');
  const files = Object.fromEntries(['server.crt', 'server.key'].map((name) => [name, readFileSync(join(dir, name))]));
  const hba = `hostssl all postgres all trust\nhost all ann all scram-sha-256\nhost all bob all password
    hostnossl all plain all trust\n`;
  const cluster = await privateCluster({ settings: { ssl: 'on' }, files: { ...files, 'pg_hba.conf': hba } });
  const admin = await new Endpoint(cluster.url, dir).connect({});
  await admin.query(
    `create user ann password 'a+b'; create user bob password 'b'; create user plain superuser; ${TABLES}`,
  );
  await admin.end();

  const outcome = async (parameters) => {
    const endpoint = new Endpoint(`${cluster.url}?${parameters}`, dir);
    const client = await endpoint.connect({}).catch((error) => Promise.reject(endpoint.explain(error, 'internal', '')));
    const sql =
      "select concat_ws(' ', current_database(), version) as is from pg_stat_ssl where pid = pg_backend_pid()";
    return (await client.query(sql).finally(() => client.end())).rows[0].is;
  };
  for (const [parameters, expected] of [
    ['dbname=template1&ssl_max_protocol_version=TLSv1.2', /^template1 TLSv1.2$/],
    ['user=ann&password=a+b&channel_binding=require&require_auth=scram-sha-256', /^postgres TLS/],
    ['user=ann&password=a+b&channel_binding=require&sslmode=disable', /does not offer channel binding/],
    ['user=bob&password=b&channel_binding=require', /does not offer channel binding/],
    ['channel_binding=require', /does not offer channel binding/],
    ['user=bob&password=b&require_auth=!password,!md5', /password, is not allowed by require_auth/],
    ['user=ann', /ann@.* wants a password.*PGPASSWORD/],
    ['user=bob', /wants a password/],
    ['target_session_attrs=standby', /not standby, which target_session_attrs/],
    ['target_session_attrs=read-write', /^postgres TLS/],
    ['sslnegotiation=direct', /sslnegotiation=direct needs sslmode=require/],
    ['sslnegotiation=direct&sslmode=require', /needs Postgres 17|^postgres TLS/],
    ['sslrootcert=system&host=localhost', /sslrootcert=FILE/],
    ['sslrootcert=system&sslmode=require', /needs sslmode=verify-full/],
    ['sslmode=verify-full&sslrootcert=ca.crt&host=localhost&hostaddr=127.0.0.1', /^postgres TLS/],
    ['sslmode=verify-full&sslrootcert=ca.crt&host=other&hostaddr=127.0.0.1', /does not match/],
    ['gssencmode=require', /gssencmode is "require"/],
    ['service=shop', /parameter service is not supported/],
    ['sslmod=require', /parameter sslmod is not supported/],
    ['password=hun&ter=2', /^(?!.*\bter\b).*parameter after password/],
    ['password=b&passfile=x', /parameter passfile is not supported/],
    ['host=127.0.0.1,127.0.0.1', /several hosts/],
    ['port=54x', /port "54x" must be a number/],
  ]) {
    expect(await outcome(parameters).catch(({ message }) => message), parameters).toMatch(expected);
  }

  // The server admits postgres only with TLS, and plain only without.
  for (const parameters of ['', 'sslmode=prefer', 'sslmode=require', 'sslmode=allow', 'user=plain'])
    await (await open(`${cluster.url}?${parameters}`)).close();
  const verified = `${cluster.url}?host=localhost&sslmode=verify-full&sslrootcert=ca.crt`;
  const project = await createProject({ targets: targetsAt(verified), store: verified });
  copyFileSync(join(dir, 'ca.crt'), join(project.dir, 'ca.crt'));
  await syncByDaemon(project);
});

test('a fleet and its source work through a pooler in session mode', async () => {
  const url = await throughPgBouncer((await database(TABLES)).url, 'session');
  await syncByDaemon(await createProject({ targets: targetsAt(url), store: url }));
});

test('in transaction mode a sync works, a daemon is refused, and neither leaves anything on the backend', async () => {
  const pooled = async (sql) => throughPgBouncer((await database(sql)).url, 'transaction', { poolSize: 1 });
  const [source, store] = [await pooled(TABLES), await pooled()];
  const state = `select pg_backend_pid(), array(select pg_listening_channels()) as channels,
    array(select name || '=' || setting from pg_settings where name !~ '^(application_name|plpgsql)') as settings`;
  const states = () => Promise.all([source, store].map((url) => query(url, state)));
  const before = await states();
  const project = await createProject({ targets: targetsAt(source), store });
  const location = await project.open();
  expect(outcomes(await location.sync())).toEqual({ t: 'read first_read', u: 'read first_read' });
  const { cursor } = await location.poll({ start: 'now' });
  const waiting = location.poll({ cursor, wait: 20 });
  await query(source, 'insert into t values (3)');
  await location.sync();
  expect((await waiting).blocks[0].changes).toHaveLength(1);
  expect(await project.run('serve', '--listen', '127.0.0.1:0')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/transaction mode.*session mode/),
  });
  expect(await states()).toEqual(before);
});

test("a lease that came through a pooler outlasts the pooler's backend", async () => {
  const made = await database();
  const holder = await open(await throughPgBouncer(made.url, 'transaction'));
  const release = await holder.lease('main', { signal: new AbortController().signal });
  await made.exec(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid()`);
  const other = await open(made.url);
  onTestFinished(() => Promise.all([holder.close(), other.close()]));
  expect(await other.leasedSince('main')).toBeGreaterThan(0);
  await release();
  expect(await other.leasedSince('main')).toBeNull();
});

test("the limits of the store's database do not cut a sync short, and a store that cannot be written says so", async () => {
  const [source, store] = [await database(TABLES), await database('alter database THIS set statement_timeout = 300')];
  const location = await (await createProject({ targets: targetsAt(source.url), store: store.url })).open();
  await store.exec(`create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(0.4); return null; end';
    create trigger slow after insert on tiptoe.commits execute function slow()`);
  expect((await location.sync()).ok).toBe(true);
  const readOnly = await database('alter database THIS set default_transaction_read_only = on');
  await expect(open(readOnly.url)).rejects.toThrow(/store cannot be used.*read-only.*primary/);
  await expect(open('postgres://ann@127.0.0.1:543200/shop')).rejects.toThrow(/store cannot be used.*port "543200"/);
  await expect(open(source.readerUrl)).rejects.toThrow(/permission denied.*CREATE/);
});
