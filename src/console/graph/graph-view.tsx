import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { recall, remember } from '../data/entry.js';
import { useHere } from '../data/here.js';
import { search } from '../data/search.js';
import { Card } from '../shell/card.js';
import { SearchBox } from '../shell/fields.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { Empty } from '../shell/placeholders.js';
import { line, number, plural } from '../words.js';
import { type Type, around, core, graphOf } from './graph.js';
import { Picture, type PictureProps } from './picture.js';
import { TypeDetails } from './type-details.js';

const ZOOMS = [1, 0.75, 0.5, 0.25, 0.1];
const MATCHES_AT_FIRST = 30;
/** In a larger graph a table's lines run far out of sight, so only a part is drawn at first: its core, or a table's neighbours. */
const MOST_EDGES_IN_SIGHT = 50;
const TABLES_IN_CORE = 10;

export function GraphView() {
  const { snapshot, address, linkTo } = useHere();
  const graph = graphOf(snapshot);
  const [text, setText] = useState('');
  // Choosing a table ends a search, and Back returns to it.
  useLayoutEffect(() => setText((recall('search') as string | undefined) ?? ''), [location.hash]);
  const onText = (next: string) => {
    remember('search', next);
    setText(next);
  };
  const [zoom, setZoom] = useState<number>();
  const chosen = graph.nodes.find(({ name }) => name === address.type);
  const found = search(graph.nodes, text, ({ name }) => name);
  const choose = (event: Event) => {
    event.preventDefault();
    if (found[0]) location.hash = linkTo({ ...address, type: found[0].name });
    setText('');
  };
  const explorer = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const { current } = explorer;
    if (chosen) current?.scrollIntoView({ block: current.offsetHeight > innerHeight ? 'start' : 'nearest' });
  }, [chosen?.name]);
  const size = line(plural(graph.nodes.length, 'table'), plural(graph.edges.length, 'edge'));
  const zoomer = (
    <select
      aria-label="Zoom"
      value={zoom ?? ''}
      onChange={({ currentTarget }) => setZoom(Number(currentTarget.value) || undefined)}
    >
      <option value="">Auto</option>
      {ZOOMS.map((choice) => (
        <option key={choice} value={choice}>
          {choice * 100}%
        </option>
      ))}
    </select>
  );
  if (graph.nodes.length === 0) return <Empty title="No tables yet">A sync adds each table that it reads.</Empty>;
  return (
    <Card title="Graph" aside={[size, zoomer]}>
      <div class="explorer" ref={explorer}>
        <form role="search" onSubmit={choose}>
          <SearchBox text={text} onText={onText} />
        </form>
        <div class="beside" aria-live="polite">
          {address.type !== undefined && !chosen && (
            <p class="notice small">This branch has no table {address.type}.</p>
          )}
          {chosen && text === '' ? (
            <TypeDetails key={chosen.name} graph={graph} type={chosen} />
          ) : (
            <Matches tables={found} onChoose={() => setText('')} />
          )}
        </div>
        <Figure graph={graph} chosen={chosen?.name} zoom={zoom} />
      </div>
    </Card>
  );
}

/** The picture of the graph or of a part of it, and the way to the other. */
function Figure({ graph, chosen, zoom }: PictureProps) {
  const { address, linkTo } = useHere();
  const isLarge = graph.edges.length > MOST_EDGES_IN_SIGHT;
  const isNear = address.near === undefined ? isLarge : address.near === '1';
  const part = chosen === undefined ? core(graph, TABLES_IN_CORE) : around(graph, chosen);
  const what = chosen === undefined ? 'the most linked tables' : 'the table and its neighbours';
  const hasChoice = part.nodes.length < graph.nodes.length && (isNear || isLarge || chosen !== undefined);
  return (
    <figure>
      <Picture graph={isNear ? part : graph} chosen={chosen} zoom={zoom} />
      {hasChoice && (
        <figcaption class="muted small">
          {isNear && `Showing ${what}: ${number(part.nodes.length)} of ${number(graph.nodes.length)}. `}
          <a href={linkTo({ ...address, near: isNear ? '0' : '1' })}>
            {isNear ? 'Draw the whole graph' : `Draw only ${what}`}
          </a>
        </figcaption>
      )}
    </figure>
  );
}

function Matches({ tables, onChoose }: { tables: Type[]; onChoose: () => void }) {
  const { address, linkTo } = useHere();
  const [shown, more] = useSome(tables, MATCHES_AT_FIRST, 'matches');
  if (tables.length === 0) return <Empty title="No table has that name">Try a shorter part of it.</Empty>;
  return (
    <>
      <ul class="listing" aria-label="Tables">
        {shown.map(({ name, count }) => (
          <li key={name}>
            <a class="entry" href={linkTo({ ...address, type: name })} onClick={onChoose}>
              <Name of={name} /> <span class="muted small">{number(count)}</span>
            </a>
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}
