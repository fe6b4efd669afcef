import { setTimeout as sleep } from 'node:timers/promises';
import { runSql } from '../../e2e/support/duckdb.js';
import { check, medians, ratio, runChild, timed, withProject } from '../measure.js';
import { ordersSql } from '../orders.js';

export default () =>
  withProject(async (project) => {
    await runSql(
      project.file,
      `BEGIN; ${Array.from({ length: 1000 }, (_, i) => ordersSql(`orders_${i}`, 100)).join('')} COMMIT`,
    );
    // A file written in the last two seconds has no source token.
    await sleep(2000);
    const { bareMs, ms, peakMb } = await medians(async () => {
      const bare = await runChild('export-duckdb', project.file, project.dir);
      const { ms, peakMb } = await project.firstLoad(100_000);
      return { bareMs: bare.ms, ms, peakMb };
    });
    const idle = await project.withDaemon(async (daemon) => {
      await daemon.sync();
      const figures = await medians(async () => {
        const { ms, result } = await timed(daemon.sync);
        check(
          result.tables.every(({ outcome }) => outcome === 'skipped'),
          'an idle sync read a table',
        );
        return { ms };
      }, 15);
      return { ...figures, ...(await daemon.gauge()) };
    });
    return [
      ratio('First load, 1,000 tables of 100 rows', ms, 'bare export', bareMs, 3, peakMb),
      ratio('… idle, in a running daemon', idle.ms, 'first load', ms, 0.02, idle.peakMb),
    ];
  });
