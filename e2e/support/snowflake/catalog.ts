import { missing, SqlError } from './errors.js';

const KINDS = ['Database', 'Schema', 'Table'];

/** Databases hold schemas, and schemas hold relations, each as `children` by exact name. */
export class Catalog {
  children = new Map();

  /** Fills in a name's leading parts from the session. Depth 1 is a database, 2 a schema and 3 a relation. */
  qualify(path, session, depth) {
    const full = [...[session.database, session.schema].slice(0, Math.max(0, depth - path.length)), ...path];
    if (full.length > depth) throw missing(KINDS[depth - 1], path.join('.'));
    if (!full.includes(undefined)) return full;
    throw new SqlError('090105', '22000', "This session does not have a current database. Call 'USE DATABASE'.");
  }

  find(full) {
    return full.reduce((parent, name, i) => {
      const child = parent.children.get(name);
      if (!child) throw missing(KINDS[i], full.slice(0, i + 1).join('.'));
      return child;
    }, this);
  }

  /** A dropped relation and an ungranted one look the same. */
  relation(path, session) {
    const full = this.qualify(path, session, 3);
    const relation = this.find(full);
    if (relation.revokedFrom.has(session.role)) throw missing('Table', full.join('.'));
    return relation;
  }
}

export function attach(parent, name, child) {
  parent.children.set(name, Object.assign(child, { name, parent }));
  return child;
}

export const childrenOf = (parent) => [...parent.children.values()].sort((a, b) => (a.name < b.name ? -1 : 1));

export const relationsIn = (node) => (node.children ? childrenOf(node).flatMap(relationsIn) : [node]);
