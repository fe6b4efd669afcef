import { useHere } from '../data/here.js';
import { may } from '../data/overview.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { browseSql } from '../sql/statements.js';
import { line, plural } from '../words.js';
import { type Graph, type Type, edgesAt } from './graph.js';

const EDGES_AT_FIRST = 8;

export function TypeDetails({ graph, type }: { graph: Graph; type: Type }) {
  const { address, overview, linkTo } = useHere();
  const { name, count, description, origin } = type;
  const [edges, more] = useSome(edgesAt(graph, name), EDGES_AT_FIRST, `edges of ${name}`);
  return (
    <section class="stack" aria-label="Chosen table">
      <div>
        <h3 class="title">
          <Name of={name} />
        </h3>
        <p class="muted small">{line(plural(count, 'row'), type.key.length > 0 ? origin : 'No key')}</p>
      </div>
      {description && <p class="small">{description}</p>}
      <p class="chips">
        <a href={linkTo({ view: 'commits', type: name })}>Commits</a>
        <a href={linkTo({ view: 'rows', type: name })}>Find a row</a>
        {may(overview, 'query') && <a href={linkTo({ view: 'sql', sql: browseSql(name) })}>Browse</a>}
      </p>
      <div>
        <h3>Columns</h3>
        <Columns type={type} typeOf="type" />
      </div>
      {edges.length > 0 && (
        <div>
          <h3>Edges</h3>
          <ul class="listing small">
            {edges.map((edge) => {
              const other = edge.from === name ? edge.to : edge.from;
              return (
                <li key={edge.name} class="entry">
                  <span>
                    {edge.from === name ? 'to' : 'from'}{' '}
                    <a href={linkTo({ ...address, type: other })}>
                      <Name of={other} />
                    </a>
                  </span>
                  <span class="muted">{plural(edge.count, 'link')}</span>
                  <p class="muted">
                    <Name of={line(edge.name, edge.origin)} />
                  </p>
                </li>
              );
            })}
          </ul>
          {more}
        </div>
      )}
    </section>
  );
}

export function Columns({ type: { columns, key }, typeOf }: { type: Type; typeOf: 'type' | 'export_type' }) {
  return (
    <ul class="columns small">
      {columns.map((column) => (
        <li key={column.name} class="entry" title={column.description}>
          <span>
            <Name of={column.name} /> {key.includes(column.name) && <span class="count tone-asleep">key</span>}
          </span>{' '}
          <span class="muted">{column[typeOf]}</span>
        </li>
      ))}
    </ul>
  );
}
