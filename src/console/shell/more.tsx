import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { useKept } from '../data/entry.js';
import { number } from '../words.js';

const AT_A_TIME = 100;

interface MoreProps {
  label: string | undefined;
  onPress: () => void;
}

/** A button for more. Once pressed it stays, with no label at the end, since it has the keyboard's focus. */
export function More({ label, onPress }: MoreProps) {
  const [wasPressed, setPressed] = useState(false);
  if (label === undefined && !wasPressed) return null;
  const press = () => {
    setPressed(true);
    onPress();
  };
  return (
    <button type="button" class="quiet more" aria-disabled={!label} onClick={label ? press : undefined}>
      {label ?? 'That is all'}
    </button>
  );
}

/** The first items of a list, and the button that shows the rest. A list with a `name` is as long again after Back. */
export function useSome<Item>(items: readonly Item[], first: number, name?: string): [Item[], ComponentChildren] {
  const [count, setCount] = useKept(name, first);
  const rest = items.length - count;
  const label = rest > AT_A_TIME ? `Show ${AT_A_TIME} of ${number(rest)} more` : `Show ${number(rest)} more`;
  const more = <More label={rest > 0 ? label : undefined} onPress={() => setCount(count + AT_A_TIME)} />;
  return [items.slice(0, count), (rest > 0 || count > first) && more];
}
