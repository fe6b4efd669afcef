import { backoffMs } from './backoff.js';

/** A holder may miss three renewals before it loses its lease. */
export const LEASE_MS = { renewEvery: 2000, lasts: 8000 };

/** How long a contender waits after its nth look at a lease that is taken. */
export const leaseWaitMs = (looks: number) => backoffMs(looks, 10, 250);
