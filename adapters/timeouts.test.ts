import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { openProbe } from '../e2e/support/adapter-conformance.js';
import { sharedMirrors } from '../e2e/support/mirror.js';
import { DUCKDB_TARGET } from '../e2e/support/project.js';
import { settingsFor } from '../e2e/support/snowflake/source.js';
import { warmSources } from '../e2e/support/warm-sources.js';
import snowflake from './snowflake/index.js';

const openMirror = sharedMirrors();

test('a DuckDB view that never ends fails alone', async () => {
  warmSources();
  const mirror = await openMirror(
    `create view endless as with recursive r(n) as (select 1 union all select n from r where sleep_ms(20) is null) select n from r where n = 0;
     create table t as select 1 as id`,
    { targets: { main: { ...DUCKDB_TARGET, statement_timeout_seconds: 2 } }, tables: ['endless', 't'] },
  );
  expect((await mirror.sync()).tables).toMatchObject([
    { outcome: 'failed', error: expect.stringMatching(/within 2 s.*statement_timeout_seconds/) },
    { inserted: 1 },
  ]);
});

test('a Snowflake login whose answer trickles for ever is given up', async () => {
  const server = createServer((_, response) => {
    const drip = setInterval(() => response.write(' '), 50);
    response.on('close', () => clearInterval(drip));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const settings = settingsFor({ url: `http://127.0.0.1:${server.address().port}` }, { stall_timeout_seconds: 1 });
  const probe = await openProbe((context) => snowflake.open(settings, context));
  onTestFinished(probe.close);
  await expect(probe.list()).rejects.toThrow(/login within 2 s.*stall_timeout_seconds/);
});
