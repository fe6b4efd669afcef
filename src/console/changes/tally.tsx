import type { SchemaChange } from '../../model/feed.js';
import { OPS, type Op } from '../../model/protocol.js';
import type { Address } from '../data/address.js';
import { useHere } from '../data/here.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { number } from '../words.js';
import { type Counts, OP_LOOKS, describeSchema, totalOf } from './describe.js';

const ROWS_AT_FIRST = 8;

/** The address's filters, as a query takes them. */
export function filtersOf({ type, op }: Address): { type: string[] | undefined; op: Op[] | undefined } {
  const known = OPS.find((name) => name === op);
  return { type: type === undefined ? undefined : [type], op: known && [known] };
}

interface Props {
  /** A `note` stands below the name. */
  counts: (Counts & { note?: string })[];
  /** The address that the filters are added to. */
  from: Address;
}

/** Changes by table. Each name and each figure is a link that shows only those. */
export function Tally({ counts, from }: Props) {
  const { linkTo } = useHere();
  const [first, more] = useSome(counts, ROWS_AT_FIRST, 'tally');
  const shown = counts.filter((count) => first.includes(count) || count.type === from.type);
  if (counts.length === 0) return null;
  return (
    <div>
      <table class="grid tally">
        <thead>
          <tr>
            <th scope="col">Table</th>
            {OPS.map((op) => (
              <th key={op} scope="col">
                {OP_LOOKS[op].done}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map(({ note, ...count }) => (
            <tr key={count.type} class={count.type === from.type ? 'is-chosen' : undefined}>
              <th scope="row">
                <a href={linkTo({ ...from, type: count.type, op: undefined })}>
                  <Name of={count.type} />
                </a>
                {note && (
                  <p class="muted small">
                    <Name of={note} />
                  </p>
                )}
              </th>
              {OPS.map((op) => (
                <td key={op} class={`tone-${OP_LOOKS[op].tone}`}>
                  {totalOf([count], op) > 0 && (
                    <a href={linkTo({ ...from, type: count.type, op })}>{number(totalOf([count], op))}</a>
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </div>
  );
}

/** Links that choose an operation, and one that lifts the filter by table. */
export function OpFilter({ counts, from }: Props) {
  const { linkTo } = useHere();
  return (
    <nav class="chips" aria-label="Filter the changes">
      {[undefined, ...OPS.filter((op) => op === from.op || totalOf(counts, op) > 0)].map((op) => (
        <a key={op} href={linkTo({ ...from, op })} aria-current={op === from.op || undefined}>
          {op ? OP_LOOKS[op].done : 'all'} <span class="muted">{number(totalOf(counts, op))}</span>
        </a>
      ))}
      {from.type !== undefined && (
        <span class="muted small">
          in <Name of={from.type} /> · <a href={linkTo({ ...from, type: undefined })}>Show every table</a>
        </span>
      )}
    </nav>
  );
}

export function SchemaChanges({ changes }: { changes: SchemaChange[] }) {
  const [shown, more] = useSome(changes.map(describeSchema), ROWS_AT_FIRST, 'schema changes');
  if (changes.length === 0) return null;
  return (
    <div class="notice small">
      <ul class="run-on" aria-label="Schema changes">
        {shown.map(({ name, what }) => (
          <li key={name + what}>
            <Name of={name} /> <span class="muted">{what}</span>
          </li>
        ))}
      </ul>
      {more}
    </div>
  );
}
