import type { TableStatus } from '../../model/status.js';
import { useHere } from '../data/here.js';
import { Icon } from '../shell/icon.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { Prose } from '../shell/prose.js';
import { When } from '../shell/when.js';
import { ahead, line, number, reasonText } from '../words.js';
import { type Group, hasProblem } from './groups.js';

const ROWS_AT_FIRST = 12;

export function TableGroup({ group: { label, tone, icon, tables } }: { group: Group }) {
  const [shown, more] = useSome(tables, ROWS_AT_FIRST, label);
  return (
    <tbody class={`tone-${tone}`}>
      <tr>
        <th scope="rowgroup" colSpan={4}>
          <span class="status">
            <Icon name={icon} /> {label} <span class="count">{number(tables.length)}</span>
          </span>
        </th>
      </tr>
      {shown.map((table) => (
        <TableRow key={table.type} table={table} />
      ))}
      {more && (
        <tr>
          <th colSpan={4}>{more}</th>
        </tr>
      )}
    </tbody>
  );
}

function TableRow({ table }: { table: TableStatus }) {
  const { place, nowMs, linkTo } = useHere();
  const { type, state, reason, error, next_try_at } = table;
  const name = <Name of={type} />;
  const note = line(
    table.outcome === 'deferred' && reasonText(reason),
    state === 'failing' && next_try_at && `next try ${ahead(Date.parse(next_try_at), nowMs)}`,
    // The list of problems has the other errors.
    place.status && !hasProblem(table, place.status) && error,
  );
  return (
    <tr class="table-row">
      <th scope="row">
        {place.isReadable && table.current_at ? <a href={linkTo({ view: 'graph', type })}>{name}</a> : name}
        <p class="muted small">
          <Prose text={note} />
        </p>
      </th>
      <td>{number(table.rows)}</td>
      <td>
        <When at={table.last_change_at} />
      </td>
      <td>
        <When at={table.current_at} />
      </td>
    </tr>
  );
}
