import { expect, test, vi } from 'vitest';
import { LineFile } from '../../src/store/duckdb/line-file.js';
import { openShop } from '../exclusions/support.js';
import { Replica } from '../support/replica.js';

/** Just over the 8 MiB from which a window is written. */
const rows = Array.from({ length: 86 }, (_, id) => ({
  id,
  ssn: `SECRET-${id}`,
  body: `é\t"${id}\n`.padEnd(100_000, 'x'),
}));

test('pages of wide rows share one read of the embedded store if there is room, which an erasure or a trim outdates', async () => {
  const mirror = await openShop('embedded', { t: { key: ['id'], rows } });
  const location = await mirror.project.open();
  await location.sync();
  const writes = vi.spyOn(LineFile, 'write');
  const expected = { t: Object.fromEntries(rows.map((row) => [row.id, row])) };

  const replica = new Replica();
  await replica.catchUp(location, { limit: 30 });
  expect(replica.toJSON()).toEqual(expected);
  expect(writes).toHaveBeenCalledOnce();
  expect(await mirror.project.leftovers()).toEqual([]);

  // The first page leaves its window open.
  const { next_page_token: page_token } = await location.poll({ start: 'beginning', limit: 1 });
  await mirror.configure({ tables: [{ table: 't', exclude: ['ssn'] }] });
  await location.sync();
  const { blocks } = await location.poll({ page_token });
  expect(Object.keys(blocks[0].changes[0].after.properties)).toEqual(['id', 'body']);
  await location.trimHistory({ before: '0s' });
  await expect(location.poll({ page_token })).rejects.toMatchObject({ code: 'gone' });

  writes.mockClear().mockRejectedValue(new Error('No space left on device'));
  const fromLog = [...(await Replica.fromBaseline(location.baseline())).rows('t').values()];
  expect(fromLog).toEqual(rows.map(({ id, body }) => ({ id, body })));
  expect(writes).toHaveBeenCalledOnce();
});
