import type { RowEdgesPage, RowEdgesQuery } from '../../model/lookup.js';
import { groupBy } from '../../util/collections.js';
import { RowLink } from '../changes/change-view.js';
import { columnsOf, inOrder } from '../changes/describe.js';
import { textOf } from '../changes/text.js';
import { useHere } from '../data/here.js';
import { usePages } from '../data/use-pages.js';
import { graphOf } from '../graph/graph.js';
import { Card } from '../shell/card.js';
import { Loaded } from '../shell/loaded.js';
import { Name } from '../shell/name.js';
import { line } from '../words.js';

const LINKS_AT_A_TIME = 25;
const VALUES_IN_A_GLIMPSE = 6;

export function Links({ row, held }: { row: RowEdgesQuery; held: unknown }) {
  const { client, snapshot, address, linkTo } = useHere();
  const { edge } = address;
  const query = { ...row, edge, limit: LINKS_AT_A_TIME };
  const loaded = usePages((query, options) => client.rowEdges(query, options), query, held);
  const links = loaded.pages.flatMap((page) => page.edges);
  const groups = [...groupBy(links, (link) => `${link.direction} ${link.edge}`)];
  const kinds = graphOf(snapshot).edges.filter(({ from, to }) => from === row.type || to === row.type);
  // One edge with thousands of links would bury those after it.
  const filter = kinds.length > 1 && (
    <select
      aria-label="Only links of this edge"
      value={edge ?? ''}
      onChange={({ currentTarget }) => (location.hash = linkTo({ ...address, edge: currentTarget.value || undefined }))}
    >
      <option value="">Every edge</option>
      {kinds.map(({ name }) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Links" aside={filter}>
      <Loaded of={loaded}>
        {() =>
          links.length === 0 ? (
            <p class="muted">It has none.</p>
          ) : (
            groups.map(([key, own]) => <Group key={key} links={own} />)
          )
        }
      </Loaded>
    </Card>
  );
}

function Group({ links }: { links: RowEdgesPage['edges'] }) {
  const { address, snapshot } = useHere();
  const typeNamed = (wanted: string | undefined) => snapshot?.types.find(({ name }) => name === wanted);
  // The other row's key is in its link, and the columns that point here hold this row's.
  const via = links[0]?.direction === 'in' ? typeNamed(links[0].edge)?.via : undefined;
  const known = [...(typeNamed(links[0]?.type)?.key ?? []), ...(via ?? [])];
  const columns = columnsOf(snapshot, links[0]?.type);
  return (
    <div>
      <h3>
        {links[0]?.direction === 'out' ? 'Out' : 'In'} · <Name of={links[0]?.edge ?? ''} />
      </h3>
      <ul class="listing links">
        {links.map(({ type, id, properties }) => (
          <li key={id}>
            <RowLink type={type} id={id} at={address.at} />
            <bdi class="muted small">
              {properties ? glimpseOf(inOrder(Object.entries(properties), columns), known) : 'There is no such row'}
            </bdi>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** A row's first values, to know it by. Its own view has them whole. */
function glimpseOf(all: [string, unknown][], known: string[]): string {
  const fields = all.filter(([name, value]) => value !== null && !known.includes(name));
  return line(...fields.slice(0, VALUES_IN_A_GLIMPSE).map(([name, value]) => `${name}: ${textOf(value)}`));
}
