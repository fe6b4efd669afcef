import { setMaxListeners } from 'node:events';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as Sdk from 'snowflake-sdk';

// The driver sleeps on timers that nothing can clear, for minutes in all, and a prefetched chunk that is not JSON is an
// uncaught exception. No option changes that, so each session gets a driver whose HTTP client retries, checks chunks and can
// be stopped. This is the only file that reaches inside the package, whose version is pinned.

const RETRY_DELAYS_MS = [250, 500, 1000, 2000];

interface Answer {
  error: (Error & { code?: string }) | null;
  response?: { statusCode: number } | null;
  body?: unknown;
}

interface Request {
  url: string;
  params?: object;
  /** Set for the download of a result chunk. */
  gzip?: boolean;
  useSnowflakeRetryMiddleware?: boolean;
  callback(error: Answer['error'], response: Answer['response'], body: unknown): unknown;
}

interface HttpClient {
  request(request: Request): { abort(): void } | undefined;
}

type HttpClientClass = new (config: unknown) => HttpClient;

function loadPart(path: string): unknown {
  return createRequire(import.meta.url)(`snowflake-sdk/dist/lib/${path}.js`);
}

/** Loads the driver, which takes most of a second. Once `stopped` fires, it sends nothing more and answers no call. */
export function loadDriver(stopped: AbortSignal, log: (message: string) => void): typeof Sdk {
  // Loading would otherwise call cloud metadata addresses. Workload identity names its provider, and needs no detection.
  process.env.SNOWFLAKE_DISABLE_PLATFORM_DETECTION = 'true';
  process.env.SF_TELEMETRY_DISABLE_CONNECTION_SHAPE ??= 'true';
  process.env.SNOWFLAKE_DISABLE_MINICORE ??= 'true';
  setMaxListeners(0, stopped);
  const assemble = loadPart('core') as (parts: object) => typeof Sdk;
  const { driverName, driverVersion } = loadPart('util') as Record<string, string>;
  const { NodeHttpClient } = loadPart('http/node') as { NodeHttpClient: HttpClientClass };
  const driver = assemble({
    httpClientClass: class extends NodeHttpClient {
      override request(request: Request): undefined {
        // The driver would report every commit time as a loss of precision, though it is read as text. Nothing awaits the answer.
        if (request.url.endsWith('/telemetry/send')) return;
        deliver(request, (attempt) => super.request(attempt), stopped).catch((error: unknown) => {
          if (!stopped.aborted) log(`The driver refused an answer: ${String(error)}`);
        });
      }
    },
    loggerClass: loadPart('logger/node'),
    client: { name: driverName, version: driverVersion, environment: process.versions },
  });
  driver.configure({
    logLevel: 'WARN',
    customLogger: { error: log, warn: log, info: log, debug: log, trace: log },
  });
  return driver;
}

/** A statement that is sent again keeps its request id, so Snowflake runs it once. */
async function deliver(request: Request, send: HttpClient['request'], stopped: AbortSignal): Promise<void> {
  let answer = await attempt(request, send, stopped);
  for (const [i, delayMs] of RETRY_DELAYS_MS.entries()) {
    if (!isTransient(answer)) break;
    await sleep(delayMs, undefined, { signal: stopped });
    const params = request.gzip ? request.params : { ...request.params, retryCount: i + 1 };
    answer = await attempt({ ...request, params }, send, stopped);
  }
  if (request.gzip && (answer.error ?? isTransient(answer))) {
    // The one code that the driver does not retry by itself.
    const problem = answer.error?.message ?? `HTTP ${answer.response?.statusCode ?? 0}`;
    answer = { error: Object.assign(new Error(problem), { code: 'ERR_CANCELED' }) };
  }
  await request.callback(answer.error, answer.response, answer.body);
}

async function attempt(request: Request, send: HttpClient['request'], stopped: AbortSignal): Promise<Answer> {
  stopped.throwIfAborted();
  const answer = await new Promise<Answer>((resolve) => {
    const abort = () => sent?.abort();
    const sent = send({
      ...request,
      useSnowflakeRetryMiddleware: false,
      callback(error, response, body) {
        stopped.removeEventListener('abort', abort);
        resolve({ error, response, body });
      },
    });
    stopped.addEventListener('abort', abort);
  });
  stopped.throwIfAborted();
  const isChunk = request.gzip && answer.response?.statusCode === 200;
  return isChunk && !holdsRows(answer.body) ? { error: new Error('a chunk of the result is damaged') } : answer;
}

function isTransient({ error, response }: Answer): boolean {
  // A request that timed out has already had all the patience that the settings allow.
  if (error) return error.code !== 'ECONNABORTED';
  const status = response?.statusCode ?? 0;
  return status >= 500 || status === 408 || status === 429;
}

function holdsRows(body: unknown): boolean {
  try {
    const rows = JSON.parse(`[${String(body)}]`) as unknown[];
    return rows.length > 0 && rows.every(Array.isArray);
  } catch {
    return false;
  }
}
