import { ago } from '../words.js';

export function When({ at, nowMs }: { at: string | null; nowMs: number }) {
  if (at === null) return <>never</>;
  return (
    <time dateTime={at} title={new Date(at).toString()}>
      {ago(Date.parse(at), nowMs)}
    </time>
  );
}
