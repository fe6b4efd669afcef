import { useEffect, useState } from 'preact/hooks';
import { MAIN_BRANCH } from '../../model/protocol.js';
import type { Overview, Place } from '../data/overview.js';

export function linkTo({ graph, branch }: Place): string {
  return `#${new URLSearchParams({ graph, branch }).toString()}`;
}

/** The place that the address names, else the first main one. */
export function usePlace({ places, may }: Overview): { place: Place | undefined; isSubstitute: boolean } {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const look = () => setHash(location.hash);
    addEventListener('hashchange', look);
    return () => removeEventListener('hashchange', look);
  }, []);
  const asked = new URLSearchParams(hash.slice(1));
  const graph = asked.get('graph');
  const branch = asked.get('branch') ?? MAIN_BRANCH;
  // A token that may only sync cannot list what there is.
  if (graph && may.sync && !may.read && !may.status) return { place: { graph, branch }, isSubstitute: false };
  const named = places.find((place) => (graph === null || place.graph === graph) && place.branch === branch);
  return { place: named ?? places.find((place) => place.branch === MAIN_BRANCH) ?? places[0], isSubstitute: !named };
}
