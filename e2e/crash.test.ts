import { readdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { killAt } from './support/kill.js';
import { STORES } from './support/mirror.js';
import { createProject, tempDir } from './support/project.js';
import { seeded } from './support/random.js';
import { Replica } from './support/replica.js';
import { httpTo } from './support/server.js';
import { quickOrSoak, soakTest } from './support/soak.js';
import { warmSources } from './support/warm-sources.js';

beforeEach(warmSources);

const PUBLISH = ['src/store/sql/sql-store.js', 'SqlStore.publish'];
const STATEMENT = { embedded: ['@duckdb/node-api', 'DuckDBConnection.run'], Postgres: ['pg', 'Client.query'] };

/** A project with two tables, whose rows all say which round wrote them. */
async function createRounds(store, rows) {
  const config = await STORES[store]();
  const project = await createProject(
    { ...config, sync: { every: 'off' }, tables: [{ table: '*', key: 'id' }] },
    `create table big as select range::int id, 0 round from range(${rows}); create table small as select 0 id, 0 round`,
  );
  const env = { TMPDIR: await tempDir() };
  vi.stubEnv('TMPDIR', env.TMPDIR);
  const replica = new Replica();
  async function use(work) {
    const location = await project.open();
    return work(location).finally(() => location.close());
  }
  return {
    project,
    env,
    write: (round) => project.sql(`update big set round = ${round}; update small set round = ${round}`),
    scratch: () => (config.store ? readdir(env.TMPDIR) : project.leftovers()),
    sync: () => use((location) => location.sync()),
    use,

    /** The one round that a reader now holds. The replica refuses a gap or a repeat. */
    async mirrored(location) {
      await replica.catchUp(location, { limit: 8192 });
      const all = ['big', 'small'].flatMap((type) => [...replica.rows(type).values()]);
      const rounds = [...new Set(all.map(({ round }) => round))];
      expect([all.length, rounds.length]).toEqual([rows + 1, 1]);
      return rounds[0];
    },
  };
}

describe.each(Object.keys(STORES))('kill -9 on the %s store', (store) => {
  const atCommit = (when) => killAt(when, ...STATEMENT[store], { match: /^COMMIT/, since: PUBLISH });
  const atReply = killAt('before', 'node:net', 'Socket.write', { match: /"rows_read"/ });

  test('before the commit publishes nothing, and after it or before the reply everything, once', async () => {
    const { project, env, write, scratch, sync, use, mirrored } = await createRounds(store, 100);
    const command = (kill) => project.start(['sync', '--json'], { env: { ...env, ...kill } }).exited;
    async function daemon(kill) {
      const { url, token, exited } = await project.serve([], { env: { ...env, ...kill } });
      await expect(httpTo(url, token).post('sync')).rejects.toThrow('fetch failed');
      return exited;
    }
    const points = [
      ['before the commit', command, atCommit('before'), false],
      ['after the commit', command, atCommit('after'), true],
      ['before the reply', daemon, atReply, true],
      // Both stores put the same statements in the one transaction.
    ].slice(0, store === 'embedded' ? 3 : quickOrSoak(1, 3));
    await sync();
    for (const [i, [point, run, kill, isPublished]] of points.entries()) {
      await write(i + 1);
      expect((await run(kill)).signal, point).toBe('SIGKILL');
      await use(async (location) => {
        expect(await mirrored(location), point).toBe(isPublished ? i + 1 : i);
        // Receipts went with the rows, so the next sync reads both tables or neither.
        const table = isPublished ? { outcome: 'skipped' } : { outcome: 'read' };
        expect(await location.sync(), point).toMatchObject({ ok: true, tables: [table, table] });
        expect(await mirrored(location), point).toBe(i + 1);
      });
      expect(await scratch(), point).toEqual([]);
    }
  });

  soakTest('at random moments loses nothing, publishes nothing by halves and leaves no files', async () => {
    const kills = quickOrSoak(2, 100);
    const { project, env, write, scratch, sync, use, mirrored } = await createRounds(store, quickOrSoak(2000, 20_000));
    const random = seeded(store);
    await sync();
    // The moments are shares of the time that one whole run takes here.
    await write(-1);
    const begunAt = performance.now();
    await sync();
    const workMs = performance.now() - begunAt;

    for (let round = 1; round <= kills; round++) {
      const [stale, before] = [await scratch(), await use(mirrored)];
      await write(round);
      const run = project.start(['sync'], { env });
      const hasBegun = async () =>
        run.child.exitCode !== null || (await scratch()).some((name) => !stale.includes(name));
      await expect.poll(hasBegun, { interval: 5 }).toBe(true);
      await sleep((workMs * 1.3 * (round - 1 + random.fraction())) / kills);
      await run.stop('SIGKILL');
      expect([before, round]).toContain(await use(mirrored));
    }
    expect((await sync()).ok).toBe(true);
    expect([await use(mirrored), await scratch()]).toEqual([kills, []]);
  });
});
