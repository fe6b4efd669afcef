import type { ServerSettings } from '../config/schema.js';
import { checkWait } from '../feed/query.js';
import { TiptoeError } from '../model/errors.js';
import type { Access, Actor } from './access.js';

const DEFAULT_WAITERS_PER_ACTOR = 1000;

export interface Caller {
  actor: Actor;
  authorization: string | undefined;
  /** Aborts when the connection closes. */
  signal: AbortSignal;
}

/** Budgets for reads and for waiters, apart, so that neither can crowd out the other. */
export class Admission {
  readonly refused = { reads: 0, waiters: 0 };
  private reads = 0;
  private waiters = 0;
  private readonly waitersOf = new Map<string, number>();

  constructor(
    private readonly limits: ServerSettings,
    private readonly access: Access,
  ) {}

  async read<Answer>(work: () => Promise<Answer>): Promise<Answer> {
    const release = this.holdRead();
    try {
      return await work();
    } finally {
      release();
    }
  }

  holdRead(): () => void {
    if (this.reads >= this.limits.max_reads) {
      this.refused.reads++;
      throw new TiptoeError('too_many_requests', 'Too many reads are under way.', { retryAfterSeconds: 1 });
    }
    this.reads++;
    return () => this.reads--;
  }

  /** A read that may wait. What the caller was allowed when it began may have been withdrawn by its end. */
  async poll<Answer>(
    caller: Caller,
    graph: string,
    query: { wait?: number; page_token?: string },
    work: () => Promise<Answer>,
  ) {
    if (checkWait(query, this.limits.max_wait) === 0) return this.read(work);
    const release = this.holdWait(caller.actor.name);
    try {
      return await work();
    } finally {
      release();
      await this.access.authorize(caller.authorization, 'read', graph);
    }
  }

  private holdWait(actor: string): () => void {
    const { max_waiters, max_waiters_per_actor, max_wait } = this.limits;
    // With no actors every caller is the same one, and the default share would hide max_waiters.
    const share = max_waiters_per_actor ?? (this.access.admitsAnyone ? Infinity : DEFAULT_WAITERS_PER_ACTOR);
    const held = this.waitersOf.get(actor) ?? 0;
    if (this.waiters >= max_waiters || held >= share) {
      this.refused.waiters++;
      throw new TiptoeError('too_many_requests', 'Too many readers are waiting', {
        hint: 'Poll without wait, or try later.',
        retryAfterSeconds: Math.max(1, Math.ceil(max_wait / 1000)),
      });
    }
    this.waiters++;
    this.waitersOf.set(actor, held + 1);
    return () => {
      this.waiters--;
      this.waitersOf.set(actor, (this.waitersOf.get(actor) ?? 1) - 1);
    };
  }
}
