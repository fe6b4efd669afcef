import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.js';
import { missingVariables } from './account.js';

const problem = missingVariables();
if (problem) {
  console.error(problem);
  process.exit(1);
}

export default defineConfig({ test: { ...shared.test, include: ['e2e/live/*.live.ts'] } });
