import { useEffect, useRef, useState } from 'preact/hooks';
import type { SyncReport } from '../../model/report.js';
import { asError } from '../../util/errors.js';
import { useHere } from '../data/here.js';

export type SyncState =
  | { step: 'idle' | 'checking' | 'syncing' }
  | { step: 'asking'; plan: SyncReport }
  | { step: 'ended'; result: SyncReport | Error; endedAtMs: number };

const IDLE: SyncState = { step: 'idle' };

export const isBad = (result: SyncReport | Error) => result instanceof Error || !result.ok;

export function useSync() {
  const { client, place, overview, refresh, isCutOff, head } = useHere();
  const { branch: target, status } = place;
  const [state, setState] = useState(IDLE);
  const ended = useRef<{ at: number; check?: string | null | undefined }>({ at: Infinity });
  const dryRun = () => client.sync({ target, now: true, dry_run: true });
  const end = (result: SyncReport | Error) => {
    ended.current = { at: performance.now() };
    setState({ step: 'ended', result, endedAtMs: Date.now() + overview.clockAheadMs });
    refresh.now();
  };
  const fail = (error: unknown) => end(asError(error));

  const sync = () => {
    setState({ step: 'syncing' });
    client.sync({ target, now: true }).then(end, fail);
  };

  const start = () => {
    // A dry run costs a source with no warehouse as much as a check does, and there is nothing to warn of.
    if (status?.last_check_at && !status.warehouse) {
      sync();
      return;
    }
    setState({ step: 'checking' });
    dryRun().then((plan) => {
      if (plan.warehouse?.would_wake === true || plan.warehouse?.would_pass_budget) setState({ step: 'asking', plan });
      else sync();
    }, fail);
  };

  // A question must stay true while it is open, and someone else may read the tables or resume the warehouse meanwhile.
  useEffect(() => {
    const update = (plan: SyncReport) => setState((last) => (last.step === 'asking' ? { ...last, plan } : last));
    if (state.step === 'asking') dryRun().then(update, refresh.now);
  }, [head, status?.warehouse?.state]);

  // A bad result goes once the trouble has, and any result once a later sync has checked the source.
  const isWell = !isCutOff && status?.ok !== false;
  useEffect(() => {
    if (isWell) setState((last) => (last.step === 'ended' && isBad(last.result) ? IDLE : last));
  }, [isWell]);
  // The first status since the end has this sync's own check. The browser's clock is too rough to tell it by.
  const check = status?.last_check_at;
  if (ended.current.check === undefined && overview.askedAt >= ended.current.at) ended.current.check = check;
  const isOvertaken = state.step === 'ended' && ended.current.check !== undefined && ended.current.check !== check;

  return { state: isOvertaken ? IDLE : state, start, sync, close: () => setState(IDLE) };
}
