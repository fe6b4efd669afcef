import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { NO_GUARD } from '../../src/model/mirror.js';
import { createSpool, sealSpool } from '../../src/source/spool.js';
import { tempDir } from './project.js';
import { quickOrSoak } from './soak.js';

const COLUMNS = ['id', 'v', 'w'].map((name) => ({ name, type: 'text' }));
const node = (id, name, key = ['id']) => ({
  id,
  name,
  definition: { kind: 'node', relation: { schema: 's', name }, columns: COLUMNS, key, keyOrigin: null },
  state: null,
});
const edge = (id, name, columns) => ({
  id,
  name,
  definition: { kind: 'edge', from: 't', to: 't', columns, origin: 'config' },
  state: null,
});
const T = node(1, 't');

/**
 * What every store must do. `create` gives `{ open(), sql(text), remove() }`, where `sql` is for a closed store's database.
 * The tests share one store, and each has a graph of its own.
 */
export function storeConformance(name, create) {
  describe(`${name} store conformance`, () => {
    let place, store, dir, graph;
    let graphs = 0;
    let spools = 0;
    let clock = 1000;

    beforeAll(async () => {
      place = await create();
      store = await place.open();
      return () => store.close().finally(place.remove);
    });
    beforeEach(async () => {
      dir = await tempDir();
      graph = `g${++graphs}`;
      await store.createBranch(graph, 'main');
    });

    const head = (branch = 'main') => store.findBranch(graph, branch);
    const state = async (branch) => store.readState(await head(branch), { countRows: true });
    const reopen = async (sql = undefined) => {
      await store.close();
      if (sql) await place.sql(sql);
      store = await place.open();
    };

    async function load(type, rows, more = {}) {
      const spool = createSpool(join(dir, String(spools++)), { columns: COLUMNS, key: type.definition.key });
      return {
        type: type.id,
        spool: await sealSpool(spool.path, await spool.writeRows(rows)),
        keyless: type.definition.key.length === 0,
        ...{ scope: 'all', totalRows: null, checksums: new Map(), voidBucketsOf: null, ...more },
      };
    }

    async function publish(parts, from = undefined) {
      const { branch, types, liveRows } = from ?? (await state());
      const blank = { records: [], removed: [], loads: [], rebuiltEdges: [], schemaChanges: [], listing: undefined };
      return store.publish({ branch, actor: 'test', at: clock++, before: types, liveRows, ...blank, ...parts });
    }

    const put = async (rows, more) => publish({ records: [T], loads: [await load(T, rows, more)] });

    /** A commit's changes as `op type id before>after`, with only `v` of a node's image. */
    async function changes({ commit }, branch = 'main') {
      const { versions } = await store.readChanges(await head(branch), commit.segments, 2 ** 30);
      const show = (text) => (text === null ? '' : String(JSON.parse(text).v ?? JSON.parse(text)));
      const lines = versions.map(({ pos, id, before, image }) => {
        const { op, type } = commit.segments.find(({ firstPos, count }) => pos >= firstPos && pos < firstPos + count);
        return `${op} ${type} ${JSON.parse(id)} ${show(before)}>${show(image)}`;
      });
      return lines.sort();
    }

    /** The `[id, v]` of each row in a file that the store wrote. */
    async function rowsIn(path) {
      const lines = (await readFile(path, 'utf8')).split('\n').slice(0, -1);
      const rows = lines.map((line) => line.split('\t').map((json) => JSON.parse(json)));
      return rows.map(([id, { v }]) => [id, v]).sort();
    }

    async function ids(branch, types = [1]) {
      const found = [];
      for await (const versions of store.readRows(branch, types))
        found.push(...versions.map(({ id }) => JSON.parse(id)));
      return found.sort();
    }

    test('publishes the difference, with before images and dense positions', async () => {
      const first = await put([
        [1, 'a'],
        [2, 'b'],
        [3, 'c'],
      ]);
      expect(await changes(first)).toEqual(['insert t 1 >a', 'insert t 2 >b', 'insert t 3 >c']);
      const second = await put([
        [1, 'a'],
        [2, 'B'],
        [4, 'd'],
      ]);
      expect(await changes(second)).toEqual(['delete t 3 c>', 'insert t 4 >d', 'update t 2 b>B']);
      expect(second.commit.segments.map(({ firstPos }) => firstPos)).toEqual([4, 5, 6]);
      expect(
        await put([
          [4, 'd'],
          [2, 'B'],
          [1, 'a'],
        ]),
      ).toEqual({ commit: null });
      expect(await state()).toMatchObject({
        branch: { headSeq: 2, headPos: 6 },
        types: [{ rows: 3 }],
        liveRows: new Map([[1, 3]]),
      });
      expect(await changes(await put([]))).toEqual(['delete t 1 a>', 'delete t 2 B>', 'delete t 4 d>']);
    });

    test('keeps every character of ids and images', async () => {
      const texts = [
        'k',
        'k\0x',
        '\uFEFFk',
        'K',
        'k ',
        'é',
        'e\u0301',
        '\\.',
        '\\N',
        '"\t\r\n\\',
        '\x01',
        '🙂',
        '',
        'null',
        'x'.repeat(9000),
      ];
      const published = await put(texts.map((text) => [text, text]));
      expect(await changes(published)).toEqual(texts.map((text) => `insert t ${text} >${text}`).sort());
      expect(await put(texts.map((text) => [text, text]))).toEqual({ commit: null });
      await store.writeRows(await head(), 1, join(dir, 'rows'));
      expect(await rowsIn(join(dir, 'rows'))).toEqual(texts.map((text) => [text, text]).sort());
    });

    test('an incremental load deletes nothing', async () => {
      await put([
        [1, 'a'],
        [2, 'b'],
      ]);
      expect(
        await changes(
          await put(
            [
              [2, 'B'],
              [3, 'c'],
            ],
            { scope: 'listed' },
          ),
        ),
      ).toEqual(['insert t 3 >c', 'update t 2 b>B']);
      expect(await put([], { scope: 'listed' })).toEqual({ commit: null });
    });

    test('a load of some buckets deletes only in those, and keeps the checksums with the rows', async () => {
      // The fourth value is the key hash.
      await put([
        [1, 'a'],
        [2, 'b'],
        [3, 'c'],
      ]);
      const checksums = new Map([
        [0, 'x y'],
        [1, 'b1'],
      ]);
      expect(
        await put(
          [
            [1, 'a', null, 4],
            [2, 'b', null, 5],
            [3, 'c', null, 9],
          ],
          { checksums },
        ),
      ).toEqual({ commit: null });
      const scoped = { scope: { bucketCount: 4, buckets: [1] }, totalRows: 2, checksums: new Map([[1, 'b2']]) };
      expect(await changes(await put([[2, 'b', null, 5]], scoped))).toEqual(['delete t 3 c>']);
      expect(await store.readChecksums(await head(), 1)).toEqual(
        new Map([
          [0, 'x y'],
          [1, 'b2'],
        ]),
      );

      await put(
        [
          [1, 'a', null, 4],
          [7, 'g', null, 7],
        ],
        { scope: 'listed', voidBucketsOf: 4 },
      );
      expect(await store.readChecksums(await head(), 1)).toEqual(
        new Map([
          [0, 'x y'],
          [1, 'b2'],
          [3, 'void'],
        ]),
      );
      await put([], { scope: { bucketCount: 4, buckets: [3] }, checksums: new Map([[3, null]]) });
      expect([...(await store.readChecksums(await head(), 1)).keys()].sort()).toEqual([0, 1]);
      expect(await ids(await head())).toEqual(['1', '2']);
    });

    test('keeps repeated rows of a keyless table, and the loss of one is one delete', async () => {
      const bag = node(1, 'bag', []);
      const fill = async (count) => publish({ records: [bag], loads: [await load(bag, Array(count).fill([1, 'a']))] });
      expect(await changes(await fill(3))).toHaveLength(3);
      expect(await changes(await fill(2))).toEqual([expect.stringMatching(/^delete bag [\da-f]{32}-3 a>$/)]);
    });

    test('many tables, small, large, empty and keyless, go in one commit', async () => {
      const types = Array.from({ length: 12 }, (_, i) => node(i + 1, `t${i}`, i % 5 === 0 ? [] : ['id']));
      const rowsOf = (i, value) => Array.from({ length: i === 7 ? 3000 : i }, (_, id) => [id, value, 'w'.repeat(400)]);
      const fill = async (value) =>
        publish({ records: types, loads: await Promise.all(types.map((type, i) => load(type, rowsOf(i, value)))) });
      const first = await changes(await fill('a'));
      expect(first.filter((line) => line.startsWith('insert t3 '))).toEqual([
        'insert t3 0 >a',
        'insert t3 1 >a',
        'insert t3 2 >a',
      ]);
      await fill('b');
      expect((await state()).types.map(({ rows }) => rows)).toEqual(types.map((_, i) => rowsOf(i).length));
    });

    test('rows of a few megabytes each all arrive', async () => {
      const { commit } = await put([1, 2, 3].map((id) => [id, 'x'.repeat(3_000_000)]));
      expect(commit.segments).toMatchObject([{ op: 'insert', count: 3 }]);
    });

    test.each([
      ['a first', []],
      ['a later', [[9, 'z']]],
    ])('refuses %s load with a NULL or repeated key or a wrong count, and writes nothing at all', async (_, held) => {
      await put(held);
      const before = await state();
      const other = node(2, 'other');
      const attempt = async (rows, more) =>
        publish({
          records: [T, other],
          listing: 'new',
          loads: [await load(other, [[1, 'a']]), await load(T, rows, more)],
        });
      expect(await attempt([[null, 'a']])).toEqual({ refused: [{ type: 1, problem: 'null_key' }] });
      expect(
        await attempt([
          [5, 'a'],
          [5, 'a'],
        ]),
      ).toEqual({ refused: [{ type: 1, problem: 'repeated_key', id: '"5"' }] });
      expect(await attempt([[1, 'a']], { totalRows: 2 })).toEqual({ refused: [{ type: 1, problem: 'miscount' }] });
      const short = await load(T, [[1, 'a']]);
      const lying = { ...short, spool: { ...short.spool, rows: 2 } };
      expect(await publish({ loads: [lying] })).toEqual({ refused: [{ type: 1, problem: 'miscount' }] });
      expect(await state()).toEqual(before);
      expect(await store.readListing(before.branch)).toBeUndefined();
    });

    test('a stale run cannot publish, even after a rival that made no commit, or on a branch made again', async () => {
      await put([[1, 'a']]);
      const planned = await state();
      await put([[1, 'a']]);
      await expect(publish({ loads: [await load(T, [[1, 'old']])] }, planned)).rejects.toMatchObject({
        code: 'stale_run',
      });

      await store.createBranch(graph, 'b');
      const reborn = await state('b');
      await store.deleteBranch(reborn.branch);
      await store.createBranch(graph, 'b');
      await expect(publish({ records: [T] }, reborn)).rejects.toMatchObject({ code: 'stale_run' });
      await expect(store.readState(reborn.branch)).rejects.toMatchObject({ code: 'not_found' });
      expect((await head('b')).lifetime).not.toBe(reborn.branch.lifetime);
    });

    test('of runs that race from one plan, exactly one publishes', async () => {
      const planned = await state();
      const loads = await Promise.all([1, 2, 3, 4].map((id) => load(T, [[id, 'a']])));
      const results = await Promise.allSettled(loads.map((one) => publish({ records: [T], loads: [one] }, planned)));
      expect(results.map(({ reason }) => reason?.code ?? 'won').sort()).toEqual([
        'stale_run',
        'stale_run',
        'stale_run',
        'won',
      ]);
      expect(await ids(await head())).toHaveLength(1);
    });

    test('receipts, the listing, commits and its identity outlive the process', async () => {
      const record = { ...T, name: '\uFEFFt\0', state: { receipt: { token: { value: '9007199254740993' } } } };
      const { commit } = await publish({ records: [record], listing: 'cached', loads: [await load(T, [[1, 'a']])] });
      const { id, signingKey } = store;
      await reopen();
      expect(store).toMatchObject({ id, signingKey });
      expect((await state()).types).toMatchObject([record]);
      expect(await store.readListing(await head())).toBe('cached');
      expect(await store.readCommits(await head(), 0, 9)).toEqual([commit]);
    });

    test('counts the rows that it really holds, and refuses a newer format', async () => {
      await put([
        [1, 'a'],
        [2, 'b'],
      ]);
      await reopen(`delete from versions where branch = ${(await head()).key} and pos = 1`);
      await publish({ records: [T] });
      expect(await state()).toMatchObject({ types: [{ rows: 2 }], liveRows: new Map([[1, 1]]) });
      await expect(reopen('update meta set format = format + 1')).rejects.toThrow(/has format \d+.*Upgrade tiptoe/);
      await place.sql('update meta set format = format - 1');
      store = await place.open();
    });

    test('edges follow their nodes, come after them, and are rebuilt from mirrored rows', async () => {
      await put([
        [1, 2, 'x'],
        [2, null, 'x'],
        [3, 'a"\0~u0000', null],
      ]);
      const edges = [edge(2, 'one', ['v']), edge(3, 'two', ['w', 'v'])];
      expect(await changes(await publish({ records: edges, rebuiltEdges: [2, 3] }))).toEqual([
        'insert one 1 >2',
        'insert one 3 >a"\0~u0000',
        'insert two 1 >["x","2"]',
      ]);
      const next = await put([
        [1, 3, null],
        [2, '\x1f', 'y'],
      ]);
      expect(next.commit.segments.map(({ kind }) => kind).join()).toMatch(/^(node,)+(edge,?)+$/);
      expect((await changes(next)).filter((line) => !line.includes(' t '))).toEqual([
        'delete one 3 a"\0~u0000>',
        'delete two 1 ["x","2"]>',
        'insert one 2 >\x1f',
        `insert two 2 >${JSON.stringify(['y', '\x1f'])}`,
        'update one 1 2>3',
      ]);
      const redefined = await publish({ records: [edge(2, 'one', ['w'])], rebuiltEdges: [2], removed: [3] });
      expect(await changes(redefined)).toEqual([
        'delete one 1 3>',
        expect.stringMatching(/^delete two 2/),
        'update one 2 \x1f>y',
      ]);
      expect((await state()).types.map(({ name, rows }) => [name, rows])).toEqual([
        ['t', 2],
        ['one', 1],
      ]);
    });

    test('removing a type deletes its rows', async () => {
      await put([[1, 'a']]);
      expect(await changes(await publish({ removed: [1] }))).toEqual(['delete t 1 a>']);
      expect(await state()).toMatchObject({ types: [], liveRows: new Map() });
    });

    test('a fork copies the rows and no receipts, and outlives its parent', async () => {
      await store.createBranch(graph, 'b');
      const record = { ...T, state: { receipt: {} } };
      await publish(
        { records: [record], loads: [await load(T, [[1, 'a']], { checksums: new Map([[0, 'x']]) })] },
        await state('b'),
      );
      const from = { parent: await head('b'), actor: 'test', at: clock };
      const fork = await store.createBranch(graph, 'c', from);
      expect(await store.createBranch(graph, 'c', from)).toBeUndefined();
      await store.deleteBranch(from.parent);
      const [commit] = await store.readCommits(fork, 1, 1);
      expect(await changes({ commit }, 'c')).toEqual(['insert t 1 >a']);
      expect((await state('c')).types).toMatchObject([{ name: 't', rows: 1, state: null }]);
      expect((await store.readChecksums(fork, 1)).size).toBe(0);
      expect(await store.listBranches(graph)).toEqual(['c', 'main']);
      expect(await store.listBranches('other')).toEqual([]);
      await expect(store.createBranch(graph, 'd', from)).rejects.toMatchObject({ code: 'not_found' });
    });

    test('rows are read as of one commit, and pages stop at the byte limit but never hold nothing', async () => {
      const { commit } = await put([1, 2, 3].map((id) => [id, 'x'.repeat(1000)]));
      const then = await head();
      await put([[4, 'd']]);
      expect(await ids(then)).toEqual(['1', '2', '3']);
      expect(await ids(await head())).toEqual(['4']);
      expect(await store.readChanges(then, commit.segments, 1)).toMatchObject({ versions: [{ pos: 1 }], cutAtPos: 2 });
      expect(await store.readChanges(then, commit.segments, 2000)).toMatchObject({ versions: [{}, {}], cutAtPos: 3 });
    });

    test('trimming drops old images and keeps the rows and the later history', async () => {
      await put([
        [1, 'secret'],
        [2, 'secret'],
        [3, 'kept'],
      ]);
      const { commit } = await put([
        [1, 'a'],
        [3, 'kept'],
      ]);
      const last = await put([
        [1, 'a'],
        [3, 'c'],
      ]);
      expect(await store.trim(await head(), commit.authoredAt / 1000)).toBe(2);
      expect(await store.trim(await head(), commit.authoredAt / 1000)).toBe(0);
      const all = await store.readChanges(await head(), [{ firstPos: 1, count: 99 }], 2 ** 20);
      expect(JSON.stringify(all)).not.toContain('secret');
      expect(await head()).toMatchObject({ floorSeq: 2, headSeq: 3 });
      expect(await changes(last)).toEqual(['update t 3 kept>c']);
      expect(await ids(await head())).toEqual(['1', '3']);
    });

    test('a net change has last images and rows that are gone, and is refused once one of its versions is trimmed', async () => {
      const putRows = (rows) => put(Object.entries(rows));
      await putRows({ same: 'a', updated: 'a', deleted: 'a', back: 'a' });
      const later = [
        await putRows({ same: 'a', updated: 'b', passing: 'b' }),
        await putRows({ same: 'a', updated: 'c', back: 'c', added: 'c' }),
      ];
      const paths = { upserts: join(dir, 'upserts'), deletes: join(dir, 'deletes') };
      const request = { branch: await head(), type: 1, ranges: later.flatMap(({ commit }) => commit.segments), paths };
      const next = await putRows({ same: 'd' });
      expect(await store.writeNetChange(request)).toMatchObject({ upserts: { rows: 3 }, deletes: { rows: 1 } });
      expect(Object.fromEntries(await rowsIn(paths.upserts))).toEqual({ updated: 'c', back: 'c', added: 'c' });
      expect(await rowsIn(paths.deletes)).toEqual([['deleted', 'a']]);
      await store.trim(await head(), next.commit.authoredAt / 1000);
      expect(await store.writeNetChange(request)).toBeUndefined();
    });

    test('an erasure changes the mark and takes the errors of runs and deliveries, and a deleted branch those of deliveries', async () => {
      const error = 'It cannot be "SECRET".';
      const run = { kind: 'error', warehouse: null, startedAt: 1, endedAt: 1, checkedAt: null, usedAt: null, runs: 1 };
      const counts = { rowsRead: 0, credits: 0, creditsIfAlwaysRead: 0, causes: [], tableCount: 0 };
      await store.ledger.record(graph, 'main', { ...run, ...counts, error }, (last) => ({
        ...last,
        error: { message: error },
      }));
      const doomed = await store.createBranch(graph, 'b');
      for (const branch of ['main', 'b'])
        await store.destinations.add(graph, branch, { branch, failure: { message: error, since: 1 } });
      const errors = async () => {
        const records = await store.destinations.read(graph);
        const [line] = await store.ledger.read(graph, 'main', 0);
        const ofRuns = [line.error, (await store.ledger.lastRun(graph, 'main')).error.message];
        return [...ofRuns, ...['main', 'b'].map((name) => records.get(name).failure.message)];
      };
      const erased = expect.stringContaining('the message was erased');
      const mark = await store.readErasureMark();
      expect(await errors()).toEqual([error, error, error, error]);

      await store.erase([{ branch: await head(), cuts: new Map(), guard: NO_GUARD }], { actor: 'test', at: clock++ });
      expect(await store.readErasureMark()).not.toBe(mark);
      expect(await errors()).toEqual([erased, erased, erased, error]);
      await store.deleteBranch(doomed);
      expect(await errors()).toEqual([erased, erased, erased, erased]);
    });

    test('compares without changing', async () => {
      await put([
        [1, 'a'],
        [2, 'b'],
      ]);
      const before = await state();
      const other = await load(T, [
        [2, 'B'],
        [3, 'c'],
        [4, 'd'],
      ]);
      expect(await store.compare(before.branch, other)).toEqual({ insert: 2, update: 1, delete: 1 });
      expect(await state()).toEqual(before);
    });

    test('hints at commits and deletions once they can be seen', async () => {
      const seen = [];
      onTestFinished(store.onHint((hinted, branch) => hinted === graph && seen.push(head(branch))));
      await put([[1, 'a']]);
      await put([[1, 'a']]);
      await store.deleteBranch(await store.createBranch(graph, 'b'));
      expect((await Promise.all(seen)).map((branch) => branch?.headSeq)).toEqual([1, undefined]);
    });

    test('the ledger folds quiet runs, keeps each wake, and forgets after a week', async () => {
      const minute = 60_000;
      const blank = { warehouse: 'w', checkedAt: null, usedAt: null, runs: 1, rowsRead: 0, creditsIfAlwaysRead: 0.5 };
      const record = (kind, at, more) =>
        store.ledger.record(graph, 'main', {
          ...blank,
          kind,
          startedAt: at,
          endedAt: at,
          credits: 0,
          causes: [],
          error: null,
          ...more,
        });
      for (const at of [1, 2, 3]) await record('check', at * minute, { checkedAt: at * minute });
      for (const at of [4, 5]) await record('wake', at * minute, { usedAt: at * minute, credits: 0.25 });
      expect(await store.ledger.read(graph, 'main', 0)).toMatchObject([
        { kind: 'check', runs: 3, startedAt: minute, checkedAt: 3 * minute, creditsIfAlwaysRead: 1.5 },
        { kind: 'wake', credits: 0.25 },
        { kind: 'wake' },
      ]);
      expect(await store.ledger.lastUse('w')).toMatchObject({ usedAt: 5 * minute, wokenAt: 5 * minute });
      await record('check', 8 * 24 * 60 * minute);
      expect(await store.ledger.read(graph, 'main', 0)).toHaveLength(1);
    });

    test('a first load that is large enough to be written in halves holds each row once', async () => {
      // Only the embedded store has halves.
      const length = name === 'embedded' ? 250_001 : quickOrSoak(10_001, 250_001);
      const lineOf = (id) => `"${id}"\t{}\t\n`;
      const lines = Array.from({ length }, (_, id) => lineOf(id)).join('');
      const putLines = async (text, count) => {
        const blank = await load(T, []);
        await writeFile(blank.spool.path, text);
        return publish({ records: [T], loads: [{ ...blank, spool: await sealSpool(blank.spool.path, count) }] });
      };
      expect(await putLines(lines + lineOf(0), length + 1)).toEqual({
        refused: [{ type: 1, problem: 'repeated_key', id: '"0"' }],
      });
      const { commit } = await putLines(lines, length);
      expect(commit.segments).toMatchObject([{ firstPos: 1, count: length }]);
      const { versions } = await store.readChanges(await head(), commit.segments, 2 ** 30);
      expect(versions.filter(({ pos, id }) => id === `"${pos - 1}"`).length).toBe(length);
    });
  });
}
