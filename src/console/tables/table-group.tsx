import { Fragment } from 'preact';
import { useState } from 'preact/hooks';
import type { TableStatus } from '../../model/status.js';
import { ErrorText } from '../shell/error-text.js';
import { Icon } from '../shell/icon.js';
import { When } from '../shell/when.js';
import { line, number, reasonText, span } from '../words.js';
import type { Verdict } from './verdict.js';

const ROWS_AT_A_TIME = 25;

interface Props {
  verdict: Verdict;
  tables: TableStatus[];
  nowMs: number;
  /** The last sync failed as a whole, so the reasons that the tables hold are older. */
  isOutdated: boolean;
}

export function TableGroup({ verdict, tables, nowMs, isOutdated }: Props) {
  const [shown, setShown] = useState(ROWS_AT_A_TIME);
  return (
    <tbody class={`tone-${verdict.tone}`}>
      <tr>
        <th scope="rowgroup" colSpan={4}>
          <span class="status">
            <Icon name={verdict.icon} /> {verdict.label} <span class="count">{number(tables.length)}</span>
          </span>
        </th>
      </tr>
      {tables.slice(0, shown).map((table) => (
        <Fragment key={table.type}>
          <tr class="table-row">
            <th scope="row">
              <bdi>{table.type}</bdi> {!isOutdated && <span class="muted small">{noteOn(table, nowMs)}</span>}
            </th>
            <td>{number(table.rows)}</td>
            <td>
              <When at={table.last_change_at} nowMs={nowMs} />
            </td>
            <td>
              <When at={table.last_check_at} nowMs={nowMs} />
            </td>
          </tr>
          {table.error && (
            <tr>
              <td colSpan={4} class="table-error">
                <p class="notice small">
                  <ErrorText text={table.error} />
                </p>
              </td>
            </tr>
          )}
        </Fragment>
      ))}
      {tables.length > shown && (
        <tr>
          <td colSpan={4}>
            <button type="button" class="quiet" onClick={() => setShown(shown + ROWS_AT_A_TIME)}>
              Show more of the other {number(tables.length - shown)}
            </button>
          </td>
        </tr>
      )}
    </tbody>
  );
}

function noteOn({ outcome, reason, waiting_since }: TableStatus, nowMs: number): string {
  if (outcome === 'skipped') return '';
  return line(reasonText(reason), waiting_since && `for ${span(nowMs - Date.parse(waiting_since))}`);
}
