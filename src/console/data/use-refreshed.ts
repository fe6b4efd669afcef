import { useEffect, useState } from 'preact/hooks';
import { Refresher } from './refresher.js';
import { useVisible } from './use-visible.js';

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

/** Keeps a value fresh while the tab is shown. It holds on to the first `load`: give the component a new key for another. */
export function useRefreshed<Value>(load: () => Promise<Value>, everyMs: number): Refreshed<Value> {
  const [state, setState] = useState<Omit<Refreshed<Value>, 'refresh'>>({});
  const [refresh] = useState(() => new Refresher(load, everyMs, (next) => setState((last) => ({ ...last, ...next }))));
  const isVisible = useVisible();
  useEffect(() => {
    if (isVisible) refresh.resume();
    return () => refresh.pause();
  }, [isVisible]);
  return { ...state, refresh };
}
