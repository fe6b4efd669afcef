import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { installDebianPackage } from './system-packages.js';

/** Without these, Chromium calls its maker's hosts as it starts. */
const QUIET = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--disable-gpu',
  '--no-first-run',
];
/** Fewer processes, and no emulated graphics card. */
const LEAN = ['--in-process-gpu', '--enable-features=NetworkServiceInProcess2', '--disable-software-rasterizer'];

/** Chromium without its windows and services. It draws pages alike, in half of the processor time. */
const SHELL = 'chromium-headless-shell';

function onPath(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return names.flatMap((name) => folders.map((dir) => join(dir, name))).find(existsSync);
}

export function launchChromium() {
  const executablePath =
    process.env.TIPTOE_TEST_CHROMIUM ||
    onPath(SHELL, 'chromium', 'chromium-browser') ||
    (installDebianPackage(SHELL) && onPath(SHELL));
  if (!executablePath)
    throw new Error(`Install Chromium (apt-get install ${SHELL}), or name it in TIPTOE_TEST_CHROMIUM.`);
  return chromium.launch({ executablePath, args: [...QUIET, ...LEAN] });
}
