import { runSql } from '../../e2e/support/duckdb.js';
import { ROWS, check, getJson, median, medians, ratio, timed, withProject } from '../measure.js';
import { ordersSql } from '../orders.js';

const PAGES_COMPARED = 10;

/** One reader, page after page, parsing each. */
async function drain({ graph }, limit) {
  const pagesMs = [];
  let changes = 0;
  for (let place = `start=beginning&limit=${limit}`; place; ) {
    const { ms, result } = await timed(() => getJson(`${graph}/changes?${place}`));
    pagesMs.push(ms);
    changes += result.blocks[0].changes.length;
    place = result.next_page_token && `page_token=${result.next_page_token}`;
  }
  check(changes === ROWS, `the feed gave ${changes} changes`);
  const [firstMs, lastMs] = [pagesMs.slice(0, PAGES_COMPARED), pagesMs.slice(-PAGES_COMPARED - 1, -1)].map(median);
  return { ms: pagesMs.reduce((sum, ms) => sum + ms), firstMs, lastMs };
}

export default () =>
  withProject(async (project) => {
    await runSql(project.file, ordersSql('orders', ROWS));
    const load = await medians(async () => ({ ms: (await project.firstLoad(ROWS)).ms }));
    return project.withDaemon(async (daemon) => {
      const large = await medians(() => drain(daemon, 8192));
      const usual = await medians(() => drain(daemon, 1000));
      const { peakMb } = await daemon.gauge();
      return [
        ratio('Draining a 1M-change commit over HTTP, limit=8192', large.ms, 'first load', load.ms, 2, peakMb),
        ratio('… at the default limit', usual.ms, 'first load', load.ms, 2, peakMb),
        ratio('… its last pages', usual.lastMs, 'its first pages', usual.firstMs, 1.25),
      ];
    });
  });
