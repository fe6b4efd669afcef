import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{src,adapters,e2e}/**/*.test.ts'],
    globalSetup: ['e2e/support/postgres-setup.ts'],
    // Without this, importing snowflake-sdk calls cloud metadata addresses.
    env: { SNOWFLAKE_DISABLE_PLATFORM_DETECTION: 'true' },
    // Much of the time goes to waiting for other processes, so two cores can carry two files.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    // These only catch a hang: no test asserts on speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000 } },
  },
});
