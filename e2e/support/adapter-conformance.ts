import { mkdtemp, readFile, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { can } from '../../src/source/capabilities.js';
import { createSpool, sealSpool } from '../../src/source/spool.js';
import { silentLog } from '../../src/util/log.js';
import { ageFiles } from './clock.js';

const signal = new AbortController().signal;

/** Drives a source the way a sync does. Names are matched in any letter case, since Snowflake folds them up. */
export async function openProbe(open) {
  const dir = await mkdtemp(join(tmpdir(), 'tiptoe-adapter-'));
  const makeScratchDir = () => mkdtemp(join(dir, 'scratch-'));
  const source = await open({ projectDir: dir, makeScratchDir, label: 'test/main', log: silentLog });
  const same = (a, b) => a.toLowerCase() === b.toLowerCase();
  let depth = 0;
  /** One run of the source, which the probe's calls inside it share. */
  const run = async (work) => {
    depth++;
    try {
      return await work();
    } finally {
      if (--depth === 0) await source.release?.();
    }
  };
  const list = () => source.listRelations((schema) => same(schema, source.schema));

  async function select(table, { key = ['id'], cursor = null, where = null, columns = null } = {}) {
    const relation = (await list()).find(({ name }) => same(name, table));
    const [description] = await source.describeRelations([relation]);
    if (description instanceof Error) throw description;
    const exact = (name) => description.columns.find((column) => same(column.name, name));
    return {
      relation: { schema: relation.schema, name: relation.name },
      columns: columns?.map(exact) ?? description.columns,
      key: key.map((name) => exact(name).name),
      cursor: cursor && exact(cursor).name,
      where,
    };
  }

  async function scan(selection, extra = {}) {
    const spool = createSpool(join(dir, 'spool'), selection);
    const request = { ...selection, since: null, keyHashes: 'bucketCount' in extra, signal, ...extra };
    try {
      const result = await ('bucketCount' in extra ? source.scanBuckets(request, spool) : source.scan(request, spool));
      await sealSpool(spool.path, result.rows);
      const lines = (await readFile(spool.path, 'utf8')).split('\n').slice(0, -1);
      const parsed = lines.map((line) => {
        const [id, image, keyHash] = line.split('\t');
        expect(keyHash).toMatch(request.keyHashes ? /^\d+$/ : /^$/);
        return { id: id && JSON.parse(id), values: Object.values(JSON.parse(image)), image, keyHash: Number(keyHash) };
      });
      parsed.sort((a, b) => (a.image < b.image ? -1 : 1));
      return { ...result, lines: parsed, ids: parsed.map((line) => line.id) };
    } finally {
      await rm(spool.path, { force: true });
    }
  }

  const tokens = (selections) =>
    source.readRelationTokens(
      selections.map((selection) => ({ ...selection, bucketCount: null })),
      signal,
    );

  return {
    source,
    run,
    list: () => run(list),
    select: (table, options) => run(() => select(table, options)),
    scan: (selection, extra) => run(() => scan(selection, extra)),
    /** Selects and scans in one run. Gives the scan, with its `selection`. */
    read: (table, options, extra) =>
      run(async () => {
        const selection = await select(table, options);
        return { ...(await scan(selection, extra)), selection };
      }),
    tokens: (...selections) => run(() => tokens(selections)),
    leftovers: () => readdir(dir),
    async close() {
      await source.close?.();
      await rm(dir, { recursive: true });
    },
  };
}

/**
 * What every adapter must do. `start` gives an empty schema as `{ exec(sql), open(context), stop() }`, and `has` names the
 * optional methods that the adapter claims.
 */
export function adapterConformance(name, { start, has = [] }) {
  describe(`${name} adapter conformance`, () => {
    let warehouse, probe;
    const exec = async (...statements) => {
      for (const sql of statements) await warehouse.exec(sql);
    };
    const seed = () =>
      exec('create table t (id bigint primary key, v varchar)', "insert into t values (1, 'a'), (2, 'b'), (3, null)");

    const sortedList = async () => (await probe.list()).sort((a, b) => a.name.localeCompare(b.name));

    beforeEach(async () => {
      warehouse = await start();
      probe = await openProbe(warehouse.open);
    });
    afterEach(async () => {
      await probe.close();
      await warehouse.stop();
    });

    test('has exactly the capabilities that it claims', () => {
      const all = ['readRelationTokens', 'readSourceToken', 'scanBuckets', 'countRows', 'readWarehouseState'];
      expect(all.filter((method) => can(probe.source, method)).sort()).toEqual(has.toSorted());
    });

    test('lists tables and views, and describes columns and keys', async () => {
      await exec('create table t (a bigint, b bigint, primary key (b, a))', 'create view w as select a from t');
      await probe.run(async () => {
        const relations = await sortedList();
        expect(relations.map((r) => `${r.kind} ${r.name.toLowerCase()}`)).toEqual(['table t', 'view w']);
        const [table, view] = await probe.source.describeRelations(relations);
        expect(table.columns.map((column) => column.name.toLowerCase())).toEqual(['a', 'b']);
        expect(table.primaryKey.map((column) => column.toLowerCase())).toEqual(['b', 'a']);
        expect(view.columns).toHaveLength(1);
        expect(await probe.source.listRelations(() => false)).toEqual([]);
      });
    });

    test('a dropped table is not_found, alone, and never an empty table', async () => {
      await seed();
      await exec('create table u (id bigint)');
      const [relations, selection] = await probe.run(async () => [await sortedList(), await probe.select('t')]);
      await exec('drop table t');
      await probe.run(async () => {
        const [dropped, kept] = await probe.source.describeRelations(relations);
        expect(dropped).toMatchObject({ code: 'not_found' });
        expect(kept.columns).toHaveLength(1);
        await expect(probe.scan(selection)).rejects.toMatchObject({ code: 'not_found' });
      });
    });

    test('renders values by the value table', async () => {
      await exec(
        'create table t (id bigint, n decimal(12,2), f double precision, b boolean, d date, ts timestamp, v varchar)',
        `insert into t values (9007199254740993, 12.5, 0.1, true, '2024-03-10', '2024-03-10 02:30:00.0001', 'é "q"\t\n🙂'),
           (2, null, null, null, null, null, null), (3, -0.5, 1e300, false, '0001-01-01', '2024-03-10 00:00:00', 'NULL')`,
      );
      const { lines } = await probe.read('t');
      expect(lines.map((line) => line.values)).toEqual([
        ['2', null, null, null, null, null, null],
        ['3', '-0.50', 1e300, false, '0001-01-01', '2024-03-10T00:00:00', 'NULL'],
        ['9007199254740993', '12.50', 0.1, true, '2024-03-10', '2024-03-10T02:30:00.0001', 'é "q"\t\n🙂'],
      ]);
    });

    test('writes ids for single, composite, NULL and absent keys', async () => {
      await exec('create table t (a bigint, b varchar)', `insert into t values (4, 'x"\ty'), (5, null)`);
      const ids = async (key) => (await probe.read('t', { key })).ids;
      await probe.run(async () => {
        expect(await ids(['a'])).toEqual(['4', '5']);
        expect(await ids(['b'])).toEqual(['x"\ty', null]);
        expect(await ids(['b', 'a'])).toEqual([JSON.stringify(['x"\ty', '4']), null]);
        expect(await ids([])).toEqual(['', '']);
      });
    });

    test('reads only the selected columns and rows, and an empty table as empty', async () => {
      await seed();
      const { selection, lines } = await probe.read('t', { columns: ['id'], where: "v = 'a' or v = 'b' -- why" });
      expect(lines.map((line) => line.values)).toEqual([['1'], ['2']]);
      await exec('delete from t');
      expect((await probe.scan(selection)).rows).toBe(0);
    });

    test('an incremental scan takes the overlap and NULL cursors, and its watermark is never in the future', async () => {
      await exec(
        'create table t (id bigint, ts timestamp)',
        `insert into t values (1, '2024-05-01 09:00:00'), (2, '2024-05-01 09:56:00'), (3, '2024-05-01 10:00:00.000001'),
           (4, null), (5, '2924-01-01 00:00:00')`,
      );
      const { selection, watermark } = await probe.read('t', { cursor: 'ts' });
      const ids = async (overlapMs) => (await probe.scan(selection, { since: { watermark, overlapMs } })).ids;
      await probe.run(async () => {
        expect(await ids(0)).toEqual(['3', '4', '5']);
        expect(await ids(300_000)).toEqual(['2', '3', '4', '5']);
      });
    });

    test('an integer cursor takes no overlap', async () => {
      await seed();
      const { selection, watermark } = await probe.read('t', { cursor: 'id' });
      expect((await probe.scan(selection, { since: { watermark, overlapMs: 300_000 } })).ids).toEqual(['3']);
    });

    test('a scan that is aborted on its way ends with the reason, and the next run is served and leaves no files', async () => {
      await seed();
      const selection = await probe.select('t');
      const moments = {
        'before it starts': (scan, abort) => (abort(), scan()),
        'as it starts': (scan, abort) => Promise.all([scan(), abort()]),
        // The source has answered once by then, and has yet to send the rows.
        ...(has.includes('scanBuckets') && {
          'between its checksums and its rows': (scan, abort) =>
            scan({ bucketCount: 4, choose: (checksums) => (abort(), checksums.map(({ bucket }) => bucket)) }),
        }),
      };
      for (const [moment, interrupt] of Object.entries(moments)) {
        const controller = new AbortController();
        const reason = new Error(moment);
        const scan = (extra) => probe.scan(selection, { ...extra, signal: controller.signal });
        await expect(
          interrupt(scan, () => controller.abort(reason)),
          moment,
        ).rejects.toBe(reason);
        expect((await probe.scan(selection)).rows, moment).toBe(3);
        expect(await probe.leftovers(), moment).toEqual([]);
      }
    });

    if (has.includes('readRelationTokens')) {
      test('a token stands until its own table changes, and a dropped table sinks no other', async () => {
        await seed();
        await exec('create table u (id bigint)', 'insert into u values (1)');
        const [t, u] = await probe.run(async () => [await probe.select('t'), await probe.select('u')]);
        const values = async () => (await probe.tokens(t, u)).map((token) => token.value);
        let before = await values();
        expect(await values()).toEqual(before);
        for (const write of ["insert into t values (4, 'd')", "update t set v = 'z' where id = 3", 'delete from t']) {
          await exec(write);
          const after = await values();
          expect([after[0] === before[0], after[1] === before[1]]).toEqual([false, true]);
          before = after;
        }
        await exec('drop table t');
        expect(await probe.tokens(t, u)).toMatchObject([{ code: 'not_found' }, { value: before[1] }]);
      });

      test('a scan returns a token exactly when tokens come from content, and it is the same token', async () => {
        await seed();
        const { selection, ...whole } = await probe.read('t', { cursor: 'id' });
        const requests = [{ since: { watermark: whole.watermark, overlapMs: 0 } }];
        if (has.includes('scanBuckets')) requests.push({ bucketCount: 4 }, { bucketCount: 4, choose: () => [] });
        const scans = [whole];
        await probe.run(async () => {
          for (const request of requests) scans.push(await probe.scan(selection, request));
        });
        // In a run of its own, so that no scan can have taken its token from this one.
        const [token] = await probe.tokens(selection);
        const expected = probe.source.tokensFromContent ? token.value : undefined;
        for (const scan of scans) expect(scan.token?.value).toBe(expected);
      });
    }

    if (has.includes('readSourceToken')) {
      test('the source token moves with rows and with columns', async () => {
        await seed();
        ageFiles();
        for (const write of ["update t set v = 'z'", 'alter table t add column c bigint']) {
          const read = () => probe.run(() => probe.source.readSourceToken());
          const before = await read();
          await exec(write);
          // A null token would differ from anything, and say nothing.
          const after = await read();
          expect([typeof before, typeof after, after === before]).toEqual(['string', 'string', false]);
        }
      });
    }

    if (has.includes('scanBuckets')) {
      test('only the buckets of changed rows move, and only chosen buckets are read', async () => {
        const rows = Array.from({ length: 200 }, (_, i) => `(${i}, 'v')`);
        await exec('create table t (id bigint, v varchar)', `insert into t values ${rows.join()}`);
        const { selection, ...first } = await probe.read('t', {}, { bucketCount: 16 });
        const bucketOf = (id) => first.lines.find((line) => line.id === id).keyHash & 15;
        for (const { bucket, rows } of first.checksums) {
          expect(first.lines.filter((line) => (line.keyHash & 15) === bucket)).toHaveLength(rows);
        }
        expect((await probe.scan(selection, { keyHashes: true })).lines).toEqual(first.lines);

        await exec("update t set v = 'w' where id = 7", 'delete from t where id = 8');
        const moved = (checksums) =>
          checksums
            .filter((now) => !first.checksums.some((was) => was.bucket === now.bucket && was.checksum === now.checksum))
            .map(({ bucket }) => bucket);
        const scanChosen = (choose) => probe.scan(selection, { bucketCount: 16, choose });
        const [second, whole] = await probe.run(async () => [await scanChosen(moved), await scanChosen(() => null)]);
        const expected = new Set([bucketOf('7'), bucketOf('8')]);
        expect(new Set(moved(second.checksums))).toEqual(expected);
        expect(second.ids).toEqual(first.ids.filter((id) => id !== '8' && expected.has(bucketOf(id))));
        expect(whole.rows).toBe(199);
      });
    }

    if (has.includes('countRows')) {
      test('counts rows up to a bound', async () => {
        await seed();
        await probe.run(async () => {
          const selection = await probe.select('t');
          expect(await probe.source.countRows(selection, 10)).toBe(3);
          expect(await probe.source.countRows(selection, 2)).toBe(2);
        });
      });
    }
  });
}
