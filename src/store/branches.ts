import { TiptoeError } from '../model/errors.js';
import { enumerate } from '../source/enumerate.js';
import type { Branch, Store } from './store.js';

export function branchNotFound(name: string): TiptoeError {
  return new TiptoeError('not_found', `There is no branch ${name}`, {
    hint: 'A target gets its branch at its first sync; `tiptoe branch list` shows the rest.',
  });
}

export async function requireBranch(store: Store, graph: string, name: string): Promise<Branch> {
  const branch = await store.findBranch(graph, name);
  if (!branch) throw branchNotFound(name);
  return branch;
}

export async function ensureBranch(store: Store, graph: string, name: string): Promise<Branch> {
  const branch = (await store.findBranch(graph, name)) ?? (await store.createBranch(graph, name));
  return branch ?? requireBranch(store, graph, name);
}

/** Reads something of every branch. `read` must have no effects: it runs again when a branch is deleted meanwhile. */
export function readBranches<Result>(
  store: Store,
  graph: string,
  read: (branch: Branch) => Promise<Result> | Result,
): Promise<Result[]> {
  return enumerate(
    () => store.listBranches(graph),
    async (names) => {
      const results: Result[] = [];
      for (const name of names) results.push(await read(await requireBranch(store, graph, name)));
      return results;
    },
  );
}
