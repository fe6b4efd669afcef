import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { seeded } from '../support/random.js';
import { Replica } from '../support/replica.js';
import { quickOrSoak } from '../support/soak.js';
import { EMBEDDED, openApp, sharedDatabase } from './support.js';

const database = sharedDatabase();
const FIRST_SEED = Number(process.env.TIPTOE_FIRST_SEED ?? 1);
const SEEDS = Number(process.env.TIPTOE_SEEDS ?? quickOrSoak(2, 200));
const STEPS = quickOrSoak(10, 40);
/** Statements of a delivery, before or after which its connection dies. To the server that is a killed process. */
const KILL_POINTS = [
  /^COPY /,
  /FOR UPDATE$/,
  /^DELETE/,
  /^INSERT INTO .* SELECT/,
  /^ALTER TABLE/,
  /SET store =/,
  /^COMMIT/,
];
const PG_TYPES = { INTEGER: 'integer', BIGINT: 'bigint', VARCHAR: 'text' };

function createSource({ below, chance, pick }) {
  const tables = {};
  let names = 0;
  const valueOf = (type, n) => ({ INTEGER: n, BIGINT: String(n), VARCHAR: `v\t${n}` })[type];
  const cell = (name, type, n) =>
    ['id', 'code'].includes(name)
      ? valueOf(type, name === 'id' ? n : 50 - n)
      : chance(0.2)
        ? null
        : valueOf(type, below(3));
  const rowOf = ({ columns }, n) => ({
    n,
    ...Object.fromEntries(Object.entries(columns).map(([name, type]) => [name, cell(name, type, n)])),
  });
  const setColumn = (table, name) => {
    table.columns[name] = pick(Object.keys(PG_TYPES));
    for (const row of table.rows) row[name] = cell(name, table.columns[name], row.n);
  };
  const changeRows = (table) => {
    const touched = [below(8), below(8), below(8)];
    table.rows = table.rows.filter(({ n }) => !touched.includes(n));
    for (const n of new Set(touched)) if (chance(0.7)) table.rows.push(rowOf(table, n));
  };
  const addTable = () => {
    const table = { columns: { id: 'INTEGER', code: 'VARCHAR', [`c${++names}`]: 'INTEGER' }, key: pick([['id'], []]) };
    tables[`t${below(3)}`] ??= { ...table, rows: [0, 1, 2, 3].map((n) => rowOf(table, n)) };
  };
  const plain = (table) => Object.keys(table.columns).filter((name) => /^c\d/.test(name));
  const changes = [
    addTable,
    (table) => setColumn(table, `c${++names}`),
    (table) => setColumn(table, pick(Object.keys(table.columns))),
    (table) => Reflect.deleteProperty(table.columns, pick(plain(table))),
    (table) => (table.key = pick([['id'], ['code'], ['code', 'id'], []])),
    (_, name) => Object.keys(tables).length > 1 && Reflect.deleteProperty(tables, name),
  ];
  for (let i = 0; i < 4; i++) addTable();
  return {
    tables,
    anyColumn: () => pick(Object.values(tables).flatMap(plain)),
    change() {
      const name = pick(Object.keys(tables));
      if (chance(0.5)) pick(changes)(tables[name], name);
      for (const table of Object.values(tables)) if (chance(0.6)) changeRows(table);
    },
  };
}

/** Each table's column types, key and rows as text. */
async function readMirror(app) {
  const { head_commit_id, types } = await app.graph().snapshot();
  const replica = await Replica.fromBaseline(app.graph().baseline({}));
  const tables = types.map(({ name, columns, key }) => {
    const id = (value) => (key.length === 0 ? { _tiptoe_id: value } : {});
    const rows = [...replica.rows(name)].map(([rowId, row]) => ({ ...id(rowId), ...row }));
    const typed = Object.fromEntries(columns.map((column) => [column.name, PG_TYPES[column.type]]));
    return [
      name,
      { columns: { ...id('text'), ...typed }, key: key.length > 0 ? key : ['_tiptoe_id'], rows: asText(rows) },
    ];
  });
  return [head_commit_id, Object.fromEntries(tables)];
}

const asText = (rows) =>
  rows
    .map((row) =>
      Object.entries(row)
        .sort()
        .map(([name, value]) => `${name}=${value}`)
        .join(),
    )
    .sort();

async function readDestination(app) {
  const names = await app.tables();
  const tables = {};
  for (const name of names.filter((one) => one !== '_tiptoe')) {
    const [[key, rows]] = await app.sql(`select pg_get_constraintdef(oid), array(select to_json(t) from ${name} t)
      from pg_constraint where conrelid = '${name}'::regclass and contype = 'p'`);
    tables[name] = { columns: await app.columns(name), key: /\((.*)\)/.exec(key)[1].split(', '), rows: asText(rows) };
  }
  return [names.length > 0 ? ((await app.sql('select commit_id from _tiptoe'))[0]?.[0] ?? null) : null, tables];
}

/** Gives whether the point was reached. */
async function deliverUntil(app, point, isAfter) {
  const kill = new AbortController();
  const { query } = pg.Client.prototype;
  const writing = new WeakSet();
  const spy = vi.spyOn(pg.Client.prototype, 'query').mockImplementation(function (statement, ...rest) {
    const text = statement.text ?? statement;
    if (/^BEGIN ISOLATION LEVEL READ COMMITTED; SELECT/.test(text)) writing.add(this);
    const dies = writing.has(this) && point.test(text);
    if (dies && (!isAfter || statement.text)) kill.abort();
    const result = query.call(this, statement, ...rest);
    return dies && !kill.signal.aborted ? result.then(() => (kill.abort(), kill.signal.throwIfAborted())) : result;
  });
  onTestFinished(() => spy.mockRestore());
  await app.deliver({ signal: kill.signal }).catch((error) => expect(error).toBe(kill.signal.reason));
  spy.mockRestore();
  return kill.signal.aborted;
}

test.each(Array.from({ length: SEEDS }, (_, i) => FIRST_SEED + i))(
  'the tables always equal the mirror at one commit, seed %i',
  async (seed) => {
    const random = seeded(seed);
    const { chance, pick } = random;
    const app = await openApp(database, quickOrSoak(false, seed % 2) ? EMBEDDED : {});
    const source = createSource(random);
    const commits = new Map([[null, {}]]);
    const excluded = { columns: [], tables: [] };
    let kills = 0;
    for (let step = 0; step < STEPS; step++) {
      source.change();
      await app.write(source.tables);
      if (chance(0.2)) {
        if (chance(0.7)) excluded.columns.push(source.anyColumn() ?? 'none');
        else excluded.tables = excluded.tables.length > 0 ? [] : [pick(Object.keys(source.tables))];
        await app.configure({ exclude: excluded.tables, tables: [{ table: '*', exclude: excluded.columns }] });
      }
      const missing = (await app.sync({ accept: true })).tables.find(({ outcome }) => outcome === 'missing');
      if (missing && chance(0.6)) await app.sync({ prune: true, tables: [missing.type] });
      const [head, mirror] = await readMirror(app);
      commits.set(head, mirror);
      if (chance(0.15)) await app.graph().trimOlderThan(0);
      if (chance(0.25)) continue;
      const isKilled = chance(0.5)
        ? await deliverUntil(app, pick(KILL_POINTS), chance(0.5))
        : !(await app.deliver({ reset: chance(0.1) }));
      const [commit, tables] = await readDestination(app);
      expect(tables, `step ${step}`).toEqual(commits.get(commit));
      if (isKilled) kills++;
      else expect(commit).toBe(head);
    }
    expect(kills).toBeGreaterThan(0);
    await app.deliver();
    expect(await readDestination(app)).toEqual(await readMirror(app));
  },
);
