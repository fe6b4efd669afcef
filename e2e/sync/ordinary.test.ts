import { generateKeyPairSync } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { expect, test } from 'vitest';
import { Access } from '../../src/http/access.js';
import { readConfig } from '../../src/location/adapters.js';
import { explainFolderError } from '../../src/location/folder-errors.js';
import { cadenceOf, nextTick } from '../../src/operations/schedule.js';
import { runSqlInDuckdb1 } from '../support/duckdb-1.js';
import { sharedStore } from '../support/mirror.js';
import { DUCKDB_TARGET, createProject, tempDir } from '../support/project.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak, soakTest } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

const newGraph = sharedStore();

async function mirrored(project) {
  const location = await project.open();
  const [report, replica] = [await location.sync(), new Replica()];
  await replica.catchUp(location);
  return { location, report, rows: (type) => [...replica.rows(type).values()] };
}

test('the views of a file from DuckDB 1.x give what that version gives, or say why not', async () => {
  const project = await createProject({ ...newGraph(), tables: ['*', { table: 't', where: "not s ~ 'a'" }] });
  // The macro stands in for the date_trunc of the releases before 1.5, which gave a DATE.
  await runSqlInDuckdb1(`ATTACH '${join(project.dir, DUCKDB_TARGET.path)}' AS source; USE source;
    CREATE TABLE t AS SELECT 7 AS a, 0 AS b, DATE '2024-02-03' AS d, 'ab' AS s;
    CREATE VIEW w AS SELECT a // b AS q, a % b AS r, list_transform([a], x -> x + 1) AS l, date_trunc('month', d) AS m FROM t;
    CREATE MACRO date_trunc(part, day) AS day;
    CREATE VIEW old AS SELECT date_trunc('month', d) AS m FROM t;
    CREATE VIEW over_old AS FROM old;
    CREATE VIEW old_text AS SELECT date_trunc('month', d) AS m, date_trunc('month', d)::VARCHAR AS s FROM t;
    DROP MACRO source.date_trunc`);
  const { report, rows } = await mirrored(project);
  expect(rows('w')).toEqual([{ q: null, r: null, l: [8], m: '2024-02-01T00:00:00' }]);
  expect([...rows('old'), ...rows('over_old')]).toEqual([{ m: '2024-02-01' }, { m: '2024-02-01' }]);
  expect(rows('t')).toHaveLength(1);
  expect(report.tables.filter(({ error }) => error)).toMatchObject([
    { type: 'old_text', error: expect.stringMatching(/date_trunc.*would differ.*::DATE/) },
  ]);
});

test('a view of summed floats is not updated by writes to another table', async () => {
  const project = await createProject(
    { ...newGraph(), tables: ['sums'] },
    `CREATE TABLE facts AS SELECT range % 3 AS g, random() * 1e9 AS x FROM range(${quickOrSoak(400_000, 600_000)}); CREATE TABLE other (id INT);
     CREATE VIEW sums AS SELECT g, sum(x) FROM facts GROUP BY g`,
  );
  const { location } = await mirrored(project);
  for (const force of [false, true, false]) {
    await project.sql('INSERT INTO other VALUES (1)');
    expect((await location.sync({ force })).commit).toBeNull();
  }
});

soakTest('rows of 1 MB sync with the default settings', async () => {
  // From 128 MB on, they are read in slices.
  const rows = quickOrSoak(130, 300);
  const project = await createProject(
    {},
    `CREATE TABLE t AS SELECT range AS id, repeat(md5(range::TEXT), 32768) AS v FROM range(${rows})`,
  );
  expect((await project.json('sync')).tables).toMatchObject([{ outcome: 'read', inserted: rows }]);
});

test("-0 and a union's NULL come out as they are, and a commit of only edges counts them", async () => {
  warmSources();
  const project = await createProject(
    {},
    `CREATE TABLE t (id INT PRIMARY KEY, f DOUBLE, u UNION(n INT, s VARCHAR), l UNION(n INT)[]);
     INSERT INTO t VALUES (1, '-0', union_value(n := NULL::INT), [union_value(n := NULL::INT)]), (2, 0, union_value(s := 'NULL'), [])`,
  );
  await project.json('sync');
  const { stdout } = await project.run('changes', 'poll', '--start', 'beginning', '--json');
  expect(stdout).toContain('{"id":1,"f":-0,"u":null,"l":[null]}');
  expect(stdout).toContain('{"id":2,"f":0,"u":"NULL","l":[]}');
  await project.configure({ tables: [{ table: 't', edges: { self: { columns: 'id', to: 't' } } }] });
  expect((await project.run('sync')).stdout).toContain('. 2 edges changed in commit');
});

test('an encrypted file is called that, and a store that cannot be written says what to do', async () => {
  const project = await createProject({}, 'CREATE TABLE t (id INT)');
  await project.sql(
    `SET force_mbedtls_unsafe = true; ATTACH '${join(project.dir, 'secret.duckdb')}' AS e (ENCRYPTION_KEY 'k'); CREATE TABLE e.t (id INT)`,
  );
  await project.configure({ targets: { main: { ...DUCKDB_TARGET, path: 'secret.duckdb' } } });
  await expect((await project.open()).sync()).rejects.toThrow(/secret.duckdb is encrypted.*unencrypted copy/);
  // The tests may run as root, whom no mode stops.
  const explained = (error) => explainFolderError(error, '/store').message;
  expect(explained(new Error('IO Error: Cannot open file "x": Read-only file system'))).toMatch(
    /\/store is read-only.*owner/,
  );
  expect(explained(Object.assign(new Error('write'), { code: 'ENOSPC' }))).toMatch(/\/store is full. Free/);
});

test('a cron expression has five or six fields, and H is one time for each target', async () => {
  await expect(readConfig((await createProject({ sync: { cron: '0 3 * *' } })).dir)).rejects.toThrow(
    /five or six fields/,
  );
  const tickOf = (target, after = 0) => nextTick(cadenceOf({ cron: 'H H * * *' }, 'shop', target), after);
  expect(tickOf('main', tickOf('main')) - tickOf('main')).toBe(86_400_000);
  expect(tickOf('staging')).not.toBe(tickOf('main'));
});

test('a JWT may come from a clock that is a little ahead, and a key that can verify none is refused', async () => {
  const dir = await tempDir();
  const server = { actors: { ann: { allow: ['read'] } }, jwt: { public_key_path: 'key', issuer: 'i', audience: 'a' } };
  const load = async ({ publicKey }) => {
    await writeFile(join(dir, 'key'), publicKey.export({ type: 'spki', format: 'pem' }));
    return Access.load(server, dir, { localSecret: 'secret', noAuth: false });
  };
  await expect(load(generateKeyPairSync('rsa', { modulusLength: 1024 }))).rejects.toThrow(/1024 bits.*2048/);
  await expect(load(generateKeyPairSync('x25519'))).rejects.toThrow(/x25519/);
  const keys = generateKeyPairSync('ed25519');
  const access = await load(keys);
  const admits = async (nbf, exp) => {
    const now = Math.floor(Date.now() / 1000);
    const jwt = new SignJWT({ iss: 'i', aud: 'a', sub: 'ann', nbf: now + nbf, exp: now + exp });
    const token = await jwt.setProtectedHeader({ alg: 'EdDSA' }).sign(keys.privateKey);
    return access.authorize(`Bearer ${token}`, 'read').then(Boolean, () => false);
  };
  expect([await admits(5, 600), await admits(300, 600), await admits(-9, -1)]).toEqual([true, false, false]);
});
