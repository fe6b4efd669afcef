import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { serveHere } from '../support/server.js';
import { snowflakeProject } from '../support/snowflake/project.js';

const UNKNOWN = { state: 'unknown', error: expect.stringContaining('no answer within 3 s') };
const warehouseOf = ({ targets }) => targets[0].warehouse;
const config = { live: true, sync: { every: 'off' } };

/** Takes connections and never answers. */
async function silentUrl() {
  const server = createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The command must also end, with nothing left to wait for. The driver would keep it for minutes. */
async function commandsWarehouse(project) {
  return warehouseOf(JSON.parse((await project.run('status', '--json')).stdout));
}

test('while a login hangs, the command and /status answer with the warehouse unknown', async () => {
  const target = { access_url: await silentUrl() };
  const [own, served] = [
    await snowflakeProject('select 1', { ...config, target }),
    await snowflakeProject('select 1', { ...config, target }),
  ];
  const daemon = await serveHere(served);
  const answers = await Promise.all([commandsWarehouse(own), daemon.client.status().then(warehouseOf)]);
  expect(answers).toMatchObject([{ ...UNKNOWN, name: 'sync_wh' }, UNKNOWN]);
});

test('while statements and a sync hang, every request is answered, and they do not pile up', async () => {
  const project = await snowflakeProject('create table t (id int)', config);
  const { standIn } = project;
  const daemon = await serveHere(project);
  await daemon.graph.sync();
  let hung = 0;
  let release;
  const released = new Promise((resolve) => (release = resolve));
  onTestFinished(() => release());
  standIn.inject('before', { times: Infinity, run: () => (hung++, released) });
  const sync = daemon.post('sync');
  await expect.poll(() => hung).toBeGreaterThan(0);
  const beside = await snowflakeProject('select 1', { ...config, target: { access_url: standIn.url } });
  const ask = () => daemon.client.status().then(warehouseOf);
  const answers = await Promise.all([commandsWarehouse(beside), ...Array.from({ length: 20 }, ask)]);
  expect(answers).toMatchObject(Array(21).fill(UNKNOWN));
  expect(hung).toBeLessThan(6);
  release();
  expect([(await sync).body.ok, (await ask()).error]).toEqual([true, null]);
});
