import pg from 'pg';
import { TiptoeError } from '../../model/errors.js';
import { LONGEST_ID_SHOWN } from '../../model/protocol.js';
import { hasCode, isDiskFull, messageOf } from '../../util/errors.js';
import type { Layout } from './layout.js';
import { KEY_PREFIX } from './names.js';

export const CHECK_THE_URL = "Check the server and the destination's `url`.";
export const APPROXIMATE = 'Mend it in the source, exclude the column, or set `approximate: true` on the destination.';
export const OTHER_KEY = 'Mend the rows in the source, or give the table another `key`.';

/** By SQLSTATE. */
const CURES: [RegExp, string][] = [
  [
    /^(55P03|40)/,
    'Another session holds a lock that the delivery needs. End that transaction, or deliver again later.',
  ],
  [/^(2BP01|0A000|42804)/, 'Drop what depends on it, run `tiptoe deliver`, and create that again.'],
  [
    /^42501/,
    'The role in `url` lacks a right, or a forced policy binds it. `tiptoe doctor` gives the statement that grants a right.',
  ],
  [/^25006/, 'The server is read-only: point `url` at the primary.'],
  [/^(23|P0)/, 'A constraint or trigger that was added to the table refuses the rows. Change or drop it.'],
  [/^54/, 'Leave columns out with `exclude`, or give the table a shorter `key`.'],
  [/^53200/, 'If it names max_locks_per_transaction, raise that, or split `tables` among several destinations.'],
];

/** Says what failed, and in which table. Only Postgres's details that name objects or a key are shown, and never a row. */
export function explain(error: unknown, table?: string): unknown {
  // 25P03, an idle transaction's end, is the session's to explain.
  if (error instanceof TiptoeError || isDiskFull(error) || hasCode(error, '25P03')) return error;
  const failed = table === undefined ? 'The destination could not be used' : `The table ${table} could not be written`;
  if (!(error instanceof pg.DatabaseError))
    return new TiptoeError('unavailable', `${failed}: ${messageOf(error)}`, {
      hint: CHECK_THE_URL,
    });
  const { code = '', constraint, detail = '' } = error;
  const isOwnKey = code === '23505' && constraint?.startsWith(KEY_PREFIX);
  const hint = isOwnKey ? OTHER_KEY : (CURES.find(([states]) => states.test(code))?.[1] ?? CHECK_THE_URL);
  const details = isOwnKey || /^(2BP01|0A000|42804)/.test(code) ? ` (${detail.replaceAll('\n', '; ')})` : '';
  // A user's trigger may raise any code, with any text.
  const mayQuote = /^(2[23]|P0)/.test(code) || error.where !== undefined;
  return new TiptoeError('unavailable', `${failed}: ${error.message}${detail && details}`, {
    hint,
    redacted: mayQuote ? `${failed}, with SQLSTATE ${code}. ${hint}` : undefined,
  });
}

/** The same error, with these sentences after its own. */
export function withNotes(error: unknown, notes: string[]): unknown {
  if (notes.length === 0 || !(error instanceof TiptoeError)) return error;
  const [hint, { code, message, redacted }] = [notes.join(' '), error];
  return new TiptoeError(code, message, { hint, redacted: redacted && `${redacted} ${hint}` });
}

export interface Misfit {
  id: string;
  /** The mirror's name for the column, where it is known. */
  column: string | undefined;
  why: string;
  cure?: string | undefined;
}

/** The error for a value that Postgres cannot hold. It never quotes that value, unless it is the key. */
export function misfitError({ type }: Layout, { id, column, why, cure }: Misfit): TiptoeError {
  const hint = cure ?? 'Mend it in the source, or exclude the column.';
  const what = `Postgres cannot hold a value of ${type}${column === undefined ? '' : `.${column}`}`;
  const shown = id.slice(0, LONGEST_ID_SHOWN).replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1));
  return new TiptoeError('bad_data', `${what}, in the row with id ${shown}: ${why}`, {
    hint,
    redacted: `${what}: ${why}. ${hint}`,
  });
}

export function startOver(what: string): TiptoeError {
  return new TiptoeError('stale_run', `${what} changed during the delivery`, { hint: 'Deliver again.' });
}
