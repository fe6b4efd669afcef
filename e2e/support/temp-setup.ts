import { chmod, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Vitest's global setup: a temporary folder for the run, since caches outlive the stores that tests drop. */
export default async function setup() {
  const dir = await mkdtemp(join(tmpdir(), 'tiptoe-tests-'));
  // Postgres runs as another user.
  await chmod(dir, 0o1777);
  process.env.TMPDIR = dir;
  return () => rm(dir, { recursive: true, force: true });
}
