import type { Edge } from './select.js';

/** Gives each linked type a column, so that edges point right. In a cycle, one edge has to point left. */
export function columnsOf(edges: Edge[]): Map<string, number> {
  const links = edges.filter(({ from, to }) => from !== to);
  const depths = new Map<string, number>();
  const entered = new Set<string>();
  const visit = (name: string) => {
    if (entered.has(name)) return;
    entered.add(name);
    const targets = links.filter(({ from }) => from === name).map(({ to }) => to);
    targets.forEach(visit);
    depths.set(name, 1 + Math.max(-1, ...targets.map((target) => depths.get(target) ?? -1)));
  };
  for (const { from } of links) visit(from);

  // A type moves up to those that point at it, where that shortens more edges than it stretches.
  const depthOf = (name: string) => depths.get(name) ?? 0;
  for (const name of [...depths.keys()].reverse()) {
    const others = links.flatMap(({ from, to }) => (from === name ? [to] : to === name ? [from] : [])).map(depthOf);
    const left = others.filter((depth) => depth > depthOf(name));
    if (left.length * 2 > others.length) depths.set(name, Math.min(...left) - 1);
  }
  const used = [...new Set(depths.values())].sort((a, b) => b - a);
  return new Map([...depths].map(([name, depth]) => [name, used.indexOf(depth)]));
}
