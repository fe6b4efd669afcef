import { runSql } from '../../e2e/support/duckdb.js';
import { ROWS, medians, ratio, runChild, withProject } from '../measure.js';
import { ordersSql } from '../orders.js';
import { changeFigures } from './changes.js';

export default () =>
  withProject(async (project) => {
    await runSql(project.file, ordersSql('orders', ROWS));
    const { bareMs, ms, peakMb } = await medians(async () => {
      const bare = await runChild('export-duckdb', project.file, project.dir);
      const { ms, peakMb } = await project.firstLoad(ROWS);
      return { bareMs: bare.ms, ms, peakMb };
    });
    return [
      ratio('First load, 1M rows, DuckDB source', ms, 'bare export', bareMs, 3.5, peakMb),
      ...(await changeFigures('DuckDB', project, (sql) => runSql(project.file, sql), ms)),
    ];
  });
