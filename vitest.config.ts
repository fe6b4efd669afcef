import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{src,adapters,e2e}/**/*.test.ts'],
    globalSetup: ['e2e/support/temp-setup.ts', 'e2e/support/postgres-setup.ts'],
    setupFiles: ['e2e/support/setup.ts'],
    env: {
      // Without this, importing snowflake-sdk calls cloud metadata addresses.
      SNOWFLAKE_DISABLE_PLATFORM_DETECTION: 'true',
      // Every new Node process would parse them, and no test leaves loopback.
      NODE_EXTRA_CA_CERTS: '',
    },
    // A worker loads the product and its drivers once, for all its files. So a test must undo what it changes.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    // More than the cores, since some tests mostly wait for a timeout or a lock.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    // These only catch a hang: no test asserts on speed.
    testTimeout: process.env.TIPTOE_SOAK ? 3_600_000 : 180_000,
    hookTimeout: 180_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000 } },
  },
});
