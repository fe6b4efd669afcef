import type { ChangesPage } from '../model/feed.js';
import { Client, type ClientOptions } from './client.js';
import type { FollowOptions } from './follow.js';

export { type ErrorCode, TiptoeError } from '../model/errors.js';
export type * from '../model/wire.js';
export { Client, type ClientOptions, type FollowOptions };

/** Follows a graph's feed for ever: it waits, pages, backs off and honours `Retry-After`. */
export function follow({
  url,
  token,
  fetch,
  graph,
  ...options
}: ClientOptions & FollowOptions): AsyncGenerator<ChangesPage, void> {
  return new Client({ url, token, fetch, graph }).follow(options);
}
