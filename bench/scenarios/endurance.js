import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { COUNTER, amount, withProject } from '../measure.js';

const SYNCS = 10_000;
const SAMPLE_EVERY = 100;

async function storeBytes(dir) {
  const names = (await readdir(dir)).filter((name) => name.startsWith('store.duckdb'));
  const sizes = await Promise.all(
    names.map((name) =>
      stat(join(dir, name)).then(
        ({ size }) => size,
        () => 0,
      ),
    ),
  );
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** Every fifth sync commits, and history is kept for a few seconds. Sizes rise and fall with checkpoints, so peaks are compared. */
export default () =>
  withProject(async (project) => {
    await project.configure({ targets: { main: { ...COUNTER, change_every: 5 } }, history: '5s' });
    const samples = await project.withDaemon(async (daemon) => {
      const taken = [];
      for (let i = 1; i <= SYNCS; i++) {
        await daemon.sync();
        if (i % SAMPLE_EVERY === 0)
          taken.push({ ...(await daemon.gauge()), store: await storeBytes(join(project.dir, '.tiptoe')) });
      }
      return taken;
    });
    const peak = (quarter, name) =>
      Math.max(
        ...samples
          .slice((quarter * samples.length) / 4, ((quarter + 1) * samples.length) / 4)
          .map((sample) => sample[name]),
      );
    const flat = (work, name, scale, unit) => ({
      ...amount(work, peak(3, name) / scale, (peak(1, name) / scale) * 1.2, unit),
      baseline: `${+(peak(1, name) / scale).toFixed(1)} ${unit}, in the second quarter`,
    });
    return [
      flat('A daemon in the last quarter of 10,000 syncs: heap', 'heapUsed', 2 ** 20, 'MB'),
      flat('… resident memory', 'rss', 2 ** 20, 'MB'),
      flat('… open files and sockets', 'descriptors', 1, 'handles'),
      flat('… the store', 'store', 2 ** 20, 'MB'),
    ];
  });
