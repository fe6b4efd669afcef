import type { Snapshot } from '../../model/feed.js';
import { groupBy } from '../../util/collections.js';

export type Type = Snapshot['types'][number];
export type Edge = Type & { from: string; to: string };

export interface Graph {
  nodes: Type[];
  edges: Edge[];
}

export function graphOf(snapshot: Snapshot | undefined): Graph {
  const { types = [] } = snapshot ?? {};
  return among(
    types.filter(({ kind }) => kind === 'node'),
    types,
  );
}

function among(nodes: Type[], types: Type[]): Graph {
  const names = new Set<string | undefined>(nodes.map(({ name }) => name));
  return { nodes, edges: types.filter((type): type is Edge => names.has(type.from) && names.has(type.to)) };
}

export function edgesAt({ edges }: Graph, name: string): Edge[] {
  return edges.filter(({ from, to }) => from === name || to === name);
}

/** A table and those that it is linked with. */
export function around(graph: Graph, centre: string): Graph {
  const near = new Set([centre, ...edgesAt(graph, centre).flatMap(({ from, to }) => [from, to])]);
  return among(
    graph.nodes.filter(({ name }) => near.has(name)),
    graph.edges,
  );
}

/** The tables with the most edges. Each is linked to an earlier one, as long as any is left that is. */
export function core(graph: Graph, count: number): Graph {
  const ends = graph.edges.flatMap(({ from, to }) => [[from, to] as const, [to, from] as const]);
  const others = groupBy(ends, ([name]) => name);
  const othersOf = ({ name }: Type) => others.get(name)?.map(([, other]) => other) ?? [];
  const left = graph.nodes.toSorted((a, b) => othersOf(b).length - othersOf(a).length || b.count - a.count);
  const taken: Type[] = [];
  while (taken.length < count && left.length > 0) {
    const near = new Set(taken.flatMap(othersOf));
    const next = left.findIndex(({ name }) => near.has(name));
    taken.push(...left.splice(Math.max(0, next), 1));
  }
  return among(
    graph.nodes.filter((type) => taken.includes(type)),
    graph.edges,
  );
}
