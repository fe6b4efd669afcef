import {
  type BackendFactory,
  type Job,
  PostgresConnection,
  type PostgresConnectionOptions,
  PostgresQueueBackend,
  Queue,
  Worker,
} from 'bullmq';
import type { ClientBase } from 'pg';
import { pause } from '../../model/backoff.js';
import { TiptoeError, messageOf } from '../../model/errors.js';
import type { Log } from '../../model/log.js';

const SCHEMA = 'tiptoe_queue';
const SESSION_SETTINGS = [
  `SET search_path = ${SCHEMA}`,
  "SET default_transaction_isolation = 'read committed'",
  // A daemon that is paused while it migrates must not keep the others from starting.
  "SET idle_in_transaction_session_timeout = '10s'",
].join(';');
const PATIENCE_MS = 15_000;
const RETRY_MS = 1000;
const LONGEST_SLEEP_SECONDS = 8;
const COMPLAIN_EVERY_MS = 30_000;
/** The largest count that the queue's columns hold. */
const ENDLESS = 2 ** 31 - 1;

const OPTIONS = {
  connection: {},
  // A dead daemon's job is free after the lock's time and at most two checks: 12 s.
  lockDuration: 6000,
  lockRenewTime: 2000,
  stalledInterval: 3000,
  maxStalledCount: ENDLESS,
  runRetryDelay: RETRY_MS,
  drainDelay: LONGEST_SLEEP_SECONDS,
  // A handler throws only when it was cut off, so its job is tried again, by any daemon.
  defaultJobOptions: { attempts: ENDLESS, backoff: RETRY_MS, stackTraceLimit: 1, removeOnComplete: true },
  // Nothing reads them.
  streams: { events: { maxLen: 1 } },
};

type Backend = PostgresQueueBackend;
export type TargetQueue = Queue<unknown, unknown, string, unknown, unknown, string, Backend, PostgresConnectionOptions>;
/** The signal aborts when another daemon may have the job. */
export type Handler = (job: Job<unknown, unknown>, signal: AbortSignal) => Promise<unknown>;

/** One pool and one listening session for all of a daemon's queues, none of which may close them. */
class SharedConnection extends PostgresConnection {
  override async getListenClient() {
    const client = await super.getListenClient();
    (client as unknown as ClientBase).setMaxListeners(0);
    return client;
  }

  override close(): Promise<void> {
    return Promise.resolve();
  }

  end(): Promise<void> {
    return super.close();
  }
}

class TargetWorker extends Worker<unknown, unknown, string, Backend, number, PostgresConnectionOptions> {
  /** BullMQ would sleep for an hour, and nothing announces a job that waited behind a daemon's last one. */
  override get maximumBlockTimeout(): number {
    return LONGEST_SLEEP_SECONDS;
  }

  /** BullMQ pauses only after a refused connection, and would hammer a server that is starting up. */
  protected override moveToActive(token: string, name?: string) {
    return super.moveToActive(token, name).catch(async (error: unknown) => {
      if (!this.closing) await pause(RETRY_MS);
      throw error;
    });
  }
}

/**
 * A BullMQ queue for each target, which hands out one job at a time. A daemon works only on the queues of the targets that
 * it can sync, so it never meets a job that is not for it.
 */
export class Queues {
  private readonly connection: SharedConnection;
  private readonly queues = new Map<string, TargetQueue>();
  private readonly workers: TargetWorker[] = [];
  private readonly backend: BackendFactory<Backend, PostgresConnectionOptions> = (name, options) =>
    new PostgresQueueBackend(this.connection, name, options);
  private complainedAt = -Infinity;

  constructor(
    url: string,
    private readonly log: Log,
  ) {
    const config = {
      connectionString: url,
      schema: SCHEMA,
      migrate: true,
      application_name: 'tiptoe-queue',
      max: 4,
      keepAlive: true,
      connectionTimeoutMillis: PATIENCE_MS,
      query_timeout: PATIENCE_MS,
      // BullMQ names its schema in `options`, which those of the URL would replace.
      onConnect: (client: ClientBase) => client.on('error', () => undefined).query(SESSION_SETTINGS),
    };
    this.connection = new SharedConnection(config).setMaxListeners(0);
  }

  /** Makes or migrates the queue's tables, under a lock. */
  async open(): Promise<void> {
    await this.connection.waitUntilReady();
  }

  of(graph: string, target: string): TargetQueue {
    const name = [graph, target].map(encodeURIComponent).join('/');
    const known = this.queues.get(name);
    if (known) return known;
    const queue: TargetQueue = new Queue(name, OPTIONS, this.backend);
    this.queues.set(name, queue.on('error', this.complain));
    return queue;
  }

  work({ name }: TargetQueue, handler: Handler): void {
    // BullMQ makes a signal only for a function of three parameters.
    const processor = (job: Job<unknown, unknown>, _token?: string, signal?: AbortSignal) =>
      handler(job, signal as AbortSignal);
    const worker = new TargetWorker(name, processor, OPTIONS, this.backend);
    worker.on('error', this.complain).on('lockRenewalFailed', () => worker.cancelAllJobs());
    this.workers.push(worker);
  }

  /** In an outage every queue fails at once, again and again. */
  readonly complain = (error: unknown): void => {
    if (performance.now() - this.complainedAt < COMPLAIN_EVERY_MS) return;
    this.complainedAt = performance.now();
    this.log.warn({}, `The job queue is in trouble: ${messageOf(error)}`);
  };

  /** Waits for the workers and for the connection's other `users`. A job that cannot be handed back in time is left to lose its lock. */
  async close(withinMs: number, users: Promise<void>[]): Promise<void> {
    const closed = new AbortController();
    const late = pause(withinMs, closed.signal);
    await Promise.race([late, Promise.allSettled([...users, ...this.workers.map((worker) => worker.close())])]);
    await Promise.race([late, this.connection.end().catch(this.complain)]);
    closed.abort();
  }
}

export function queueUnavailable(cause: unknown): TiptoeError {
  return new TiptoeError('unavailable', `The job queue in the Postgres store cannot be used: ${messageOf(cause)}`, {
    hint: 'Check the server and the `store` URL.',
    cause,
  });
}
