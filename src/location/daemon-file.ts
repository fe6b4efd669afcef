import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** How commands find the daemon that holds an embedded store. Whoever can read it could read the store too. */
export interface DaemonFile {
  url: string;
  store_id: string;
  secret: string;
}

const FILE = 'daemon.json';
const HEALTH_TIMEOUT_MS = 2000;

export async function writeDaemonFile(storeDir: string, content: DaemonFile): Promise<void> {
  const draft = join(storeDir, `${FILE}.new`);
  await writeFile(draft, JSON.stringify(content), { mode: 0o600 });
  await rename(draft, join(storeDir, FILE));
}

export function removeDaemonFile(storeDir: string): Promise<void> {
  return rm(join(storeDir, FILE), { force: true });
}

async function readDaemonFile(storeDir: string): Promise<DaemonFile> {
  return JSON.parse(await readFile(join(storeDir, FILE), 'utf8')) as DaemonFile;
}

/** The daemon, if it is up. After a crash its port may be another program's, which must not be sent the secret. */
export async function findDaemon(storeDir: string): Promise<DaemonFile | undefined> {
  try {
    const daemon = await readDaemonFile(storeDir);
    const response = await fetch(`${daemon.url}/readyz`, { signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) });
    const { store_id } = (await response.json()) as Partial<DaemonFile>;
    return store_id === daemon.store_id ? daemon : undefined;
  } catch {
    return undefined;
  }
}

/** Sends each request to whichever daemon holds the store by then: one that restarts has a new secret, and maybe a new port. */
export function fetchFromDaemon(storeDir: string, first: DaemonFile): typeof fetch {
  let daemon: DaemonFile | undefined = first;
  return async (input, init) => {
    const written = await readDaemonFile(storeDir).catch(() => undefined);
    if (written?.secret !== daemon?.secret) daemon = await findDaemon(storeDir);
    if (!daemon) throw new Error('the daemon has stopped');
    const { pathname, search } = new URL(input instanceof Request ? input.url : input);
    const headers = new Headers(init?.headers);
    headers.set('authorization', `Bearer ${daemon.secret}`);
    return fetch(daemon.url + pathname + search, { ...init, headers });
  };
}
