import { useEffect, useState } from 'preact/hooks';
import { type Pace, Refresher } from './refresher.js';

export interface Refresh {
  now: () => void;
  soon: () => void;
}

export interface Refreshed<Value> {
  /** The last one that loaded. It stays through an error. */
  value?: Value;
  error?: Error | undefined;
  refresh: Refresh;
}

/** Keeps a value fresh. It holds on to the first `load`: give the component a new key for another. */
export function useRefreshed<Value>(load: () => Promise<Value>, pace: Pace<Value>): Refreshed<Value> {
  const [state, setState] = useState<Omit<Refreshed<Value>, 'refresh'>>({});
  const [refresh] = useState(() => new Refresher(load, pace, (next) => setState((last) => ({ ...last, ...next }))));
  useEffect(() => {
    refresh.now();
    return () => refresh.stop();
  }, []);
  return { ...state, refresh };
}
