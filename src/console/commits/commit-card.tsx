import type { Client } from '../../client/client.js';
import { isForkCommit } from '../../model/commit-id.js';
import type { CommitChangesQuery } from '../../model/feed.js';
import { ChangeView, RowLink, RowName } from '../changes/change-view.js';
import { type Commit, tablesOf, titleOf } from '../changes/describe.js';
import { OpFilter, SchemaChanges, Tally, filtersOf } from '../changes/tally.js';
import { useHere } from '../data/here.js';
import { usePages } from '../data/use-pages.js';
import { Loaded } from '../shell/loaded.js';
import { line, moment } from '../words.js';

const CHANGES_AT_A_TIME = 25;

/** A commit's counts come with the list of commits, where it follows its parent. */
async function loadCommit(client: Client, { branch, id }: { branch: string; id: string }) {
  const { cause } = await client.commitChanges(id, { branch, limit: 1, schema: 'continue' });
  const after = isForkCommit(cause) ? undefined : (cause.parent_commit_id ?? undefined);
  return { commit: (await client.commits({ branch, after, limit: 1 })).commits[0] };
}

export function CommitCard({ id }: { id: string }) {
  const { client, place } = useHere();
  const loaded = usePages((query) => loadCommit(client, query), { branch: place.branch, id });
  return (
    <section class="card" aria-label="Commit">
      <Loaded of={loaded}>{({ commit }) => commit && <CommitBody commit={commit} />}</Loaded>
    </section>
  );
}

function CommitBody({ commit }: { commit: Commit }) {
  const { client, place, address, nowMs, linkTo } = useHere();
  const { graph_commit_id: id, counts } = commit;
  const from = { ...address, commit: id };
  const tables = tablesOf(commit);
  const links = counts.filter(({ kind }) => kind === 'edge').map((count) => ({ ...count, note: 'links, not rows' }));
  // Links follow from rows, so they are listed only when they are asked for, or are all that there is.
  const isRowsOnly = address.type === undefined && tables.length > 0;
  const listed = isRowsOnly ? tables : counts.filter(({ type }) => type === (address.type ?? type));
  const query: CommitChangesQuery = {
    ...{ branch: place.branch, limit: CHANGES_AT_A_TIME, schema: 'continue', ...filtersOf(address) },
    kind: isRowsOnly ? ['node'] : undefined,
  };
  const loaded = usePages((query) => client.commitChanges(id, query), query);
  const changes = loaded.pages.flatMap((page) => page.changes);
  return (
    <>
      <div>
        <h2 class="title">{titleOf(commit, isForkCommit(commit))}</h2>
        <p class="muted small">
          {line(moment(commit.authored_at / 1000, nowMs), `by ${commit.actor_id}`)} · <code>{id}</code> ·{' '}
          <a href={linkTo({ view: 'diff', base_at: id })}>Changes since</a>
        </p>
      </div>
      <SchemaChanges changes={commit.schema_changes} />
      <Tally counts={[...tables, ...links]} from={from} />
      <OpFilter counts={listed} from={from} />
      <Loaded of={loaded}>
        {() =>
          changes.length === 0 ? (
            <p class="placeholder">It has no such changes.</p>
          ) : (
            changes.map(({ kind, type: { name }, id, ...change }) => (
              <ChangeView key={JSON.stringify([name, id, change.op])} type={name} change={change}>
                {kind === 'node' ? <RowLink type={name} id={id} /> : <RowName type={name} id={id} />}
              </ChangeView>
            ))
          )
        }
      </Loaded>
    </>
  );
}
