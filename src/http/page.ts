import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { z } from 'zod';
import type { App } from './context.js';

const BUILT = join(createRequire(import.meta.url).resolve('tiptoe-sync/package.json'), '../dist/console');

const FILES = [
  { url: '/', file: 'index.html', type: 'text/html' },
  { url: '/page.js', file: 'page.js', type: 'text/javascript' },
  { url: '/page.css', file: 'page.css', type: 'text/css' },
  { url: '/page.svg', file: 'page.svg', type: 'image/svg+xml' },
];

const HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'Referrer-Policy': 'same-origin',
};

/** The operator's page. Its files are public and hold no data. */
export function addPageRoutes(app: App): void {
  const schema = { hide: true, querystring: z.strictObject({}) };
  for (const { url, file, type } of FILES) {
    app.get(url, { schema }, async (_, reply) => {
      const body = await readFile(join(BUILT, file));
      return reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(body);
    });
  }
  // The page learns of `read` and `status` by using them, but it must not start a sync to learn whether it may.
  app.get('/page/may-sync', { schema, config: { action: 'sync' } }, ({ actor }) => ({ graphs: actor.graphs }));
}
