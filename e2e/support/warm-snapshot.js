// Plain JavaScript, since a test's process uses it on the source, and a resident on the built code.
import { copyFileSync, existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';

/** Gives a `Snapshot.take` that copies in this process, when `inTurn` lets it, and attaches the copy to a warm instance. */
export function warmTake({ Snapshot, readHeader, openDuckdb, quoteName, quoteText }, inTurn = (work) => work()) {
  const { take } = Snapshot;
  const idle = [];

  /** What `Snapshot` needs of an instance, for a file that is attached to one which was there. */
  async function attach(path) {
    const name = quoteName(basename(path, '.duckdb'));
    const instance = (await idle.pop()) ?? (await openDuckdb(':memory:', { threads: '1' }));
    const own = await instance.connect();
    await own.run(`ATTACH ${quoteText(path)} AS ${name} (READ_ONLY)`);
    return {
      async connect() {
        const connection = await instance.connect();
        await connection.run(`USE ${name}`);
        return connection;
      },
      closeSync: () => idle.push(own.run(`DETACH ${name}; SET threads = 1`).then(() => (own.closeSync(), instance))),
    };
  }

  return async function takeWarm(path, settings, context, signal) {
    if (settings.read !== 'copy' || settings.memory_limit) return take(path, settings, context, signal);
    const takenAt = new Date();
    const scratchDir = await context.makeScratchDir();
    const opened = join(scratchDir, basename(path));
    try {
      await inTurn(() =>
        ['', '.wal'].forEach((end) => existsSync(path + end) && copyFileSync(path + end, opened + end)),
      );
      const { writer } = await readHeader(opened, path);
      const place = { path, opened, scratchDir, projectDir: context.projectDir };
      return new Snapshot(await attach(opened), place, undefined, settings.statement_timeout_seconds, takenAt, writer);
    } catch {
      // A file that is missing or broken gets the adapter's own error.
      await rm(scratchDir, { recursive: true, force: true });
      return take(path, settings, context, signal);
    }
  };
}
