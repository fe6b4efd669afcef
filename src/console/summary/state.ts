import type { TargetStatus } from '../../model/status.js';
import type { IconName } from '../shell/icon.js';
import { moment, span } from '../words.js';

export interface State {
  tone: 'asleep' | 'awake' | 'good' | 'bad' | 'plain';
  icon: IconName;
  headline: string;
  brief: string;
  since?: string;
}

/** What to say first about a target: its warehouse's state or, where it has none, its health. */
export function stateOf({ warehouse, ok, last_check_at }: TargetStatus, nowMs: number): State {
  const said = (headline: string) => ({ headline, brief: headline });
  if (!warehouse) {
    if (!ok) return { tone: 'bad', icon: 'alert', ...said('Needs attention') };
    if (!last_check_at) return { tone: 'plain', icon: 'clock', ...said('Not synced yet') };
    return { tone: 'good', icon: 'check', ...said('All is well') };
  }
  if (warehouse.state === 'unknown') {
    return {
      tone: 'bad',
      icon: 'alert',
      headline: `The state of ${warehouse.name} is unknown`,
      brief: 'State unknown',
    };
  }
  const isAsleep = warehouse.state === 'suspended';
  const [tone, icon, word] = isAsleep ? (['asleep', 'moon', 'Asleep'] as const) : (['awake', 'sun', 'Awake'] as const);
  const headline = `${warehouse.name} is ${tone}`;
  if (!warehouse.since) return { tone, icon, headline, brief: word };
  const sinceMs = Date.parse(warehouse.since);
  // A warehouse tells when it resumed, but not when it suspended.
  const since = `${isAsleep ? 'about ' : ''}${moment(sinceMs, nowMs)}`;
  return { tone, icon, headline, brief: `${word} since ${since}`, since: `Since ${since} (${span(nowMs - sinceMs)})` };
}
