import { runSql } from '../../e2e/support/duckdb.js';
import { ROWS, amount, medians, ratio, withProject } from '../measure.js';
import { ordersSql } from '../orders.js';

const loadOf = (rows) =>
  withProject(async (project) => {
    await runSql(project.file, ordersSql('orders', rows));
    return medians(async () => {
      const { ms, peakMb } = await project.firstLoad(rows);
      return { ms, peakMb };
    });
  });

export default async function scale() {
  const [small, large] = [await loadOf(ROWS), await loadOf(10 * ROWS)];
  return [
    ratio('First load, 10M rows', large.ms, '1M rows', small.ms, 12, large.peakMb),
    amount('… peak memory, the higher of the two', Math.max(small.peakMb, large.peakMb), 700, 'MB'),
  ];
}
