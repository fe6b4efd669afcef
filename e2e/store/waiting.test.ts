import { expect, test, vi } from 'vitest';
import { FeedPoller } from '../../src/cli/feed-poller.js';
import { Host } from '../../src/location/host.js';
import * as backoff from '../../src/util/backoff.js';
import { openShop, people } from '../exclusions/support.js';

test('a wait with no daemon opens the store again only once it has changed, or after five seconds', async () => {
  const mirror = await openShop('embedded');
  await mirror.sync();
  const opens = vi.spyOn(Host, 'open');
  const opensAtEachPause = [];
  let commit;
  vi.spyOn(backoff, 'pause').mockImplementation(async () => {
    if (opensAtEachPause.push(opens.mock.calls.length) < 12) return;
    await mirror.write({ people: people({ name: 'newer' }) });
    commit ??= (await mirror.sync()).commit;
  });
  const poller = new FeedPoller({ project: mirror.project.dir }, new AbortController().signal);
  const { blocks } = await poller.poll({ wait: 20 });
  expect([blocks[0].cause.graph_commit_id, opensAtEachPause]).toEqual([commit, [...Array(10).fill(1), 2, 2]]);
});
