import { once } from 'node:events';
import { readFile, symlink, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { readConfig } from '../../src/location/adapters.js';
import { createProject } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';
import { SECRET, outcomesOf, startReceiver } from './support.js';

beforeEach(warmSources);

test("the manual's config and receiver work, and that receiver refuses another secret", async () => {
  const { server } = await startReceiver();
  const { port } = server.address();
  await once(server.close(), 'close');
  const page = (await readFile('docs/webhooks.md', 'utf8')).replaceAll('8080', port);
  const example = (language) => RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'ms').exec(page)[1];
  const project = await createProject();
  await project.sql('create table orders(id int primary key); insert into orders values (1)', 'shop.duckdb');
  await writeFile(join(project.dir, 'tiptoe.yaml'), example('yaml'));
  await writeFile(join(project.dir, 'receiver.mjs'), example('js'));
  await symlink(resolve('node_modules'), join(project.dir, 'node_modules'));
  const receiver = project.start([], { bin: 'receiver.mjs', env: { WEBHOOK_SECRET: SECRET } });
  await receiver.printed(/listening/);

  const wrong = await project.open({ env: { WEBHOOK_SECRET: `whsec_${btoa('another')}` } });
  expect((await wrong.sync()).destinations[0].error).toContain('answered 400');
  const right = await project.open({ env: { WEBHOOK_SECRET: `${SECRET}\n` } });
  expect(outcomesOf(await right.sync())).toEqual(['hooks delivered']);
  await receiver.printed(/^listening\ninsert orders 1\n$/);
});

test('a mistake in a destination is refused by name, with no secret shown, and one from a variable only on use', async () => {
  const { dir } = await createProject();
  async function load(settings, env = {}) {
    const yaml = `targets: { main: { adapter: duckdb, path: a } }\ndestinations:\n  d: { ${settings} }`;
    await writeFile(join(dir, 'tiptoe.yaml'), yaml);
    return (await readConfig(dir, env)).destinations.get('d');
  }
  const hook = `kind: webhook, url: "https://h/HIDDEN", secret: ${SECRET}`;
  const app = 'kind: postgres, url: "postgres://u:HIDDEN@h/d"';
  for (const [settings, problem] of [
    ['url: HIDDEN', 'has no kind'],
    ['kind: kafka', 'kind must be postgres or webhook'],
    ['kind: webhook, url: "ftp://HIDDEN", format: slack', 'url must be an http'],
    ['kind: webhook, url: "https://h/HIDDEN"', 'secret is missing'],
    ['kind: webhook, url: "https://h", secret: whsec_HIDDEN!', 'must be whsec_ and then base64'],
    [`${hook}, headers: { A: Bearer a, HIDDEN }`, 'headers must map each name'],
    [`${hook}, headers: { A: "HIDDEN\\r\\nB: c" }`, 'headers.A must be one line'],
    ['kind: webhook, url: "https://u:1%HIDDEN@h", format: slack', 'write it as %25'],
    [`${hook}, headers: { Webhook-Id: a }`, 'cannot set Webhook-Id'],
    [`${hook}, events: [row]`, 'must be changes or commit or alert'],
    [`${hook}, event: [alert]`, 'Did you mean events?'],
    [`${hook}, tables: `, 'tables has no entries'],
    [`${hook}, max_body: 1GB`, 'from 1kB to 16MB'],
    [`${hook}, max_body: [1]`, 'from 1kB to 16MB'],
    [`${app}, schema: TipToe`, 'keeps for itself'],
    [`${app}, events: [alert]`, 'unknown key destinations.d.events'],
  ]) {
    const { code, message } = await load(settings).catch((error) => error);
    expect([code, message], settings).toEqual(['bad_config', expect.stringContaining(problem)]);
    expect(message).not.toContain('HIDDEN');
  }
  const late = await load('Kind: Webhook, url: "https://h", secret: "${S}", Events: Alert', { S: 'HIDDEN' });
  expect(late).toMatchObject({ kind: 'webhook', branch: 'main', takesAlerts: true });
  expect(late.settings).toThrow(/base64.*The environment variable S gives that value\.$/);
  const header = await load(`${hook}, headers: { A: "Bearer \${T}" }`, { T: 'HIDDEN\nHIDDEN' });
  expect(header.settings).toThrow('headers.A must be one line of ASCII text. The environment variable T gives');
});
