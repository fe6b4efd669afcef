import { expect, test } from 'vitest';
import { core } from './graph.js';
import { layOut } from './layout.js';

const edge = (from, to, name = `${from}_${to}`) => ({ name, from, to });
const widthOf = ({ name }) => 60 + 8 * name.length;
const ends = (path) => path.match(/-?[\d.]+/g).map(Number);
const touches = (box, x, y) => Math.abs(x - box.x) === box.width / 2 && Math.abs(y - box.y) < box.height / 2;

test('every edge is drawn from box to box, through cycles, loops and twins, and no two boxes overlap', () => {
  const dimensions = Array.from({ length: 21 }, (_, n) => `dim_${'x'.repeat(n)}`);
  const nodes = ['fact', 'constructor', 'alone', ...dimensions].map((name) => ({ name }));
  const edges = [
    ...dimensions.map((name) => edge('fact', name)),
    ...[edge('fact', 'fact'), edge('fact', 'dim_', 'twin'), edge('dim_', 'constructor'), edge('constructor', 'fact')],
  ];
  const { boxes, lines, loners } = layOut({ nodes, edges }, widthOf);
  const boxOf = (name) => boxes.find(({ type }) => type.name === name);
  const isJoined = ({ edge, path }) =>
    touches(boxOf(edge.from), ...ends(path).slice(0, 2)) && touches(boxOf(edge.to), ...ends(path).slice(-2));
  expect(lines.filter(isJoined)).toHaveLength(edges.length);
  expect(loners).toEqual([{ name: 'alone' }]);
  expect(boxes.filter((box) => box.width < widthOf(box.type))).toEqual([]);
  const overlap = (a, b) =>
    Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;
  expect(boxes.filter((a) => boxes.some((b) => a !== b && overlap(a, b)))).toEqual([]);
});

test("a large graph's core has its hubs, each with a line, and joined where one table joins them", () => {
  const star = (hub, count) => Array.from({ length: count }, (_, n) => edge(`${hub}${n}`, hub));
  const edges = [...star('small', 2), ...star('a', 200), ...star('b', 100), edge('a7', 'b'), ...star('apart', 50)];
  const nodes = [...new Set(['alone', ...edges.flatMap(({ from, to }) => [from, to])])].map((name) => ({ name }));
  expect(core({ nodes, edges }, 5).edges.map(({ name }) => name)).toEqual(['a7_a', 'a7_b', 'apart0_apart']);
  expect(core({ nodes, edges }, 1000)).toEqual({ nodes, edges });
});
