import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BOX_WIDTH_PX, layOut } from './layout.js';
import { MOST_DRAWN_WHOLE, around, busiest, graphOf } from './select.js';

function graph(size, links) {
  const nodes = Array.from({ length: size }, (_, n) => ({ kind: 'node', name: `t${n}` }));
  const edges = links.map(([a, b], n) => ({ kind: 'edge', name: `e${n}`, from: `t${a % size}`, to: `t${b % size}` }));
  return graphOf({ types: [...nodes, ...edges] });
}

test('any graph, with cycles, loops and twin edges, fits its frame with no box on another', () => {
  const links = fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 30, size: 'max' });
  const holds = fc.property(fc.integer({ min: 1, max: MOST_DRAWN_WHOLE }), links, (size, pairs) => {
    const { boxes, lines, width, height } = layOut(graph(size, pairs));
    const overlap = (a, b) => a !== b && a.x === b.x && a.y <= b.y && b.y < a.y + a.height;
    const fits = (box) => box.x >= 0 && box.y >= 0 && box.x + BOX_WIDTH_PX <= width && box.y + box.height <= height;
    expect(boxes).toHaveLength(size);
    expect(boxes.filter((box) => !fits(box) || boxes.some((other) => overlap(box, other)))).toEqual([]);
    expect(lines.filter(({ path }) => !/^M[\d .CL-]+$/.test(path))).toEqual([]);
  });
  fc.assert(holds, { seed: 1, numRuns: 60 });
});

test('of a thousand types, the chosen one is drawn with what it points at', () => {
  const star = graph(
    1000,
    Array.from({ length: 999 }, (_, n) => [n, 999]),
  );
  expect(busiest(star)).toBe('t999');
  const names = layOut(around(star, 't500')).boxes.map(({ type }) => type.name);
  expect(names).toHaveLength(12);
  expect(names).toEqual(expect.arrayContaining(['t500', 't999']));
});
