import { useMemo, useState } from 'preact/hooks';
import type { Snapshot } from '../../model/feed.js';
import { Card } from '../shell/card.js';
import { Empty, Loading } from '../shell/placeholders.js';
import { line, number, plural } from '../words.js';
import { Picture } from './picture.js';
import { type Graph, MOST_DRAWN_WHOLE, around, busiest, graphOf } from './select.js';
import { TypeDetails } from './type-details.js';

export function GraphCard({ snapshot, error }: { snapshot: Snapshot | undefined; error: Error | undefined }) {
  const graph = useMemo(() => snapshot && graphOf(snapshot), [snapshot]);
  const size = graph && line(plural(graph.nodes.length, 'type'), plural(graph.edges.length, 'edge'));
  return (
    <div class="full-width">
      <Card title="Graph" aside={size}>
        {!graph && (error ? <p class="notice tone-bad">{error.message}</p> : <Loading />)}
        {graph?.nodes.length === 0 && (
          <Empty title="No types yet">A sync makes a type of each table that it reads.</Empty>
        )}
        {graph && graph.nodes.length > 0 && <Explorer graph={graph} />}
      </Card>
    </div>
  );
}

function Explorer({ graph }: { graph: Graph }) {
  const [name, setName] = useState<string>();
  const isWhole = graph.nodes.length <= MOST_DRAWN_WHOLE;
  const named = (wanted: string | undefined) => graph.nodes.find((node) => node.name === wanted);
  const chosen = named(name) ?? (isWhole ? undefined : named(busiest(graph)));
  const centre = isWhole ? undefined : chosen?.name;
  const drawn = useMemo(() => (centre === undefined ? graph : around(graph, centre)), [graph, centre]);
  return (
    <>
      {!isWhole && (
        <label class="centre muted">
          Showing {number(drawn.nodes.length)} of {plural(graph.nodes.length, 'type')}, around{' '}
          <select value={centre} onChange={(event) => setName(event.currentTarget.value)}>
            {graph.nodes.map((node) => (
              <option key={node.name} value={node.name}>
                {node.name}
              </option>
            ))}
          </select>
        </label>
      )}
      <Picture
        graph={drawn}
        chosen={chosen?.name}
        onChoose={(next) => setName(isWhole && next === name ? undefined : next)}
      />
      <div aria-live="polite">{chosen && <TypeDetails graph={graph} type={chosen} />}</div>
    </>
  );
}
