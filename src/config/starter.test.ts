import { expect, test } from 'vitest';
import { starterConfig } from './starter.js';

test.each([
  'postgres://app:/Xy9Secret@db/shop',
  'postgres://app:2024#Secret@db/shop',
  'postgres://app:2024?Secret@db/shop',
  'snowflake://me:12/Secret@acct/DB/S',
  'snowflake://me:a@b/Secret@acct/DB/S',
])('a password that lacks its percent-encoding is refused: %s', async (url) => {
  await expect(starterConfig('.', url, undefined)).rejects.toThrow(/^(?!.*Secret).*Percent-encode/);
});

test.each(['postgres://app@db/shop@2024', 'postgres://db:5432/shop?user=me@corp'])(
  'an @ that cannot end a password is kept: %s',
  async (url) => {
    expect((await starterConfig('.', url, undefined)).text).toContain(url);
  },
);
