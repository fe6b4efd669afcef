import { pause } from '../../util/backoff.js';
import { LEASE_MS, leaseWaitMs } from '../../util/lease-timing.js';
import type { Queryable } from '../sql/engine.js';
import type { LeaseWait } from '../store.js';

const EXPIRY = `now() + interval '${LEASE_MS.lasts} milliseconds'`;
/** It is on in transactions that come through a pooler, whose backends come and go whatever the holder does. */
export const POOLED_SETTING = 'tiptoe.pooled';
const HOLDER = `CASE current_setting('${POOLED_SETTING}', true) WHEN 'on' THEN 0 ELSE pg_backend_pid() END`;
// A killed holder's direct connections go with it, which frees its lease without waiting for the expiry.
const LIVE = 'expires_at > now() AND (pid = 0 OR pid IN (SELECT pid FROM pg_stat_get_activity(NULL)))';

export const LEASES_TABLE = `CREATE UNLOGGED TABLE leases (
  ticket BIGSERIAL PRIMARY KEY, name TEXT NOT NULL, since BIGINT NOT NULL, pid INTEGER NOT NULL, expires_at TIMESTAMPTZ NOT NULL)`;

/** A queue of tickets for each name, on the server's clock. The lowest live ticket holds the lease, so no waiter starves. */
export class Leases {
  constructor(private readonly db: Queryable) {}

  async lease(name: string, { signal, onWait }: LeaseWait): Promise<() => Promise<void>> {
    // Under the lock, every lower ticket is committed before this one is drawn. So the look that follows cannot miss one.
    const [{ ticket } = { ticket: 0 }] = await this.db.query<{ ticket: number }>(
      `WITH turn AS MATERIALIZED (SELECT pg_advisory_xact_lock('leases'::regclass::integer, hashtext($1))),
         dead AS (DELETE FROM leases WHERE name = $1 AND expires_at <= now())
       INSERT INTO leases (name, since, pid, expires_at) SELECT $1, $2::bigint, ${HOLDER}, ${EXPIRY} FROM turn RETURNING ticket`,
      [name, Date.now()],
    );
    // One that has expired stays so. Its holder goes on without it, and may then be refused when it publishes.
    const renew = `UPDATE leases SET pid = ${HOLDER}, expires_at = ${EXPIRY} WHERE ticket = ${ticket} AND expires_at > now()`;
    const renewal = setInterval(() => void this.db.query(renew).catch(() => undefined), LEASE_MS.renewEvery).unref();
    const release = async () => {
      clearInterval(renewal);
      await this.db.query(`DELETE FROM leases WHERE ticket = ${ticket}`).catch(() => undefined);
    };
    try {
      const ahead = `SELECT FROM leases WHERE name = $1 AND ticket < ${ticket} AND ${LIVE}`;
      for (let looks = 1; (await this.db.query(ahead, [name])).length > 0; looks++) {
        if (looks === 1) onWait?.();
        await pause(leaseWaitMs(looks), signal);
        signal.throwIfAborted();
      }
      return release;
    } catch (error) {
      await release();
      throw error;
    }
  }

  async leasedSince(name: string): Promise<number | null> {
    const sql = `SELECT since FROM leases WHERE name = $1 AND ${LIVE} ORDER BY ticket LIMIT 1`;
    return (await this.db.query<{ since: number }>(sql, [name]))[0]?.since ?? null;
  }
}
