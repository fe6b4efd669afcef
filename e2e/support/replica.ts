import assert from 'node:assert/strict';

/** A reader's copy of a graph. It throws on a change that cannot follow from what it holds. */
export class Replica {
  /** By type, then by id: a node's properties, or an edge's endpoints. */
  types = new Map();
  cursor = undefined;

  rows(type) {
    if (!this.types.has(type)) this.types.set(type, new Map());
    return this.types.get(type);
  }

  /** Everything, as plain objects, without the types that have no rows. */
  toJSON() {
    const filled = [...this.types].filter(([, rows]) => rows.size > 0);
    return Object.fromEntries(filled.map(([type, rows]) => [type, Object.fromEntries(rows)]));
  }

  apply({ type, id, op, before, after }) {
    const rows = this.rows(type.name);
    const content = (image) => image && (image.endpoints ?? image.properties);
    assert.equal(before === undefined, op === 'insert', `a ${op} has the wrong images`);
    assert.equal(after === undefined, op === 'delete', `a ${op} has the wrong images`);
    assert.deepEqual(content(before), rows.get(id), `the ${op} of ${type.name} ${id} does not follow from the copy`);
    assert.notDeepEqual(before, after, `the ${op} of ${type.name} ${id} changes nothing`);
    if (after) rows.set(id, content(after));
    else rows.delete(id);
  }

  /** Reads from its cursor, or from the beginning, until caught up. Gives the changes. `feed` is a location or a client. */
  async catchUp(feed, query = {}) {
    const changes = [];
    let place = this.cursor ? { cursor: this.cursor } : { start: 'beginning' };
    for (;;) {
      const page = await feed.poll({ schema: 'continue', ...query, ...place });
      for (const change of page.blocks.flatMap((block) => block.changes)) {
        this.apply(change);
        changes.push(change);
      }
      this.cursor = page.cursor ?? this.cursor;
      if (page.caught_up) return changes;
      place = page.cursor ? { cursor: page.cursor } : { page_token: page.next_page_token };
    }
  }

  /** Starts from a baseline: NDJSON text, or the pieces that `baseline()` yields. */
  static async fromBaseline(pieces) {
    const replica = new Replica();
    for await (const piece of typeof pieces === 'string' ? [pieces] : pieces) {
      for (const line of piece.split('\n').filter(Boolean)) {
        const { type, edge, id, data, from, to, baseline } = JSON.parse(line);
        if (baseline) replica.cursor = baseline.resume_cursor;
        else replica.rows(type ?? edge).set(id, edge ? { from, to } : data);
      }
    }
    assert.ok(replica.cursor, 'the baseline has no closing line');
    return replica;
  }
}

/** A change as `update orders 42`. */
export function brief({ op, type, id }) {
  return `${op} ${type.name} ${id}`;
}
