import { once } from 'node:events';
import { cp, lstat, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { createProject, tempDir } from '../support/project.js';
import { Replica, brief } from '../support/replica.js';
import { runCommand, startCommand } from '../support/resident.js';
import { FOREVER, SHOP, WITH_EDGE, blocksOf, serveHere, serveShop } from '../support/server.js';
import { quickOrSoak } from '../support/soak.js';
import { warmSources } from '../support/warm-sources.js';

beforeEach(warmSources);

const jsonLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function syncedProject(sql = SHOP) {
  const shop = await serveShop(WITH_EDGE, sql);
  const cursor = await shop.head();
  await shop.stop();
  return { project: shop.project, cursor };
}

/** `changes follow --json`, with its `stdout` so far. */
function follow({ dir }, ...args) {
  const follower = { ...startCommand(['changes', 'follow', '--json', ...args], { cwd: dir }), stdout: '' };
  follower.child.stdout.on('data', record);
  onTestFinished(() => void follower.child.stdout.off('data', record));
  function record(text) {
    follower.stdout += text;
  }
  return Object.assign(follower, {
    printed: (pattern) => expect.poll(() => follower.stdout, { interval: 10 }).toMatch(pattern),
    interrupt: () => (follower.child.kill('SIGINT'), follower.exited),
  });
}

/** Takes the store as a command would, and gives it back. */
async function syncOnce(project) {
  const location = await project.open();
  return location.sync().finally(() => location.close());
}

test('every command gives the same with and without a daemon', async () => {
  const { project: alone, cursor } = await syncedProject();
  await alone.sql("update orders set total = 0 where id = 1; update customers set name = 'Al' where id = 1");
  const served = await createProject();
  await cp(alone.dir, served.dir, { recursive: true });
  await serveHere(served);
  const commands = [
    [1, 'verify --json'],
    [0, 'sync --json'],
    [2, 'sync --target nothing'],
    [0, 'status --json'],
    [0, 'doctor'],
    [0, `changes poll --cursor ${cursor} --limit 1 --json`],
    [0, 'changes poll --start beginning --kind node --type orders --op update --op delete'],
    [2, 'changes poll --start beginning --wait 601'],
    [0, 'changes baseline --out rows.ndjson'],
    [0, 'export --out mirror.duckdb --json'],
    [0, 'branch create b'],
    [0, 'branch list --json'],
    [0, 'branch delete b'],
    [0, 'history trim --before 0s'],
    [1, `changes poll --cursor ${cursor}`],
  ];
  // The two stores are copies, so only times differ, and the cursors that hold one.
  const timeless = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{16}\b|\bWy[IJ][\w-]+|\b[\d.]+ ?ms\b/g, '*');
  for (const [code, command] of commands) {
    const [without, through] = await Promise.all(
      [alone, served].map(async (project) => {
        const { code, stdout, stderr } = await project.run(...command.split(' '));
        return { code, text: timeless(`${stdout}|${stderr}`.replaceAll(project.dir, '')) };
      }),
    );
    expect.soft(through, command).toEqual(without);
    expect.soft(without.code, `${command}: ${without.text}`).toBe(code);
  }
});

test('--server with TIPTOE_TOKEN: poll joins split blocks, waits, and keeps what came before a boundary', async () => {
  const shop = await serveShop({ server: { actors: { app: { token: 'app-token', allow: 'read' } } } });
  const cwd = await tempDir();
  const poll = (token, ...args) =>
    runCommand(['changes', 'poll', '--server', shop.url, '--json', ...args], { cwd, env: { TIPTOE_TOKEN: token } });
  expect(await poll('wrong')).toMatchObject({ code: 1, stdout: '' });
  const waiting = poll('app-token', '--wait', String(FOREVER), '--limit', '1');
  await shop.parked(1);
  await shop.commit('update orders set total = 0');
  const page = (await shop.as('app-token').poll({ start: `after:${shop.first}` })).body;
  expect(JSON.parse((await waiting).stdout)).toEqual(page);

  await shop.commit('alter table orders drop column total');
  const stopped = await poll('app-token', '--start', `after:${shop.first}`);
  expect([stopped.code, JSON.parse(stopped.stdout)]).toEqual([1, { ...page, caught_up: false }]);
  expect(stopped.stderr).toContain('schema=continue');
});

test('with no daemon, follow and poll --wait block neither a sync nor a daemon that starts', async () => {
  const { project, cursor } = await syncedProject();
  const file = join(project.dir, 'cursor');
  await writeFile(file, `\ufeff${cursor}\r\n`);
  const follower = follow(project, '--cursor-file', file);
  const poller = project.json('changes', 'poll', '--cursor', cursor, '--wait', String(FOREVER));
  await project.sql("insert into customers values (3, 'Cy')");
  await syncOnce(project);
  expect(blocksOf(await poller)).toEqual([['insert customers 3']]);
  await follower.printed(/"Cy"/);

  const shop = await serveHere(project);
  await shop.parked(1);
  await shop.commit("insert into customers values (4, 'Di')");
  await follower.printed(/"Di"/);
  await shop.stop();
  await project.sql("insert into customers values (5, 'Ed')");
  await syncOnce(project);
  await follower.printed(/"Ed".*\n/);
  const { code, stdout } = await follower.interrupt();
  expect([code, jsonLines(stdout).map(brief)]).toEqual([0, [3, 4, 5].map((id) => `insert customers ${id}`)]);
  const saved = (await readFile(file, 'utf8')).trim();
  expect(await (await project.open()).poll({ cursor: saved })).toMatchObject({ blocks: [], caught_up: true });
});

test.for([
  ['whose output nobody reads', 4000, '1000', (follower) => follower.child.stdout.pause()],
  ...quickOrSoak([], [['that is far behind', 100_000, '1', () => {}]]),
])('a follower %s does not block a sync', async ([, rows, limit, hinder]) => {
  const { project } = await syncedProject(`${SHOP}; insert into customers select i, 'x' from range(3, ${rows}) r(i)`);
  const follower = follow(project, '--start', 'beginning', '--limit', limit);
  await once(follower.child.stdout, 'data');
  hinder(follower);
  const { commit } = await syncOnce(project);
  expect(follower.stdout.split('\n').length).toBeLessThan(rows);
  follower.child.stdout.resume();
  expect([commit, (await follower.interrupt()).code]).toEqual([null, 0]);
});

test('baseline writes through a link, prints its cursor, and replaces nothing that is not a file', async () => {
  const { project, cursor } = await syncedProject();
  const [file, link, folder] = ['rows.ndjson', 'link', 'folder'].map((name) => join(project.dir, name));
  await writeFile(file, '');
  await symlink(file, link);
  await mkdir(folder);
  expect(await project.run('changes', 'baseline', '--out', link)).toMatchObject({ code: 0, stdout: `${cursor}\n` });
  expect((await lstat(link)).isSymbolicLink()).toBe(true);
  expect((await Replica.fromBaseline(await readFile(file, 'utf8'))).rows('orders').size).toBe(2);
  expect(await project.run('changes', 'baseline', '--out', folder)).toMatchObject({ code: 2, stdout: '' });
});
