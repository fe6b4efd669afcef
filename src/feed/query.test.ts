import { expect, test } from 'vitest';
import { checkWait } from './query.js';

test('a wait of just max_wait is allowed, though its seconds are no exact float', () => {
  expect(checkWait({ wait: 16.1 }, 16_100)).toBeGreaterThanOrEqual(16_100);
  expect(() => checkWait({ wait: 16.101 }, 16_100)).toThrow('above max_wait');
});
