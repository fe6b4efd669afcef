import { createHash } from 'node:crypto';

/** The same seed always gives the same draws. */
export function seeded(seed) {
  let draws = 0;
  const fraction = () => createHash('md5').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (bound) => Math.floor(fraction() * bound);
  return { fraction, below, chance: (share) => fraction() < share, pick: (items) => items[below(items.length)] };
}
