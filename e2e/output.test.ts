import { existsSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { Cursors } from '../src/feed/cursor.js';
import { BASELINE, CURSOR_FILE, exportKind } from '../src/output/kinds.js';
import { Output } from '../src/output/write.js';
import { DUCKDB_TARGET, createProject, tempDir } from './support/project.js';
import { quickOrSoak } from './support/soak.js';
import { warmSources } from './support/warm-sources.js';

beforeEach(warmSources);

const ONE_ROW = 'create table t (id int primary key); insert into t values (1)';
const CURSOR = 'WyI5MTZiMTI2ODJiZTY2OTc4IiwxLDE3LCIiXQ0123456789abcdefghijkl';
/** As 0.1.0 writes one. */
const ROW = '{"type":"t","id":"1","data":{"id":1}}\n';
const CLOSING = `{"baseline":{"snapshot_commit_id":"916b12682be669780000000001","resume_cursor":"${CURSOR}"}}\n`;

/** Each kind of output, with a way to fill its draft. */
const KINDS = {
  baseline: [BASELINE, (draft) => fs.writeFile(draft, ROW.repeat(100) + CLOSING)],
  cursor: [CURSOR_FILE, (draft) => fs.writeFile(draft, `${CURSOR}\n`)],
  database: [exportKind(false), (draft) => fs.writeFile(draft, 'DUCK')],
  folder: [exportKind(true), (draft) => put(draft, { 't.parquet': 'PAR1' })],
};
const NAMES = Object.keys(KINDS);

async function put(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    await fs.mkdir(dirname(join(dir, name)), { recursive: true });
    await fs.writeFile(join(dir, name), typeof content === 'string' ? content : stringify(content));
  }
}

/** The path is not normalised, since `..` after a link is one of the cases. */
async function write(name, dir, out, { project = dir, fill = KINDS[name][1] } = {}) {
  const env = { HOME: join(dir, 'home'), DATA: 'data' };
  await (await Output.open(`${dir}/${out}`, KINDS[name][0], project, env)).write(fill);
}

const modeOf = async (...path) => ((await fs.stat(join(...path))).mode & 0o777).toString(8);
const draftsIn = async (dir) => (await fs.readdir(dir)).filter((name) => name.startsWith('.tiptoe-draft-'));

describe('what a project depends on', () => {
  /** Every file is empty or absent, so only its place protects it. */
  async function tangledProject() {
    const dir = await tempDir();
    const dbtOutputs = {
      dev: { type: 'duckdb', path: 'dev.duckdb', attach: [{ path: "{{ env_var('LAKE') }}.duckdb" }] },
      prod: { type: 'snowflake', account: "{{ env_var('UNSET') }}", private_key_path: '~/dbt.p8' },
    };
    await put(dir, {
      'tiptoe.yaml': {
        Store: 'state',
        locations: ['listed', 'broken', '.'],
        server: { jwt: { public_key_path: 'jwt.pem' } },
        targets: {
          main: DUCKDB_TARGET,
          unset: { adapter: 'duckdb', PATH: '${DATA}/absent.duckdb', schema: '${UNSET}' },
          linked: { adapter: 'duckdb', path: 'linked.duckdb' },
          snow: { adapter: 'snowflake', password: '${UNSET}', private_key_path: 'key.p8', schema: 'marts' },
          pg: { adapter: 'postgres', url: 'postgres://db/shop?sslkey=client.key' },
          own: { adapter: './own.js', from_dir: 'later', inputs: ['csv', 'logs/*.log'], separator: '/' },
          dbt: { dbt: { project_dir: 'dbt', target: '${UNSET}' } },
        },
      },
      'listed/tiptoe.yaml': { misspelt: 1, targets: { main: { adapter: 'duckdb', path: '../theirs.duckdb' } } },
      'broken/tiptoe.yaml': '',
      'dbt/dbt_project.yml': { name: 'shop', profile: 'shop', 'target-path': 'built' },
      'dbt/.env': 'LAKE=lake',
      'home/.dbt/profiles.yml': { shop: { outputs: dbtOutputs } },
      'unnamed/.gitignore': '*\n',
      ...Object.fromEntries(
        [
          'source.duckdb',
          'own.js',
          'csv/a.csv',
          'logs/a.log',
          'deep/er/real.duckdb',
          'state/empty',
          'unnamed/store.duckdb',
          'other.db',
        ].map((name) => [name, '']),
      ),
    });
    const links = { soft: 'source.duckdb', dangling: 'data/absent.duckdb', door: 'state', down: 'deep/er' };
    for (const [name, target] of Object.entries({ ...links, 'linked.duckdb': 'deep/er/real.duckdb' }))
      await fs.symlink(target, join(dir, name));
    await fs.link(join(dir, 'source.duckdb'), join(dir, 'hard'));
    return dir;
  }

  const PROTECTED = {
    'a source': [
      ...['source.duckdb', 'soft', 'hard', 'csv/../source.duckdb', 'down/../../source.duckdb', 'absent/../soft'],
      ...[
        'source.duckdb.wal',
        'source.duckdb.wal.checkpoint',
        'linked.duckdb.wal',
        'down/real.duckdb.wal',
        'other.db.wal',
      ],
      ...['data/absent.duckdb', 'data/absent.duckdb.wal', 'dangling', 'data', 'deep', 'theirs.duckdb'],
      ...['own.js', 'csv/a.csv', 'csv/new', 'logs/new', 'later/new', 'dbt/dev.duckdb', 'dbt/lake.duckdb'],
    ],
    'the store': ['state', 'state/empty', 'door/new', 'state/tmp/new', 'listed/.tiptoe/new', 'unnamed/new'],
    'the config': [
      ...['tiptoe.yaml', 'broken/tiptoe.yaml', 'jwt.pem', 'key.p8', 'client.key', '.', 'home/dbt.p8'],
      ...['dbt/dbt_project.yml', 'dbt/.env', 'dbt/profiles.yml', 'home/.dbt/profiles.yml', 'dbt/built/manifest.json'],
    ],
  };

  test('is never touched, under any name', async () => {
    const dir = await tangledProject();
    const before = await fs.readdir(dir, { recursive: true });
    for (const [role, paths] of Object.entries(PROTECTED)) {
      for (const [i, out] of paths.entries())
        await expect(write(NAMES[i % NAMES.length], dir, out), out).rejects.toThrow(`would touch ${role}`);
    }
    expect(await fs.readdir(dir, { recursive: true })).toEqual(before);
    for (const out of ['marts', 'duckdb', 'statement', 'dbt/out', 'source.duckdb2']) await write('folder', dir, out);
  });

  test('is protected from a command that runs elsewhere, and from a project elsewhere', async () => {
    const [dir, elsewhere] = [await tangledProject(), await tempDir()];
    for (const out of ['source.duckdb', 'state/new'])
      await expect(write('baseline', dir, out, { project: elsewhere })).rejects.toThrow('would touch');
    await fs.link(join(dir, 'source.duckdb'), join(elsewhere, 'hard'));
    await expect(write('baseline', elsewhere, 'hard', { project: dir })).rejects.toThrow('would touch a source');
  });

  test('is refused by each command, with --server too', async () => {
    const project = await createProject({}, ONE_ROW);
    await (await project.open()).sync();
    const source = await fs.readFile(join(project.dir, 'source.duckdb'));
    for (const args of [
      ['changes', 'baseline', '--out', 'source.duckdb'],
      ['changes', 'baseline', '--out', '.tiptoe/store.duckdb', '--server', await stalledServer()],
      ['changes', 'follow', '--cursor-file', 'source.duckdb.wal'],
      ['export', '--out', '.tiptoe/new'],
    ])
      expect(await project.run(...args), args.join(' ')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('would touch'),
      });
    expect(source.equals(await fs.readFile(join(project.dir, 'source.duckdb')))).toBe(true);
  });
});

describe.each(NAMES)('a %s', (name) => {
  test('replaces an empty file or its own kind, and nothing else', async () => {
    const dir = await tempDir();
    const theirs = { notes: 'mine', word: 'password', rows: ROW, log: `started\n${CLOSING}`, 'full/notes': 'mine' };
    await put(dir, { ...theirs, empty: '' });
    const others = NAMES.filter((other) => other !== name && [other, name].sort().join() !== 'database,folder');
    for (const other of others) await write(other, dir, other);
    for (const out of ['notes', 'word', 'rows', 'log', 'full', 'notes/in', ...others])
      await expect(write(name, dir, out), out).rejects.toMatchObject({ code: 'bad_config' });
    await expect(write(name, '/dev', 'null')).rejects.toThrow('is not a plain file');
    for (const [file, content] of Object.entries(theirs))
      expect(await fs.readFile(join(dir, file), 'utf8')).toBe(content);
    for (const out of ['empty', 'empty', 'x'.repeat(230), 'x'.repeat(230)]) await write(name, dir, out);
    expect(await draftsIn(dir)).toEqual([]);
  });

  test('leaves alone a file that appears while it is written', async () => {
    const dir = await tempDir();
    const fill = (draft) => Promise.all([KINDS[name][1](draft), put(dir, { out: 'mine' })]);
    await expect(write(name, dir, 'out', { fill })).rejects.toMatchObject({ code: 'bad_config' });
    expect([await fs.readdir(dir), await fs.readFile(join(dir, 'out'), 'utf8')]).toEqual([['out'], 'mine']);
  });

  test('has a private draft, and keeps the mode of what it replaces', async () => {
    const dir = await tempDir();
    const fill = async (draft) => (expect(await modeOf(dirname(draft))).toBe('700'), KINDS[name][1](draft));
    await fs.writeFile(join(dir, 'out'), '', { mode: 0o600 });
    await write(name, dir, 'out', { fill });
    expect(await modeOf(dir, 'out')).toBe(name === 'folder' ? '700' : '600');
    const modes = name === 'folder' ? { out: '770', 'out/t.parquet': '400' } : { out: '660' };
    for (const [path, mode] of Object.entries(modes)) await fs.chmod(join(dir, path), mode);
    await write(name, dir, 'out', { fill });
    for (const [path, mode] of Object.entries(modes)) expect(await modeOf(dir, path)).toBe(mode);
  });
});

test('any cursor counts as one, also with a BOM and CRLF', async () => {
  const dir = await tempDir();
  for (const digit of '0123456789abcdef') {
    const cursor = new Cursors('key', 'shop').write(
      { lifetime: digit.repeat(16) },
      { seq: 0, stamp: 0 },
      { filters: {} },
    );
    await put(dir, { cursor: `\ufeff${cursor}\r\n` });
    await write('cursor', dir, 'cursor');
    expect(await fs.readFile(join(dir, 'cursor'), 'utf8')).toBe(`${CURSOR}\n`);
  }
});

/** A daemon that begins a baseline and never ends it. */
async function stalledServer() {
  const server = createServer((_, response) => response.writeHead(200).write('{"snapshot":{"types":[]}}\n'));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => (server.closeAllConnections(), void server.close()));
  return `http://127.0.0.1:${server.address().port}`;
}

test("a killed command's draft is removed by the next, and a live one's is not", async () => {
  const project = await createProject();
  const remote = ['--server', await stalledServer(), '--graph', 'shop'];
  for (const command of quickOrSoak([['export']], [['export'], ['changes', 'baseline']])) {
    const run = project.start([...command, '--out', 'out.duckdb', ...remote]);
    await expect.poll(() => draftsIn(project.dir)).toHaveLength(1);
    for (const draft of await draftsIn(project.dir)) await fs.utimes(join(project.dir, draft), 0, 0);
    await write('baseline', project.dir, 'rows');
    expect(await draftsIn(project.dir)).toEqual([expect.stringContaining(`-${run.child.pid}-`)]);
    await run.stop('SIGKILL');
    await write('baseline', project.dir, 'rows');
    expect(await draftsIn(project.dir)).toEqual([]);
  }
});

test('a draft goes when its process id has a new owner, or when another host has stopped touching it', async () => {
  const dir = await tempDir();
  let ours;
  await write('baseline', dir, 'out', { fill: (draft) => ((ours = dirname(draft)), KINDS.baseline[1](draft)) });
  const reused = ours.replace(/(draft-\d+-)\d+/, '$11');
  const [fresh, stale] = ['abcdef', 'ghijkl'].map((end) => join(dir, `.tiptoe-draft-1-1-00000000-${end}`));
  for (const path of [reused, fresh, stale]) await fs.mkdir(path);
  await fs.utimes(stale, 0, 0);
  await write('baseline', dir, 'out');
  expect([reused, fresh, stale].map((path) => existsSync(path))).toEqual([false, true, false]);
});
