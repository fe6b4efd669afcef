import { useLayoutEffect, useState } from 'preact/hooks';

/** What was remembered with this entry of the browser's history. It outlasts a sign-out, so it must hold no row's values. */
export function recall(name: string): unknown {
  return (history.state as Record<string, unknown> | null)?.[name];
}

export function remember(name: string, value: unknown): void {
  if (recall(name) !== value) history.replaceState({ ...(history.state as object | null), [name]: value }, '');
}

/** A state that Back and Forward bring back, if it has a name. */
export function useKept<Value>(name: string | undefined, first: Value): [Value, (next: Value) => void] {
  const [value, setValue] = useState(() => (name === undefined ? first : ((recall(name) as Value) ?? first)));
  useLayoutEffect(() => {
    if (name !== undefined) remember(name, value === first ? undefined : value);
  }, [value, location.hash]);
  return [value, setValue];
}
