import type { Pollable } from '../client/follow.js';
import { checkWait } from '../feed/query.js';
import { type StoreWatch, watchStore } from '../location/store-watch.js';
import type { ChangesPage, PollQuery } from '../model/feed.js';
import { pause } from '../util/backoff.js';
import { type Connection, connect } from './connect.js';
import type { Flags } from './flags.js';

/** How long the store is kept between two pages: a reader whose output is blocked must not block a sync. */
const IDLE_HOLD_MS = 250;
/** How long it is kept during a catch-up. The gap that follows is longer than the time between two tries at the lock. */
const LONGEST_HOLD_MS = 2000;
const GAP_MS = 200;

/** Polls a feed without keeping an embedded store from others: with no daemon, it waits by polling. */
export class FeedPoller implements Pollable {
  maxWaitSeconds: number | undefined;
  private connection: Connection | undefined;
  private connectedAt = 0;
  private closing: Promise<void> | undefined;
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly flags: Flags,
    private readonly signal: AbortSignal,
  ) {}

  async poll(query: PollQuery): Promise<ChangesPage> {
    let deadline: number | undefined;
    for (let asked = query; ; ) {
      const { page, watch } = await this.pollOnce(asked);
      deadline ??= performance.now() + (query.wait ?? 0) * 1000;
      const leftMs = deadline - performance.now();
      if (!watch || leftMs <= 0) return page;
      if (page.caught_up) await watch(leftMs, this.signal);
      const wait = Math.max(0, Math.floor(deadline - performance.now())) / 1000;
      asked = { ...query, start: undefined, cursor: page.cursor, wait };
    }
  }

  /** Gives `watch` if the waiting is left to this process. */
  private async pollOnce(query: PollQuery): Promise<{ page: ChangesPage; watch: StoreWatch | undefined }> {
    clearTimeout(this.idleTimer);
    const { operations, holdsStore } = await this.connect();
    try {
      if (holdsStore) checkWait(query, (operations.maxWaitSeconds ?? Infinity) * 1000);
      const page = await operations.poll(holdsStore ? { ...query, wait: undefined } : query, { signal: this.signal });
      const watch =
        holdsStore && query.wait && page.blocks.length === 0 ? await watchStore(this.flags.project) : undefined;
      if (holdsStore && page.next_page_token) this.idleTimer = setTimeout(() => void this.disconnect(), IDLE_HOLD_MS);
      else if (holdsStore) await this.disconnect();
      return { page, watch };
    } catch (error) {
      // The daemon may have stopped, and the store be free.
      await this.disconnect();
      throw error;
    } finally {
      this.maxWaitSeconds = operations.maxWaitSeconds;
    }
  }

  private async connect(): Promise<Connection> {
    if (this.connection?.holdsStore && performance.now() - this.connectedAt > LONGEST_HOLD_MS) {
      await this.disconnect();
      await pause(GAP_MS, this.signal);
    }
    if (this.connection) return this.connection;
    await this.closing;
    this.connection = await connect(this.flags, this.signal);
    this.connectedAt = performance.now();
    return this.connection;
  }

  disconnect(): Promise<void> | undefined {
    clearTimeout(this.idleTimer);
    this.closing = this.connection?.close() ?? this.closing;
    this.connection = undefined;
    return this.closing;
  }
}
