import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { expect, onTestFinished, test } from 'vitest';
import { createProject } from '../support/project.js';
import { serveHere } from '../support/server.js';
import { ON_REQUEST, SHOP, headline } from './support.js';
import { expectText, useBrowser } from '../support/browser.js';

const visit = useBrowser();

test('behind a path prefix, each token signs in and sees what it is allowed', async () => {
  const tokenFor = (action) => `secret-for-${action}-0123456789`;
  const shown = { read: ['Commits', 'Rows', 'Diff', 'Graph'], status: [], query: ['SQL'], sync: [] };
  const actor = (action) => [action, { token: tokenFor(action), allow: [action], graphs: ['shop'] }];
  const jwt = { public_key_path: 'key.pem', issuer: 'issuer', audience: 'tiptoe' };
  const project = await createProject(
    { ...ON_REQUEST, server: { jwt, actors: Object.fromEntries(Object.keys(shown).map(actor)) } },
    SHOP,
  );
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  await writeFile(join(project.dir, 'key.pem'), publicKey.export({ type: 'spki', format: 'pem' }));
  const stranger = await new SignJWT({ iss: 'issuer', aud: 'tiptoe', sub: 'stranger' })
    .setProtectedHeader({ alg: 'EdDSA' })
    .setExpirationTime('1h')
    .sign(privateKey);
  const daemon = await serveHere(project);
  const sessionOf = async (token) => (await daemon.as(token).get('/page/session')).body;
  expect(await sessionOf(undefined)).toMatchObject({ code: 'unauthorized' });
  expect(await sessionOf(stranger)).toEqual({
    actor: 'stranger',
    allow: [],
    graphs: [],
    erasureMark: '',
    branches: [],
  });
  expect(await sessionOf(tokenFor('sync'))).toMatchObject({ graphs: ['shop'], branches: [] });
  const proxy = createServer((asked, answer) => {
    const { method, headers } = asked;
    const onward = request(
      daemon.url + asked.url.replace('/ops/tiptoe', ''),
      { method, headers, agent: false },
      (got) => got.pipe(answer.writeHead(got.statusCode, got.headers)),
    );
    asked.pipe(onward).on('error', () => answer.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());

  const page = await visit(`http://127.0.0.1:${proxy.address().port}/ops/tiptoe/?from=chat`);
  expect((await page.locator('.sign-in form').boundingBox()).y).toBeGreaterThan(0);
  const signIn = async (token) => {
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
  };
  await signIn('wrong');
  await expectText(page.getByRole('alert'), 'That token was not accepted.');
  await signIn(stranger);
  await expectText(page.getByRole('main'), '“stranger” is allowed nothing');
  for (const [action, tabs] of Object.entries(shown)) {
    await page.button('Sign out').click();
    await signIn(tokenFor(action));
    await page.card(action === 'query' ? 'SQL' : 'Summary').waitFor();
    expect(await page.locator('.tabs a').allTextContents()).toEqual(['Overview', ...tabs]);
    expect(await page.card('Tables').count()).toBe(action === 'status' ? 1 : 0);
    expect(await page.button('Sync now').count()).toBe(action === 'sync' ? 1 : 0);
  }
  await page.reload();
  await page.button('Sign out').click();
  await page.getByLabel('Token').waitFor();
  expect(await page.evaluate('sessionStorage.length + localStorage.length + document.cookie')).toBe('0');
  expect([page.url(), ...page.asked].join()).not.toContain('secret');
});

test("the owner's link signs the page in, in a new tab or an open one, and leaves no token in the address", async () => {
  const shop = await serveHere(await createProject(ON_REQUEST, SHOP), { noAuth: false });
  const page = await visit(await shop.signInLink());
  await expectText(headline(page), 'Not synced yet');
  expect(page.url()).toBe(`${shop.url}/`);

  await page.button('Sign out').click();
  await expectText(page.getByRole('main'), 'tiptoe token');
  await page.goto(`${await shop.signInLink()}&graph=shop`);
  await expectText(headline(page), 'Not synced yet');
  expect(page.url()).toBe(`${shop.url}/#graph=shop`);
  expect(page.asked.join()).not.toContain('tiptoe_');
});
