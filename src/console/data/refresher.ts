import { backoffMs } from '../../util/backoff.js';
import { asError, hasCode } from '../../util/errors.js';

/** However fast commits come. */
const SHORTEST_GAP_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 15_000;

export type Loaded<Value> = { value: Value; error: undefined } | { error: Error };

export interface Pace<Value> {
  everyMs: number;
  /** Whether a value is about to change, so that the next load comes early. */
  isPassing?: (value: Value) => boolean;
}

/** Loads one thing again and again, and never twice at once. */
export class Refresher<Value> {
  private timer: ReturnType<typeof setTimeout> | undefined;
  private startedAtMs = -Infinity;
  private dueAtMs = Infinity;
  private failures = 0;
  private passing = 0;
  private isLoading = false;
  private isStopped = false;

  constructor(
    private readonly load: () => Promise<Value>,
    private readonly pace: Pace<Value>,
    private readonly tell: (loaded: Loaded<Value>) => void,
  ) {}

  readonly now = () => this.loadBy(0);
  readonly soon = () => this.loadBy(this.startedAtMs + SHORTEST_GAP_MS);

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  private loadBy(atMs: number): void {
    this.dueAtMs = Math.min(this.dueAtMs, atMs);
    clearTimeout(this.timer);
    if (this.isStopped || this.isLoading || this.dueAtMs === Infinity) return;
    this.timer = setTimeout(() => void this.run(), Math.max(0, this.dueAtMs - Date.now()));
  }

  private async run(): Promise<void> {
    this.isLoading = true;
    this.startedAtMs = Date.now();
    this.dueAtMs = Infinity;
    const { everyMs, isPassing } = this.pace;
    let pauseMs;
    try {
      const value = await this.load();
      this.tell({ value, error: undefined });
      this.failures = 0;
      this.passing = isPassing?.(value) ? this.passing + 1 : 0;
      pauseMs = this.passing > 0 ? backoffMs(this.passing, FIRST_RETRY_MS, everyMs) : everyMs;
    } catch (error) {
      this.tell({ error: asError(error) });
      pauseMs = needsSignIn(error) ? Infinity : backoffMs(++this.failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    }
    this.isLoading = false;
    this.loadBy(Date.now() + pauseMs);
  }
}

/** The client calls it `bad_config` when a token could not even be sent. */
export function needsSignIn(error: unknown): boolean {
  return hasCode(error, 'unauthorized', 'bad_config');
}
