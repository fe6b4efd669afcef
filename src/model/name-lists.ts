import { groupBy } from '../util/collections.js';
import type { Erased } from './report.js';

/** As in `a, b and 3 more`. */
export function someOf(names: string[], most = 10): string {
  const rest = names.length - most;
  return names.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest.toLocaleString('en')} more` : '');
}

/** One line per message, however many tables share it. */
export function linesByError(tables: { type: string; error: string }[], mostNames: number): string[] {
  return [...groupBy(tables, ({ error }) => error)].map(([error, group]) => {
    const names = group.map(({ type }) => type);
    return `${someOf(names, mostNames)}: ${error}`;
  });
}

/** As in `ssn from people on main, pr; all of salaries on main`. */
export function describeErased(erased: Erased[]): string {
  const what = ({ type, columns }: Erased) => (columns ? `${columns.join(', ')} from ${type}` : `all of ${type}`);
  return [...groupBy(erased, what)]
    .map(([text, group]) => `${text} on ${group.map(({ branch }) => branch).join(', ')}`)
    .join('; ');
}

/** A share from 0 to 1, rounded down, so that only a whole one is `100%`. */
export function percent(share: number): string {
  return `${Math.floor(share * 1000 + 1e-9) / 10}%`;
}
