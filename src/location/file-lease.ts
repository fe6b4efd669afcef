import { lstat, readdir, rm, utimes } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pause } from '../util/backoff.js';
import { digest } from '../util/digest.js';
import { LEASE_MS, leaseWaitMs } from '../util/lease-timing.js';
import { clearAbandoned, makeWorkFolder } from '../util/work-folders.js';

/**
 * A lease among the processes that take turns with an embedded store, and that holds while none has the store. Each contender
 * makes a claim and then looks for others, so two can both step back but never both go on. Gives the function that ends it.
 */
export async function leaseInFolder(dir: string, name: string, signal: AbortSignal): Promise<() => Promise<void>> {
  const prefix = `.lease-${digest(name)}-`;
  for (let looks = 1; ; looks++) {
    signal.throwIfAborted();
    const claim = await makeWorkFolder(dir, prefix);
    const withdraw = () => rm(claim, { recursive: true, force: true });
    const rivals = (await readdir(dir)).filter((entry) => entry.startsWith(prefix) && entry !== basename(claim));
    if (!(await Promise.all(rivals.map((rival) => isRenewed(join(dir, rival))))).includes(true)) {
      if (rivals.length > 0) await clearAbandoned(dir, prefix, LEASE_MS.lasts);
      const renew = () => void utimes(claim, new Date(), new Date()).catch(() => undefined);
      const renewal = setInterval(renew, LEASE_MS.renewEvery).unref();
      return () => (clearInterval(renewal), withdraw());
    }
    await withdraw();
    // A killed holder's lease need not run out.
    await clearAbandoned(dir, prefix, LEASE_MS.lasts);
    await pause(leaseWaitMs(looks) * (0.5 + Math.random()), signal);
  }
}

async function isRenewed(claim: string): Promise<boolean> {
  const found = await lstat(claim).catch(() => undefined);
  return found !== undefined && Math.abs(Date.now() - found.mtimeMs) < LEASE_MS.lasts;
}
