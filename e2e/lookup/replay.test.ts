// Holds every look-up equal to what a reader of the feed would have worked out, on sources that change at random.
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { STORES } from '../support/mirror.js';
import { seeded } from '../support/random.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak } from '../support/soak.js';
import { HOUR, openPast, pagesOf } from './support.js';

const TABLES = {
  people: { key: ['id'], links: { boss: 'people' }, columns: ['id', 'boss', 'name'] },
  orders: { key: ['id'], links: { person: 'people' }, columns: ['id', 'person', 'total'] },
  lines: { key: ['id', 'part'], links: {}, columns: ['id', 'part', 'n'] },
  events: { key: [], links: { person: 'people' }, columns: ['person', 'what'] },
};
const VALUES = [null, 1, 2, 'a', 'a"\\\u001f~é', [1, { b: 2 }]];
/** A run takes all of these, with row changes between them. */
const EVENTS = ['add', 'fork', 'add', 'drop', 'rekey', 'prune', 'fork', 'return', 'trim', 'drop'];
/** Enough to reach the SQL that the embedded store has of its own. */
const FEW_EVENTS = ['add', 'fork', 'drop', 'rekey', 'trim'];

function createSource(random) {
  const cell = (column) => (/^(boss|person)$/.test(column) ? random.pick([null, 1, 2, 3, 9]) : random.pick(VALUES));
  const rowOf = (columns, id) =>
    Object.fromEntries(
      columns.map((name) => [name, name === 'id' ? id : name === 'part' ? `p\u001f${id % 2}` : cell(name)]),
    );
  const tableOf = ({ columns, ...table }) => ({ ...table, rows: [1, 2, 3, 4].map((id) => rowOf(columns, id)) });
  const extras = ({ rows }) => Object.keys(rows[0]).filter((name) => !/^(id|part|boss|person)$/.test(name));
  const edits = {
    rows({ rows }) {
      const [at, id, columns] = [random.below(rows.length), 1 + random.below(6), Object.keys(rows[0])];
      const column = random.pick(columns.filter((name) => name !== 'id' && name !== 'part'));
      if (column) rows[at][column] = cell(column);
      if (!rows.some((row) => row.id === id) && random.chance(0.6))
        rows.push(random.chance(0.5) && !('id' in rows[0]) ? { ...rows[at] } : rowOf(columns, id));
      if (rows.length > 2 && random.chance(0.5)) rows.splice(random.below(rows.length), 1);
    },
    add: (table, name = `c~/"${random.below(3)}`) => table.rows.forEach((row) => (row[name] = cell(name))),
    drop: (table, name = random.pick(extras(table))) => table.rows.forEach((row) => Reflect.deleteProperty(row, name)),
  };
  return {
    fresh: () => Object.fromEntries(Object.entries(TABLES).map(([name, table]) => [name, tableOf(table)])),
    edit(tables, event) {
      for (const table of Object.values(tables)) {
        if (random.chance(0.6)) edits.rows(table);
        if (event in edits && random.chance(0.6)) edits[event](table);
      }
      if (event === 'rekey') tables.lines.key = tables.lines.key.length > 1 ? ['id'] : ['id', 'part'];
      if (event === 'prune') delete tables.orders;
      if (event === 'return') tables.orders ??= tableOf(TABLES.orders);
    },
  };
}

/** A branch as its feed tells it: after each commit, its rows, its types and the changes so far. */
function createReplay(location, branch) {
  const replica = new Replica();
  const commits = [];
  return {
    branch,
    commits,
    floor: 0,
    async catchUp() {
      const place = replica.cursor ? { cursor: replica.cursor } : { start: 'beginning' };
      const { blocks, cursor } = await location.poll({ branch, schema: 'continue', ...place });
      const { types } = await location.snapshot(branch);
      for (const { cause, changes } of blocks) {
        for (const change of changes) replica.apply(change);
        commits.push({ id: cause.graph_commit_id, branch, cause, changes, types, rows: replica.toJSON() });
      }
      replica.cursor = cursor;
    },
  };
}

const tablesOf = ({ types }) => types.filter(({ kind }) => kind === 'node');
const byId = (a, b) => a.id.length - b.id.length || (a.id < b.id ? -1 : 1);
const asSet = (items) => items.map((item) => JSON.stringify(item)).sort();

function expectedDiff(base, head) {
  const [types, changes] = [[], []];
  for (const type of [...new Set([base, head].flatMap(tablesOf).map(({ name }) => name))].sort()) {
    const [was, is] = [base, head].map((commit) => tablesOf(commit).find(({ name }) => name === type));
    const [old, now] = [was, is].map((table) => table?.columns.map(({ name }) => name) ?? []);
    const shared = now.filter((name) => old.includes(name));
    const isByValue = was?.key.length === 0 && is?.key.length === 0 && !isDeepStrictEqual(old, now);
    const [befores, afters] = [base, head].map((commit) => {
      const seen = [];
      const rows = Object.entries(commit.rows[type] ?? {}).map(([id, properties]) => ({ id, properties }));
      return new Map(
        rows.sort(byId).map((row) => {
          const value = JSON.stringify(shared.map((name) => row.properties[name]));
          seen.push(value);
          return [isByValue ? `${value} ${seen.filter((one) => one === value).length}` : row.id, row];
        }),
      );
    });
    const summary = { type, inserted: 0, updated: 0, deleted: 0, unchanged: 0, columns: {} };
    for (const key of new Set([...befores.keys(), ...afters.keys()])) {
      const [before, after] = [befores.get(key), afters.get(key)];
      const differing =
        before && after
          ? shared.filter((name) => !isDeepStrictEqual(before.properties[name], after.properties[name]))
          : [];
      const op = !before ? 'insert' : !after ? 'delete' : differing.length > 0 ? 'update' : undefined;
      summary[{ insert: 'inserted', update: 'updated', delete: 'deleted' }[op] ?? 'unchanged']++;
      for (const name of differing) summary.columns[name] = (summary.columns[name] ?? 0) + 1;
      const images = {
        before: before && { properties: before.properties },
        after: after && { properties: after.properties },
      };
      if (op) changes.push({ type, id: (after ?? before).id, op, ...images });
    }
    const schema = [
      ...(!was
        ? ['type_added']
        : !is
          ? ['type_removed']
          : now.filter((name) => !old.includes(name)).map(() => 'column_added')),
      ...(was && is ? old.filter((name) => !now.includes(name)).map(() => 'column_dropped') : []),
      ...(was && is && !isDeepStrictEqual(was.key, is.key) ? ['key_changed'] : []),
    ];
    if (summary.inserted + summary.updated + summary.deleted + schema.length > 0) types.push({ ...summary, schema });
  }
  return { types, changes };
}

async function checkDiff(location, base, head, limit) {
  const pages = await pagesOf(location.diff, {
    branch: head.branch,
    at: head.id,
    base: base.branch,
    base_at: base.id,
    limit,
  });
  const { types, changes } = expectedDiff(base, head);
  const given = pages[0].types.map(({ schema_changes, ...type }) => ({
    ...type,
    schema: schema_changes.map(({ change }) => change),
  }));
  expect(given).toEqual(types);
  expect(asSet(pages.flatMap((page) => page.changes))).toEqual(asSet(changes));
}

async function checkCommit(location, replay, commit, random) {
  const { branch, id: at, rows } = commit;
  const kept = replay.commits.slice(replay.floor, replay.commits.indexOf(commit) + 1);
  expect((await Replica.fromBaseline(location.baseline({ branch, at }))).toJSON()).toEqual(rows);
  const table = random.pick(tablesOf(commit));
  const type = table.name;
  const ids = [...new Set(replay.commits.flatMap((one) => Object.keys(one.rows[type] ?? {})))];
  // Ids of the table's other key would be read as loose spellings.
  const fitting = ids.filter((id) => id.startsWith('[') === table.key.length > 1);
  const time = new Date(commit.cause.authored_at / 1000 + HOUR / 2).toISOString();
  expect(await location.rows({ branch, at: random.pick([at, time]), type, id: fitting })).toMatchObject({
    commit: at,
    rows: fitting.filter((id) => rows[type][id]).map((id) => ({ id, properties: rows[type][id] })),
  });

  const id = random.pick(fitting);
  const history = await pagesOf(location.rowHistory, { branch, at, type, id, limit: 2 });
  const changesOf = ({ cause, changes }) =>
    changes
      .filter((one) => one.type.name === type && one.id === id)
      .map(({ op, before, after }) => ({ cause, op, before, after }));
  expect(history.flatMap((page) => page.changes)).toEqual(kept.flatMap(changesOf).reverse());
  expect(history[0].complete).toBe(replay.floor === 0);

  const person = random.pick(['1', '2', '3', '9']);
  const edges = await pagesOf(location.rowEdges, { branch, at, type: 'people', id: person, limit: 2 });
  const end = (edge, direction, type, id) => ({ edge, direction, type, id, properties: rows[type]?.[id] ?? null });
  const expected = commit.types.flatMap(({ kind, name, from, to }) =>
    Object.values((kind === 'edge' && rows[name]) || {}).flatMap((link) => [
      ...(from === 'people' && link.from === person ? [end(name, 'out', to, link.to)] : []),
      ...(link.to === person ? [end(name, 'in', from, link.from)] : []),
    ]),
  );
  expect(asSet(edges.flatMap((page) => page.edges))).toEqual(asSet(expected));
}

describe.each(Object.keys(STORES))('on the %s store', (store) => {
  const seeds = Array.from({ length: quickOrSoak(1, 12) }, (_, i) => `${store} ${i}`);
  test.each(seeds)('look-ups equal a replay of the feed, with the seed %s', { timeout: 120_000 }, async (seed) => {
    const random = seeded(seed);
    const [source, past] = [createSource(random), await openPast(store)];
    const { location } = past;
    const sides = { main: { tables: source.fresh(), replay: createReplay(location, 'main') } };
    const sync = async (target, event) => {
      const { tables, replay } = sides[target];
      source.edit(tables, event);
      await past.sync(tables, { target, ...(event === 'prune' && { prune: true, tables: ['orders'] }) });
      await replay.catchUp();
      if (event === 'prune') await sync(target, 'rows');
    };
    const checked = new Set();
    const check = async () => {
      const kept = Object.values(sides).flatMap(({ replay }) =>
        replay.commits.slice(Math.max(0, replay.floor - 1)).map((commit) => ({ replay, commit })),
      );
      for (const { replay, commit } of kept) {
        // After the trim, a quick run takes only the floor again.
        if (checked.has(commit) && commit !== replay.commits[replay.floor - 1] && quickOrSoak(true, false)) continue;
        checked.add(commit);
        // Of look-ups, the embedded store has only the finding of ids to itself. Of diffs it has more.
        if (store !== 'embedded' || quickOrSoak(commit === replay.commits.at(-2), true))
          await checkCommit(location, replay, commit, random);
        for (let i = quickOrSoak(1, 4); i > 0; i--)
          await checkDiff(location, random.pick(kept).commit, commit, random.pick([7, 100]));
      }
    };

    await sync('main', 'rows');
    for (const event of store === 'embedded' ? quickOrSoak(FEW_EVENTS, EVENTS) : EVENTS) {
      if (event === 'fork') {
        if (sides.pr) await location.deleteBranch('pr');
        await location.createBranch({ name: 'pr' });
        past.now += HOUR;
        sides.pr = { tables: structuredClone(sides.main.tables), replay: createReplay(location, 'pr') };
        await sides.pr.replay.catchUp();
      } else if (event === 'trim') {
        await check();
        const { branches } = await location.trimHistory({ before: `${2 + random.below(4)}h` });
        for (const { branch, commits_trimmed } of branches) sides[branch].replay.floor += commits_trimmed;
        const { commits, floor } = sides.main.replay;
        await expect(location.diff({ base_at: commits[floor - 2].id })).rejects.toMatchObject({ code: 'gone' });
      } else {
        await sync('main', event);
        if (sides.pr) await sync('pr', random.pick(['rows', 'add', 'drop']));
      }
    }
    await check();
  });
});
