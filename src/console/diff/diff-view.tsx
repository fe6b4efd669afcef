import type { Snapshot } from '../../model/feed.js';
import type { DiffPage, DiffQuery, TypeDiff } from '../../model/lookup.js';
import { ChangeView, RowLink } from '../changes/change-view.js';
import { columnsOf, inOrder, totalOf } from '../changes/describe.js';
import { OpFilter, SchemaChanges, Tally, filtersOf } from '../changes/tally.js';
import { useHere } from '../data/here.js';
import { usePages } from '../data/use-pages.js';
import { Card } from '../shell/card.js';
import { AddressForm, Field } from '../shell/fields.js';
import { useHeld } from '../shell/held.js';
import { Caveats, Loaded } from '../shell/loaded.js';
import { number, plural } from '../words.js';

const CHANGES_AT_A_TIME = 25;
/** What a branch with no parent is compared with, unless the address says. */
const DEFAULT_BASE_AT = '1d';

export function DiffView() {
  const { client, place, overview, address } = useHere();
  const { base, at, base_at = place.isFork || base !== undefined ? undefined : DEFAULT_BASE_AT } = address;
  const query: DiffQuery = { branch: place.branch, at, base, base_at, limit: CHANGES_AT_A_TIME, ...filtersOf(address) };
  const branches = overview.places.filter(({ graph, isReadable }) => graph === place.graph && isReadable);
  const defaultBase = base_at === undefined ? place.parent : place.branch;
  const other = base_at === undefined ? branches.find(({ branch }) => branch === (base ?? defaultBase)) : undefined;
  const [held, newer] = useHeld([query, other?.key], { otherHead: other?.headSeq });
  const loaded = usePages((query, options) => client.diff(query, options), query, held);
  return (
    <>
      <Card title="Compare" aside="A moment is a commit, a date, a time with a zone, or an age such as 2h">
        <AddressForm action="Compare">
          <Field
            label="From the branch"
            name="base"
            hint={defaultBase}
            choices={branches.map(({ branch }) => branch)}
          />
          <Field label="As it was at" name="base_at" value={base_at} hint="Now" />
          <Field label={`To ${place.branch} at`} name="at" hint="Now" />
        </AddressForm>
      </Card>
      <Card title="Difference" aside={newer}>
        <Loaded of={loaded}>
          {(first) => (
            <Difference first={first} baseAt={base_at} changes={loaded.pages.flatMap((page) => page.changes)} />
          )}
        </Loaded>
      </Card>
    </>
  );
}

interface Props {
  first: DiffPage;
  baseAt: string | undefined;
  changes: DiffPage['changes'];
}

function Difference({ first, baseAt, changes }: Props) {
  const { address, snapshot } = useHere();
  const { types = [], base, head } = first;
  const rows = totalOf(types);
  const verdict = rows > 0 ? `${plural(rows, 'row')} ${rows === 1 ? 'differs' : 'differ'}` : 'Only the schema differs';
  const where = address.type === undefined ? '' : ` in ${address.type}`;
  const sides =
    address.at === undefined
      ? `from ${sideOf(base.branch, baseAt)}`
      : `between ${sideOf(base.branch, baseAt)} and ${sideOf(head.branch, address.at)}`;
  return (
    <>
      <p class="title">
        {types.length > 0 ? verdict : 'No difference'}
        {where} {sides}
      </p>
      <Caveats of={first} />
      <SchemaChanges changes={types.flatMap((type) => type.schema_changes)} />
      <Tally
        counts={types.filter((type) => totalOf([type]) > 0).map((type) => ({ ...type, note: noteOf(type, snapshot) }))}
        from={address}
      />
      {(rows > 0 || address.type !== undefined) && <OpFilter counts={types} from={address} />}
      {changes.map(({ type, id, ...change }) => (
        <ChangeView key={JSON.stringify([type, id, change.op])} type={type} change={change}>
          <RowLink type={type} id={id} at={address.at} />
        </ChangeView>
      ))}
    </>
  );
}

function sideOf(branch: string, at: string | undefined): string {
  if (at === undefined) return branch;
  return /^\d+(\.\d+)?[a-z]{1,2}$/.test(at) ? `${branch} ${at} ago` : `${branch} at ${at}`;
}

/** How many rows differ in each column. */
function noteOf({ type, columns }: TypeDiff, snapshot: Snapshot | undefined): string {
  return inOrder(Object.entries(columns), columnsOf(snapshot, type))
    .map(([name, rows]) => `${name} (${number(rows)})`)
    .join(', ');
}
