import { ChangeView, RowName } from '../changes/change-view.js';
import { columnsOf, inOrder } from '../changes/describe.js';
import { Value } from '../changes/value.js';
import { useHere } from '../data/here.js';
import { usePages } from '../data/use-pages.js';
import { graphOf } from '../graph/graph.js';
import { Card } from '../shell/card.js';
import { AddressForm, Field } from '../shell/fields.js';
import { useHeld } from '../shell/held.js';
import { Caveats, Loaded } from '../shell/loaded.js';
import { Name } from '../shell/name.js';
import { Empty } from '../shell/placeholders.js';
import { line, moment } from '../words.js';
import { Links } from './links.js';

const CHANGES_AT_A_TIME = 20;

interface RowProps {
  row: { branch: string; type: string; id: string; at: string | undefined };
  held: unknown;
}

export function RowsView() {
  const { address, snapshot, place } = useHere();
  const { type, id, at } = address;
  const { nodes } = graphOf(snapshot);
  const key = nodes.find(({ name }) => name === type)?.key.join(',');
  const row = type !== undefined && id !== undefined ? { branch: place.branch, type, id, at } : undefined;
  const [held, newer] = useHeld(row);
  return (
    <>
      <Card title="Find a row" aside={row && newer}>
        <AddressForm action="Find">
          <Field label="Table" name="type" choices={nodes.map(({ name }) => name)} required />
          <Field label="Id" name="id" hint={key} required />
          <Field label="As it was at" name="at" hint="Now, or such as 2h" />
        </AddressForm>
      </Card>
      {row ? (
        <Row key={JSON.stringify(row)} row={row} held={held} />
      ) : (
        <Empty title="Any row, with its history and its links">
          Its id is the value of its key. For a key of several columns, put commas between their values. A row with no
          key is reached from a commit or a diff.
        </Empty>
      )}
    </>
  );
}

function Row({ row, held }: RowProps) {
  const { client, snapshot } = useHere();
  const loaded = usePages((query, options) => client.rows(query, options), { ...row, id: [row.id] }, held);
  const columns = columnsOf(snapshot, row.type);
  const values = (
    <Card title="Row" aside={<RowName type={row.type} id={row.id} />}>
      <Loaded of={loaded}>
        {({ rows: [found], ...answer }) => (
          <>
            <Caveats of={answer} />
            {!found && (
              <Empty title="There is no such row">If there was one, its history shows what became of it.</Empty>
            )}
            <dl class="properties">
              {inOrder(Object.entries(found?.properties ?? {}), columns).map(([name, value]) => (
                <div key={name}>
                  <dt>
                    <Name of={name} />{' '}
                    <span>{row.at === undefined && columns.find((column) => column.name === name)?.type}</span>
                  </dt>
                  <dd>
                    <Value of={value} />
                  </dd>
                </div>
              ))}
            </dl>
          </>
        )}
      </Loaded>
    </Card>
  );
  // An unknown table or a bad moment would be the same error three times.
  if (loaded.pages.length === 0) return values;
  return (
    <div class="panels">
      <div class="column">
        {values}
        <Links row={row} held={held} />
      </div>
      <History row={row} held={held} />
    </div>
  );
}

function History({ row, held }: RowProps) {
  const { client, linkTo, nowMs } = useHere();
  const loaded = usePages(
    (query, options) => client.rowHistory(query, options),
    { ...row, limit: CHANGES_AT_A_TIME },
    held,
  );
  const changes = loaded.pages.flatMap((page) => page.changes);
  return (
    <Card title="History" aside="Newest first">
      <Loaded of={loaded}>
        {() => (
          <>
            {changes.map(({ cause: { graph_commit_id: commit, authored_at, actor_id }, ...change }) => (
              <ChangeView key={commit + change.op} type={row.type} change={change}>
                <a href={linkTo({ view: 'commits', commit })}>{line(moment(authored_at / 1000, nowMs), actor_id)}</a>
              </ChangeView>
            ))}
            {!loaded.hasMore && loaded.pages.at(-1)?.complete === false ? (
              <p class="muted small">Older history is no longer kept.</p>
            ) : (
              changes.length === 0 && (
                <p class="muted">No commit {row.at === undefined ? 'has had this row' : 'had this row by then'}.</p>
              )
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
