import { Replica } from '../support/replica.js';

/** Follows a branch a few pages at a time, and takes a baseline only when the feed tells it to. */
export class Reader {
  replica = new Replica();
  place = { start: 'beginning' };
  /** A type that was removed, to be dropped when its block ends: rows that the mirror had lost get no delete. */
  removed = [];

  constructor(branch, random) {
    this.query = { branch, limit: random.pick([1, 2, 7, 1000]), schema: random.pick(['stop', 'continue']) };
  }

  /** Gives whether it caught up. `excuses` are the error codes that the run so far has given cause for. */
  async read(location, pages, excuses) {
    try {
      for (let i = 0; i < pages; i++) if (await this.step(location)) return true;
    } catch (error) {
      const isBoundary = error.code === 'conflict' && this.query.schema === 'stop';
      if (!isBoundary && !excuses.has(error.code)) throw error;
      this.place = undefined;
    }
    return false;
  }

  async step(location) {
    if (!this.place) {
      this.replica = await Replica.fromBaseline(location.baseline({ branch: this.query.branch }));
      [this.place, this.removed] = [{ cursor: this.replica.cursor }, []];
    }
    const page = await location.poll({ ...this.query, ...this.place });
    for (const { cause, changes, schema_changes = [] } of page.blocks) {
      if (schema_changes.some(({ change }) => change === 'rows_restored')) return (this.place = undefined);
      if (cause.graph_commit_id !== this.commit) this.endBlock();
      this.commit = cause.graph_commit_id;
      this.removed = schema_changes.filter(({ change }) => change === 'type_removed');
      for (const change of changes) this.replica.apply(change);
    }
    if (page.cursor) this.endBlock();
    this.place = page.cursor ? { cursor: page.cursor } : { page_token: page.next_page_token };
    return page.caught_up;
  }

  endBlock() {
    for (const { type } of this.removed.splice(0)) this.replica.types.delete(type);
  }
}
