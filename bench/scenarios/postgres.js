import { query, startCluster } from '../../e2e/support/postgres.js';
import { ROWS, medians, ratio, runChild, withProject } from '../measure.js';
import { ordersSql } from '../orders.js';
import { changeFigures } from './changes.js';

export default async function postgres() {
  const cluster = await startCluster({ fsync: true });
  const { url } = cluster;
  return withProject(async (project) => {
    await query(url, ordersSql('orders', ROWS));
    await query(url, 'VACUUM ANALYZE orders');
    await query(url, 'CHECKPOINT');
    await project.configure({ targets: { main: { adapter: 'postgres', url } } });
    const { bareMs, ms, peakMb } = await medians(async () => {
      const bare = await runChild('export-postgres', url, project.dir);
      const { ms, peakMb } = await project.firstLoad(ROWS);
      return { bareMs: bare.ms, ms, peakMb };
    });
    return [
      ratio('First load, 1M rows, Postgres source', ms, 'bare export', bareMs, 2, peakMb),
      ...(await changeFigures('Postgres', project, (sql) => query(url, sql), ms)),
    ];
  }).finally(() => cluster.destroy());
}
