import { adapterConformance } from '../../e2e/support/adapter-conformance.js';
import { startStandIn } from '../../e2e/support/snowflake/index.js';
import { settingsFor } from '../../e2e/support/snowflake/source.js';
import adapter from './index.js';

adapterConformance('snowflake', {
  has: ['readRelationTokens', 'scanBuckets', 'readWarehouseState'],
  async start() {
    const standIn = await startStandIn();
    await standIn.exec('create database shop');
    return { ...standIn, open: (context) => adapter.open(settingsFor(standIn), context) };
  },
});
