import { compileError } from './errors.js';
import { is, Reader } from './lexer.js';
import { duckName, Translator } from './translate.js';
import { readType } from './types.js';

const CONSTRAINTS = ['CONSTRAINT', 'PRIMARY', 'FOREIGN', 'UNIQUE'];
const AFTER_DEFAULT = [...CONSTRAINTS, 'NOT', 'REFERENCES', 'COMMENT'];

export const isConstraint = (nodes) => is(nodes[0], ...CONSTRAINTS);

export function columnOf(relation, name) {
  const column = relation.columns.find((candidate) => candidate.name === name);
  if (!column) throw compileError('000904', '42000', `invalid identifier '${name}'`);
  return column;
}

export const columnSql = ({ name, storage, nullable = true, fallback }) =>
  `${duckName(name)} ${storage}${fallback ? ` DEFAULT (${fallback})` : ''}${nullable ? '' : ' NOT NULL'}`;

/** Adds a column or a constraint to a table's entry in the catalog. Keys are recorded and never enforced. */
export async function define(nodes, table, account, session) {
  const reader = new Reader(nodes);
  const column = isConstraint(nodes) ? undefined : { name: reader.name(), ...readType(reader) };
  if (column) table.columns.push(column);
  let columns = [column];
  let name = account.nextName('SYS_CONSTRAINT_');
  const listed = (relation) => reader.names()?.map((part) => columnOf(relation, part));
  while (!reader.done) {
    if (reader.accept('CONSTRAINT')) name = reader.name();
    else if (reader.accept('NOT NULL')) column.nullable = false;
    else if (reader.accept('PRIMARY KEY')) table.primaryKey = listed(table) ?? columns;
    else if (reader.accept('FOREIGN KEY')) columns = listed(table) ?? columns;
    else if (reader.accept('REFERENCES')) {
      const path = reader.path();
      const to = path.at(-1) === table.name && path.length === 1 ? table : account.catalog.relation(path, session);
      const toColumns = listed(to) ?? to.primaryKey;
      if (toColumns.length !== columns.length) throw compileError('090103', '42830', 'the keys do not match');
      table.foreignKeys.push({ name, columns, to, toColumns });
    } else if (reader.accept('DEFAULT')) {
      const value = reader.until(...AFTER_DEFAULT);
      const isClock = is(value[0], 'CURRENT_TIMESTAMP', 'CURRENT_DATE', 'SYSDATE');
      column.fallback = isClock ? 'now()' : new Translator(account, session).sql(value);
    } else if (reader.accept('AUTOINCREMENT', 'IDENTITY')) {
      const sequence = account.nextName('sequence');
      await account.run(`CREATE TEMP SEQUENCE ${sequence}`);
      column.fallback = `nextval('${sequence}')`;
    } else reader.next();
  }
  return column;
}
