import { setImmediate } from 'node:timers/promises';
import type { LimitFunction } from 'p-limit';
import { PAGE_BYTES } from '../model/protocol.js';
import type { Branch, Store } from '../store/store.js';
import { type Onward, type Page, type ReadOptions, type Span, readPage } from './page.js';

/** Enough to keep a reader busy while the store is asked for more. */
const PAGES_AHEAD = 4;
const MOST_PAGES_HELD = 16;
const HELD_MS = 2000;
/** Only a very long row makes a page larger, and the next ones may be as long. */
const LARGEST_FOLLOWED_BYTES = 2 * PAGE_BYTES;

interface Answer {
  /** A socket would copy a string for each reader of a crowd. */
  bytes: Buffer;
  onward: Onward | undefined;
}

/** Readers at one place, such as the waiters that one commit wakes, share one read. One that pages finds its next page ready. */
export class PageReads {
  readonly stats = { pageReads: 0 };
  private readonly inFlight = new Map<string, Promise<Answer>>();
  private readonly held = new Map<string, { read: Promise<Answer>; expiry: NodeJS.Timeout }>();

  constructor(
    private readonly store: Store,
    private readonly inTurn: LimitFunction,
    private readonly textOf: (branch: Branch, span: Span, page: Page) => string,
  ) {}

  async first(branch: Branch, span: Span, cursor?: string): Promise<Buffer> {
    const key = keyOf(branch, span, cursor);
    return (await this.shared(key, () => this.read(branch, span, { cursor }))).bytes;
  }

  /** For a reader that came with a page token. It gets one page ahead, and more once it has come for that one in time. */
  async next(branch: Branch, span: Span): Promise<Buffer> {
    const key = keyOf(branch, span);
    const keepsUp = this.held.has(key);
    const answer = await this.shared(key, () => this.take(key) ?? this.read(branch, span, {}));
    // A page that cannot be read tells its reader so when it is asked for.
    this.readAhead(branch, answer, keepsUp).catch(() => undefined);
    return answer.bytes;
  }

  private shared(key: string, read: () => Promise<Answer>): Promise<Answer> {
    const answer = this.inFlight.get(key) ?? read().finally(() => this.inFlight.delete(key));
    this.inFlight.set(key, answer);
    return answer;
  }

  private async readAhead(branch: Branch, from: Answer, keepsUp: boolean): Promise<void> {
    let answer: Answer | undefined = from;
    for (let left = keepsUp ? PAGES_AHEAD : 1; left > 0; left--) {
      if (!answer?.onward || answer.bytes.length > LARGEST_FOLLOWED_BYTES) return;
      const { rest, spare }: Onward = answer.onward;
      // Answers go out first.
      await setImmediate();
      const key = keyOf(branch, rest);
      const held = this.held.get(key);
      held?.expiry.refresh();
      answer = await (held?.read ?? this.inFlight.get(key) ?? this.hold(key, branch, rest, keepsUp ? { spare } : {}));
    }
  }

  private hold(key: string, branch: Branch, span: Span, options: ReadOptions): Promise<Answer> | undefined {
    if (this.held.size >= MOST_PAGES_HELD) return undefined;
    const read = this.read(branch, span, options);
    const drop = () => void this.take(key);
    this.held.set(key, { read, expiry: setTimeout(drop, HELD_MS).unref() });
    read.catch(drop);
    return read;
  }

  private take(key: string): Promise<Answer> | undefined {
    const held = this.held.get(key);
    clearTimeout(held?.expiry);
    this.held.delete(key);
    return held?.read;
  }

  private read(branch: Branch, span: Span, options: ReadOptions): Promise<Answer> {
    return this.inTurn(async () => {
      this.stats.pageReads++;
      const page = await readPage(this.store, branch, span, options);
      return {
        bytes: Buffer.from(this.textOf(branch, span, page)),
        onward: 'rest' in page ? { rest: page.rest, spare: page.spare } : undefined,
      };
    });
  }
}

/** With the floor in it, so that nothing read before a trim is served after it. */
function keyOf(branch: Branch, span: Span, cursor?: string): string {
  return JSON.stringify([branch.lifetime, branch.floorSeq, span, cursor]);
}
