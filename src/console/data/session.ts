import type { ServerAddress } from '../../client/transport.js';

const ANSWER_TIMEOUT_MS = 60_000;

/** The daemon answers wherever the page came from, a proxy's path prefix included. */
const url = new URL('.', location.href).href;
const tokenKey = `tiptoe token for ${url}`;

export function savedToken(): string | undefined {
  return sessionStorage.getItem(tokenKey) ?? undefined;
}

export function saveToken(token: string | undefined): void {
  if (token === undefined) sessionStorage.removeItem(tokenKey);
  else sessionStorage.setItem(tokenKey, token);
}

/** The token of a sign-in link. It is taken out of the address, as is any query, so that no copied link holds either. */
export function takeLinkedToken(): string | undefined {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get('token');
  fragment.delete('token');
  if (token !== null || location.search)
    history.replaceState(null, '', fragment.size > 0 ? `${url}#${fragment.toString()}` : url);
  if (token === null) return undefined;
  saveToken(token);
  return token;
}

export function serverFor(token: string | undefined): ServerAddress {
  return { url, token, fetch: fetchForPage };
}

/**
 * A read waits while the tab is hidden, and so does the loop or the load that it is part of. It has a time limit, since one that
 * hangs would leave old facts on show as if they were fresh. A sync may take as long as it needs.
 */
const fetchForPage: typeof fetch = async (address, init) => {
  if (init?.method !== 'GET') return fetch(address, init);
  while (document.hidden) await new Promise((go) => document.addEventListener('visibilitychange', go, { once: true }));
  const signals = [AbortSignal.timeout(ANSWER_TIMEOUT_MS), ...(init.signal ? [init.signal] : [])];
  return fetch(address, { ...init, signal: AbortSignal.any(signals) });
};
