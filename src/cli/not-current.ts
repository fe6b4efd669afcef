import { someOf } from '../model/name-lists.js';
import { warn } from './terminal.js';

/** Warns of the tables in a result that may differ from the source. */
export function warnNotCurrent({
  not_current: names,
  checked_at,
}: {
  not_current: string[];
  checked_at: string | null;
}) {
  if (names.length === 0) return;
  const check = checked_at ? `The source was last checked at ${checked_at}` : 'This branch has never checked a source';
  const verb = names.length === 1 ? 'is' : 'are';
  warn(`${someOf(names)} ${verb} not current. ${check}; \`tiptoe status\` says more.`);
}

/** Warns of all that an answer says against itself. */
export function warnOf(answer: Parameters<typeof warnNotCurrent>[0] & { warnings?: string[] | undefined }) {
  answer.warnings?.forEach(warn);
  warnNotCurrent(answer);
}
