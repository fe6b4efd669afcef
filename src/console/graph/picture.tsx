import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { useHere } from '../data/here.js';
import { plural } from '../words.js';
import { type Edge, type Graph, type Type, mostLinked } from './graph.js';
import { type Box, HEAD_PX, ROW_PX, layOut } from './layout.js';

const LEAST_READABLE_ZOOM = 0.7;

const compact = new Intl.NumberFormat('en', { notation: 'compact' });
const px = (length: number) => `${length}px`;

/** A box is as wide as its words, so that no name is cut. The sizes are those of `.type-box`. */
function measurer(): (type: Type, rows: Edge[]) => number {
  const pen = document.createElement('canvas').getContext('2d');
  const { fontFamily } = getComputedStyle(document.body);
  const widthOf = (text: string, font: string) =>
    pen ? Object.assign(pen, { font: `${font} ${fontFamily}` }).measureText(text).width : 0;
  return ({ name }, rows) => {
    const ofRows = rows.map(({ via = [] }) => widthOf(via.join(', '), '11px') + 24);
    return Math.ceil(Math.max(widthOf(name, '600 13px') + 64, ...ofRows));
  };
}

export interface PictureProps {
  graph: Graph;
  chosen: string | undefined;
  /** Default: what fits the frame's width, as long as it can be read. */
  zoom: number | undefined;
}

export function Picture({ graph, chosen, zoom: askedZoom }: PictureProps) {
  // Each commit brings new counts, and the layout of a large graph is too slow to repeat for those.
  const shape = JSON.stringify([
    graph.nodes.map(({ name }) => name),
    graph.edges.map(({ name, to, via }) => [name, to, via]),
  ]);
  const { boxes, lines, loners, width, height } = useMemo(() => layOut(graph, measurer()), [shape]);
  const counts = new Map(graph.nodes.map(({ name, count }) => [name, count]));
  const isLit = ({ from, to }: Edge) => from === chosen || to === chosen;
  const frame = useRef<HTMLDivElement>(null);
  const [frameWidth, setFrameWidth] = useState(Infinity);
  useLayoutEffect(() => setFrameWidth(frame.current?.clientWidth ?? Infinity));
  const zoom = askedZoom ?? Math.max(LEAST_READABLE_ZOOM, Math.min(1, frameWidth / width));
  useEffect(() => centre(frame.current, chosen ?? mostLinked(graph)[0]), [chosen, shape, zoom]);
  const boxOf = (type: Type, box?: Box) => (
    <TypeBox
      key={type.name}
      name={type.name}
      count={counts.get(type.name) ?? 0}
      box={box}
      isChosen={type.name === chosen}
    />
  );
  return (
    <div class="picture" ref={frame}>
      <div class="drawing" style={{ width: px(width), height: px(height), zoom }}>
        <svg width={width} height={height} aria-hidden="true">
          {['arrow', 'lit-arrow'].map((id) => (
            <marker
              key={id}
              id={id}
              markerUnits="userSpaceOnUse"
              markerWidth="8"
              markerHeight="8"
              refX="7"
              refY="4"
              orient="auto"
            >
              <path d="M0 .5 7.5 4 0 7.5Z" />
            </marker>
          ))}
          {lines
            .toSorted((a, b) => Number(isLit(a.edge)) - Number(isLit(b.edge)))
            .map(({ edge, path }) => (
              <path
                key={edge.name}
                d={path}
                class={isLit(edge) ? 'edge is-lit' : 'edge'}
                marker-end={isLit(edge) ? 'url(#lit-arrow)' : 'url(#arrow)'}
              />
            ))}
        </svg>
        {boxes.map((box) => boxOf(box.type, box))}
      </div>
      <div class="loners" style={{ zoom }}>
        {loners.map((type) => boxOf(type))}
      </div>
    </div>
  );
}

/** Brings a table's box to the middle of the frame. The page itself stays where it is. */
function centre(frame: HTMLElement | null, name: string | undefined): void {
  const box = frame?.querySelector(`[data-table="${CSS.escape(name ?? '')}"]`);
  if (!frame || !box) return;
  const [outer, inner] = [frame.getBoundingClientRect(), box.getBoundingClientRect()];
  const isInSight =
    inner.top >= outer.top && inner.bottom <= outer.bottom && inner.left >= outer.left && inner.right <= outer.right;
  if (isInSight) return;
  const spare = (side: 'width' | 'height') => Math.max(0, outer[side] - inner[side]) / 2;
  frame.scrollBy(inner.left - outer.left - spare('width'), inner.top - outer.top - spare('height'));
}

function TypeBox({
  name,
  count,
  box,
  isChosen,
}: {
  name: string;
  count: number;
  box: Box | undefined;
  isChosen: boolean;
}) {
  const { linkTo, address } = useHere();
  const rows = box?.rows ?? [];
  const targets = rows.length > 0 ? `, points at ${rows.map(({ to }) => to).join(', ')}` : '';
  return (
    <a
      class="type-box"
      href={linkTo({ ...address, type: name })}
      style={box && { left: px(box.x - box.width / 2), top: px(box.y - box.height / 2), width: px(box.width) }}
      aria-label={`${name}, ${plural(count, 'row')}${targets}`}
      data-table={name}
      aria-current={isChosen || undefined}
    >
      <span style={{ height: px(HEAD_PX) }}>
        <bdi>{name}</bdi> <span>{compact.format(count)}</span>
      </span>
      {rows.map(({ name, via }) => (
        <span key={name} style={{ height: px(ROW_PX) }} title={name}>
          <bdi>{via?.join(', ')}</bdi>
        </span>
      ))}
    </a>
  );
}
