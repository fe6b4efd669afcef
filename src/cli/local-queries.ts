import type { QuerySettings } from '../config/schema.js';
import { DAEMON_HAS_STARTED } from '../deliver/context.js';
import { readConfig } from '../location/adapters.js';
import { findDaemon } from '../location/daemon-file.js';
import { storePlace } from '../location/stores.js';
import { MAIN_BRANCH } from '../model/protocol.js';
import { Queries, type QueryTarget } from '../query/queries.js';
import type { Flags } from './flags.js';
import { withOwnMirror } from './own-mirror.js';

/** Runs queries in this command when there is no daemon to ask. It holds the store only to spool, so no sync has to wait. */
export class LocalQueries {
  private settings: QuerySettings | undefined;
  private readonly queries = new Queries(() => this.settings as QuerySettings);

  /** Gives undefined, and runs nothing, if a daemon is to be asked instead. */
  async run<Result>(
    flags: Flags,
    signal: AbortSignal,
    work: (queries: Queries, target: QueryTarget) => Promise<Result>,
  ): Promise<Result | undefined> {
    if (flags.server !== undefined) return undefined;
    const config = await readConfig(flags.project);
    const { dir } = storePlace(config);
    if (dir !== undefined && (await findDaemon(dir))) return undefined;
    this.settings = config.feed.query;
    const target: QueryTarget = {
      key: JSON.stringify([flags.graph ?? config.name, flags.branch ?? MAIN_BRANCH]),
      async withMirror(use) {
        const used = await withOwnMirror(flags, signal, async (mirror) => ({
          result: await use(mirror),
        }));
        if (!used) throw DAEMON_HAS_STARTED;
        return used.result;
      },
    };
    return work(this.queries, target).catch((error: unknown) => {
      if (error === DAEMON_HAS_STARTED) return undefined;
      throw error;
    });
  }

  close(): Promise<void> {
    return this.queries.close();
  }
}
