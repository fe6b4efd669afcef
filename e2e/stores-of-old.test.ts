import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { beforeEach, describe, expect, test } from 'vitest';
import { thawStore } from '../fixtures/store-dump.js';
import { FORMAT_VERSION } from '../src/store/sql/migrate.js';
import { STORES } from './support/mirror.js';
import { createProject } from './support/project.js';
import { Replica, brief } from './support/replica.js';
import { warmSources } from './support/warm-sources.js';
import { startReceiver } from './webhooks/support.js';

beforeEach(warmSources);

const FROZEN = new URL('../fixtures/stores/', import.meta.url);
const formats = readdirSync(FROZEN);

test('every format so far has a frozen store', () => {
  expect(formats.toSorted()).toEqual(Array.from({ length: FORMAT_VERSION }, (_, i) => `format-${i + 1}`).sort());
});

describe.each(formats)('a store of %s', (format) => {
  const read = (name) => readFile(new URL(`${format}/${name}`, FROZEN));

  test.each(Object.keys(STORES))(
    'opens whole on the %s engine, its cursors resume, and it syncs on',
    async (engine) => {
      const { config, writes, [engine]: expected } = JSON.parse(await read('expected.json'));
      const { store } = await STORES[engine]();
      const receiver = await startReceiver();
      const destinations = format === 'format-1' ? undefined : { hook: receiver.hook({ start: 'beginning' }) };
      const project = await createProject({ ...config, store, destinations }, writes.join(';'));
      await thawStore(fileURLToPath(new URL(`${format}/store`, FROZEN)), project.dir, store);

      const location = await project.open();
      expect(await location.branches()).toEqual(['fork', 'main']);
      expect(await location.snapshot()).toMatchObject(expected.snapshot);
      expect(
        await Promise.all(expected.polls.map((poll) => location.poll(poll).catch(({ code }) => code))),
      ).toMatchObject(expected.answers);
      expect((await location.status()).targets[0].tables.map(({ outcome }) => outcome)).toEqual([
        'read',
        format === 'format-1' ? 'skipped' : 'deferred',
        'skipped',
        'failed',
      ]);

      if (format === 'format-1') {
        // Its receipts are from before values were corrected, so no token may skip a table. The rows were right.
        const { commit, tables } = await location.sync();
        expect([commit, tables.filter(({ outcome }) => outcome === 'skipped')]).toEqual([null, []]);
      }

      const replica = await Replica.fromBaseline(location.baseline());
      await project.sql("update people set name = 'later' where id = 4999");
      // The source was in another folder when the store was frozen.
      await location.sync({ reconcile: true, accept: true });
      expect((await replica.catchUp(location)).map(brief)).toEqual(['update people 4999']);
      expect(receiver.changes()).toEqual(destinations ? ['update people 4999'] : []);
    },
  );
});
