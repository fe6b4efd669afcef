import { expect, onTestFinished, test, vi } from 'vitest';
import { openShop } from '../../e2e/exclusions/support.js';
import { skipAhead } from '../../e2e/support/clock.js';
import { Host } from '../location/host.js';
import { FeedPoller } from './feed-poller.js';

test('a reader that is far behind lets go of the store after two seconds, for longer than a sync waits between tries', async () => {
  const mirror = await openShop('embedded');
  await mirror.sync();
  const poller = new FeedPoller({ project: mirror.project.dir }, new AbortController().signal);
  onTestFinished(() => poller.disconnect());
  const { next_page_token: page_token } = await poller.poll({ start: 'beginning', limit: 1 });

  const { close } = Host.prototype;
  const { open } = Host;
  const moments = {};
  vi.spyOn(Host.prototype, 'close').mockImplementationOnce(async function () {
    await close.call(this);
    moments.closed = performance.now();
  });
  vi.spyOn(Host, 'open').mockImplementationOnce(
    (...args) => ((moments.opened = performance.now()), open.apply(Host, args)),
  );
  skipAhead(2001, performance);
  expect((await poller.poll({ page_token })).blocks).toHaveLength(1);
  expect(moments.opened - moments.closed).toBeGreaterThan(150);
});
