import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from './chromium.js';

/** Apt may have to fetch the browser first. */
const LAUNCH_TIMEOUT_MS = 600_000;
/** Just enough for the wide layout, since every pixel is drawn by the processor. */
const WIDE = { width: 1000, height: 500 };

/**
 * One Chromium for the file. Gives `visit(url)`, which opens a fresh tab, and fails the test if the page throws, breaks its
 * Content-Security-Policy, opens an alert or asks for anything outside `url`. The tab's `asked` lists what it did ask for.
 */
export function useBrowser() {
  let browser, window;
  beforeAll(async () => {
    browser = await launchChromium();
    window = await browser.newContext({ viewport: WIDE });
  }, LAUNCH_TIMEOUT_MS);
  afterAll(() => browser?.close());

  return async function visit(url, { fakeClock = false, ...options } = {}) {
    // A tab costs less than a window, but a clock and other options belong to a whole window.
    const isPlain = !fakeClock && Object.keys(options).length === 0;
    const page = await (isPlain ? window.newPage() : browser.newPage({ viewport: WIDE, ...options }));
    page.setDefaultTimeout(60_000);
    const asked = [];
    const faults = [];
    const base = new URL('.', url).href;
    page.on('request', (request) => {
      if (request.url().startsWith(base)) asked.push(request.url().slice(base.length));
      else faults.push(`asked for ${request.url()}`);
    });
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('dialog', (dialog) => (faults.push(`alert: ${dialog.message()}`), dialog.dismiss()));
    page.on(
      'console',
      (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    if (fakeClock) await page.clock.install();
    await page.goto(url);
    return Object.assign(page, {
      asked,
      button: (name) => page.getByRole('button', { name }),
      card: (name) => page.getByRole('region', { name, exact: true }),
      link: (name) => page.getByRole('link', { name, exact: /^[A-Z]\w+$/.test(name) }),
    });
  };
}

/** Waits until the element's text holds this. */
export function expectText(locator, text) {
  return expect.poll(async () => (await locator.allTextContents()).join('\n'), { interval: 120 }).toContain(text);
}
