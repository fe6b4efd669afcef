import { readdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { STORES } from './support/mirror.js';
import { createProject, tempDir } from './support/project.js';
import { seeded } from './support/random.js';
import { Replica } from './support/replica.js';

const ROWS = 20_000;
const ROUNDS = Number(process.env.TIPTOE_KILLS ?? 5);

describe.each(Object.keys(STORES))('kill -9 on the %s store', (store) => {
  test.each(['sync', 'serve'])(
    'of %s loses nothing, publishes nothing by halves and leaves no files',
    async (command) => {
      const config = await STORES[store]();
      const project = await createProject(
        { ...config, tables: [{ table: '*', key: 'id' }] },
        `create table big as select range::int id, 0 round from range(${ROWS}); create table small as select 0 id, 0 round`,
      );
      const env = { TMPDIR: await tempDir() };
      const scratch = () => (config.store ? readdir(env.TMPDIR) : project.leftovers());
      const random = seeded(`${store} ${command}`);
      const replica = new Replica();
      const roundsOf = (type) => [...new Set([...replica.rows(type).values()].map(({ round }) => round))];
      async function catchUp() {
        const location = await project.open();
        await replica.catchUp(location, { limit: 8192 });
        await location.close();
      }

      /** Starts a run, and comes back when it has begun to work. */
      async function begin(args) {
        const stale = await scratch();
        const run = project.start(args, { env });
        const hasBegun = async () => (await scratch()).some((name) => !stale.includes(name));
        await expect.poll(hasBegun, { interval: 5 }).toBe(true);
        return run;
      }

      // The moments are shares of the time that one whole run takes here.
      const whole = await begin(['sync']);
      const begunAt = performance.now();
      expect((await whole.exited).code).toBe(0);
      const workMs = performance.now() - begunAt;

      for (let round = 1; round <= ROUNDS; round++) {
        await project.sql(`update big set round = ${round}; update small set round = ${round}`);
        const run = await begin(command === 'sync' ? ['sync'] : ['serve', '--listen', '127.0.0.1:0']);
        await sleep((workMs * 1.3 * (round - 1 + random.fraction())) / ROUNDS);
        await run.stop('SIGKILL');
        await catchUp();
        expect([replica.rows('big').size, roundsOf('big')]).toEqual([ROWS, roundsOf('small')]);
      }

      expect((await project.start(['sync'], { env }).exited).code).toBe(0);
      await catchUp();
      expect([roundsOf('big'), roundsOf('small'), await scratch()]).toEqual([[ROUNDS], [ROUNDS], []]);
    },
  );
});
