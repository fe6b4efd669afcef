import { defineConfig } from 'vite';

export default defineConfig({
  root: 'src/console',
  // Relative addresses keep the page working under a proxy's path prefix.
  base: './',
  build: {
    outDir: '../../dist/console',
    emptyOutDir: true,
    // The page's Content-Security-Policy allows no data: address.
    assetsInlineLimit: 0,
    modulePreload: false,
    // src/http/page.ts serves these by name.
    rolldownOptions: { output: { entryFileNames: 'page.js', assetFileNames: 'page[extname]' } },
  },
});
