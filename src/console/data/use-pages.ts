import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import type { CallOptions } from '../../model/operations.js';
import { asError, hasCode } from '../../util/errors.js';
import { recall, remember } from './entry.js';
import { useHere } from './here.js';
import { needsSignIn } from './refresher.js';

export interface Pages<Page> {
  /** Those of the last query stay until the next has answered, so that nothing jumps and the focus is kept. */
  pages: Page[];
  error?: Error;
  isLoading: boolean;
  hasMore: boolean;
  /** Loads the next page, or the one that failed. */
  more: () => void;
}

interface State<Page> {
  key?: string;
  epoch?: string;
  pages: Page[];
  error?: Error;
  /** Counts the requests for more. */
  round?: number;
}

const tokenOf = (page: object | undefined) => (page as { next_page_token?: string } | undefined)?.next_page_token;

/** The answer to a query, in as many pages as are asked for. It loads again when the query or `version` changes. */
export function usePages<Query extends object, Page extends object>(
  call: (query: Query, options: CallOptions) => Promise<Page>,
  query: Query,
  version?: unknown,
): Pages<Page> {
  const { refresh, isCutOff, epoch } = useHere();
  const name = JSON.stringify(query);
  const key = JSON.stringify([query, version, epoch]);
  const [state, setState] = useState<State<Page>>({ pages: [] });
  const [round, setRound] = useState(0);
  useEffect(() => {
    const stop = new AbortController();
    const earlier = state.key === key && state.round !== round ? state.pages : [];
    const settle = (next: State<Page>) => !stop.signal.aborted && setState({ key, epoch, round, ...next });
    const load = async (before: Page[]): Promise<Page[]> => {
      const page_token = tokenOf(before.at(-1));
      const pages = [...before, await call(page_token ? ({ page_token } as Query) : query, { signal: stop.signal })];
      return pages.length < Number(recall(name)) && tokenOf(pages.at(-1)) ? load(pages) : pages;
    };
    load(earlier).then(
      (pages) => settle({ pages }),
      (error: unknown) => {
        settle({ pages: earlier, error: asError(error) });
        if (needsSignIn(error)) refresh.now();
      },
    );
    return () => stop.abort();
  }, [key, round]);
  useEffect(() => {
    if (!isCutOff && hasCode(state.error, 'unavailable')) setRound(round + 1);
  }, [isCutOff]);
  const isLoading = state.key !== key || state.round !== round;
  const pages = state.epoch === epoch ? state.pages : [];
  // Back loads as many pages as the reader had.
  useLayoutEffect(() => {
    if (!isLoading && pages.length > 1) remember(name, pages.length);
  }, [isLoading, location.hash]);
  return {
    pages,
    error: isLoading ? undefined : state.error,
    isLoading,
    hasMore: tokenOf(pages.at(-1)) !== undefined,
    more: () => !isLoading && setRound(round + 1),
  };
}
