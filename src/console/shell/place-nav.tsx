import type { Place } from '../data/overview.js';
import { stateOf } from '../summary/state.js';
import { Icon } from './icon.js';
import { linkTo } from './use-place.js';

interface Props {
  places: Place[];
  current: Place | undefined;
  nowMs: number;
}

export function PlaceNav({ places, current, nowMs }: Props) {
  return (
    <nav class="places" aria-label="Graphs and targets">
      {places.map((place) => {
        const state = place.status && stateOf(place.status, nowMs);
        return (
          <a key={linkTo(place)} href={linkTo(place)} aria-current={place === current ? 'page' : undefined}>
            <strong>
              {place.graph} / {place.branch}
            </strong>
            {state && (
              <span class={`status small tone-${state.tone}`}>
                <Icon name={state.icon} />
                {state.brief}
                {place.status?.warehouse && !place.status.ok && (
                  <span class="status tone-bad">
                    <Icon name="alert" /> Needs attention
                  </span>
                )}
              </span>
            )}
          </a>
        );
      })}
    </nav>
  );
}
