import { someOf } from '../../model/name-lists.js';
import { line, plural } from '../words.js';
import type { Graph, Type } from './select.js';

const EDGES_SHOWN = 12;
const COLUMNS_SHOWN = 30;

export function TypeDetails({ graph, type }: { graph: Graph; type: Type }) {
  const edges = graph.edges.filter(({ from, to }) => from === type.name || to === type.name);
  const columns = type.columns.map(({ name }) => name);
  return (
    <dl class="type-details">
      <dt>Type</dt>
      <dd>
        <bdi>{type.name}</bdi> <span class="muted">{plural(type.count, 'row')}</span>
      </dd>
      <dt>Key</dt>
      <dd>
        {type.key.join(', ') || 'none'} <span class="muted">{type.origin}</span>
      </dd>
      <dt>Columns</dt>
      <dd>{someOf(columns, COLUMNS_SHOWN)}</dd>
      {edges.length > 0 && <dt>Edges</dt>}
      {edges.slice(0, EDGES_SHOWN).map(({ name, from, to, count, origin }) => (
        <dd key={name}>
          <bdi>{name}</bdi> <span class="muted">{line(`${from} → ${to}`, plural(count, 'link'), origin)}</span>
        </dd>
      ))}
      {edges.length > EDGES_SHOWN && <dd class="muted">and {plural(edges.length - EDGES_SHOWN, 'other edge')}</dd>}
    </dl>
  );
}
