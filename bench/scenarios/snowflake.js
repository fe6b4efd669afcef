import { startStandIn } from '../../e2e/support/snowflake/index.js';
import { ROWS, check, medians, ratio, runChild, withProject } from '../measure.js';
import { snowflakeOrdersSql } from '../orders.js';
import { changeFigures } from './changes.js';

export default async function snowflake() {
  const standIn = await startStandIn();
  return withProject(async (project) => {
    await standIn.exec(snowflakeOrdersSql(ROWS));
    const main = {
      adapter: 'snowflake',
      account: 'a',
      user: 'u',
      password: 'p',
      database: 'BENCH',
      warehouse: 'SYNC_WH',
      access_url: standIn.url,
    };
    await project.configure({ targets: { main } });
    const { bareMs, ms, peakMb } = await medians(async () => {
      const bare = await runChild('stream-snowflake', standIn.url);
      check(Number(bare.stdout) === ROWS, 'the driver did not stream every row');
      const { ms, peakMb } = await project.firstLoad(ROWS);
      return { bareMs: bare.ms, ms, peakMb };
    });
    return [
      ratio('First load, 1M rows, Snowflake stand-in', ms, 'the driver alone', bareMs, 1.5, peakMb),
      ...(await changeFigures('Snowflake stand-in', project, (sql) => standIn.exec(sql), ms)),
    ];
  }).finally(() => standIn.stop());
}
