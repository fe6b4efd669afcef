import { fileURLToPath } from 'node:url';
import { runSql } from '../../e2e/support/duckdb.js';
import { ROWS, check, getJson, median, percentile, ratio, timed, withProject } from '../measure.js';
import { ordersSql } from '../orders.js';

export const COUNTER = { adapter: fileURLToPath(new URL('../children/counter-adapter.js', import.meta.url)) };
const POLLS = 2000;

async function pollTimes({ graph }, goesOn = (count) => count < POLLS) {
  const { cursor } = await getJson(`${graph}/changes`);
  const times = [];
  while (goesOn(times.length)) {
    const { ms, result } = await timed(() => getJson(`${graph}/changes?cursor=${cursor}`));
    check(result.cursor === cursor, 'a poll was not caught up');
    times.push(ms);
  }
  return times;
}

export default () =>
  withProject(async (project) => {
    await runSql(project.file, ordersSql('orders', ROWS));
    await project.configure({ targets: { main: COUNTER, large: { adapter: 'duckdb', path: 'source.duckdb' } } });
    return project.withDaemon(async (daemon) => {
      const commit = async (count) => {
        for (let i = 0; i < count; i++) check((await daemon.sync()).commit, 'a sync made no commit');
      };
      await commit(10);
      // Until both ends have been compiled, a poll is slower for that reason alone.
      await pollTimes(daemon, (count) => count < 3 * POLLS);
      const baseMs = median(await pollTimes(daemon));
      let isPublishing = true;
      const [during] = await Promise.all([
        pollTimes(daemon, () => isPublishing),
        daemon.sync({ target: 'large' }).finally(() => (isPublishing = false)),
      ]);
      await commit(9990);
      const later = await pollTimes(daemon);
      const base = 'after 10 commits';
      return [
        ratio('A caught-up poll after 10,000 commits', median(later), base, baseMs, 2),
        ratio('… p99', percentile(later, 0.99), base, baseMs, 10),
        ratio('A caught-up poll during a sync of 1M rows', median(during), base, baseMs, 2),
        ratio('… p99', percentile(during, 0.99), base, baseMs, 10),
      ];
    });
  });
