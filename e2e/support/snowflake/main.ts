import { parseArgs } from 'node:util';
import { connectToStandIn } from './driver.js';
import { startStandIn } from './index.js';

const { values } = parseArgs({ options: { port: { type: 'string', default: '8085' }, send: { type: 'string' } } });
const port = Number(values.port);

if (values.send === undefined) {
  const standIn = await startStandIn({ port });
  console.log(`Snowflake stand-in listening on ${standIn.url} (any login; warehouse SYNC_WH)`);
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, standIn.stop);
} else {
  const writer = await connectToStandIn({ url: `http://127.0.0.1:${port}` }, { warehouse: 'LOAD_WH' });
  // The stand-in takes one statement at a time, as Snowflake does.
  for (const sql of values.send.match(/(?:'(?:\\.|[^'\\])*'|"[^"]*"|[^;])+/g) ?? []) {
    if (sql.trim()) console.table(await writer.query(sql));
  }
  await writer.close();
}
