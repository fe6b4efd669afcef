import { parseArgs } from 'node:util';
import { startStandIn } from './index.js';

const { values } = parseArgs({ options: { port: { type: 'string', default: '8085' } } });
const standIn = await startStandIn({ port: Number(values.port) });
console.log(`Snowflake stand-in listening on ${standIn.url} (any login; warehouse SYNC_WH)`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, standIn.stop);
