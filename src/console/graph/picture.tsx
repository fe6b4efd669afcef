import { useMemo } from 'preact/hooks';
import { plural } from '../words.js';
import { BOX_WIDTH_PX, type Box, HEAD_PX, ROW_PX, layOut } from './layout.js';
import type { Edge, Graph } from './select.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact' });
const px = (length: number) => `${length}px`;

interface Props {
  graph: Graph;
  chosen: string | undefined;
  onChoose: (name: string) => void;
}

export function Picture({ graph, chosen, onChoose }: Props) {
  const { boxes, lines, width, height } = useMemo(() => layOut(graph), [graph]);
  const isLit = ({ from, to }: Edge) => from === chosen || to === chosen;
  return (
    <div class="picture">
      <div style={{ width: px(width), height: px(height) }}>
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
        {boxes.map((box) => (
          <TypeBox key={box.type.name} box={box} isChosen={box.type.name === chosen} onChoose={onChoose} />
        ))}
      </div>
    </div>
  );
}

function TypeBox({ box, isChosen, onChoose }: { box: Box; isChosen: boolean; onChoose: Props['onChoose'] }) {
  const { type, rows, x, y, height } = box;
  const targets = rows.length > 0 ? `, points at ${rows.map(({ to }) => to).join(', ')}` : '';
  return (
    <button
      type="button"
      class="type-box"
      style={{ left: px(x), top: px(y), width: px(BOX_WIDTH_PX), height: px(height) }}
      aria-label={`${type.name}, ${plural(type.count, 'row')}${targets}`}
      aria-pressed={isChosen}
      onClick={() => onChoose(type.name)}
    >
      <span style={{ height: px(HEAD_PX) }} title={type.name}>
        <bdi>{type.name}</bdi> <span>{compact.format(type.count)}</span>
      </span>
      {rows.map(({ name, via }) => (
        <span key={name} style={{ height: px(ROW_PX) }} title={name}>
          <bdi>{via?.join(', ')}</bdi>
        </span>
      ))}
    </button>
  );
}
