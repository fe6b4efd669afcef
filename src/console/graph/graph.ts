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

/** The tables' names, by falling number of edges. */
export function mostLinked({ nodes, edges }: Graph): string[] {
  const ends = groupBy(
    edges.flatMap(({ from, to }) => [from, to]),
    (name) => name,
  );
  const countOf = (name: string) => ends.get(name)?.length ?? 0;
  return nodes.map(({ name }) => name).sort((a, b) => countOf(b) - countOf(a));
}

/** About `count` tables: those with the most edges, and for each that would float a neighbour, if possible one that joins it up. */
export function core(graph: Graph, count: number): Graph {
  const ranked = mostLinked(graph);
  const othersOf = (name: string) => edgesAt(graph, name).map(({ from, to }) => (from === name ? to : from));
  const taken = new Set<string>();
  const isJoined = (name: string) => othersOf(name).some((other) => taken.has(other));
  for (const name of ranked) {
    if (taken.size >= count) break;
    const others = new Set(isJoined(name) ? [] : othersOf(name));
    const near = ranked.filter((other) => others.has(other));
    taken.add(near.find(isJoined) ?? near[0] ?? name).add(name);
  }
  return among(
    graph.nodes.filter(({ name }) => taken.has(name)),
    graph.edges,
  );
}
