import type { DestinationConfig, DestinationSettings } from '../config/destinations.js';
import type { LocationConfig } from '../config/load.js';
import type { SeenAlert } from '../inspect/alerts.js';
import { TiptoeError } from '../model/errors.js';
import type { CachedMirror } from '../query/copies.js';
import type { Store } from '../store/store.js';
import type { Log } from '../util/log.js';
import type { Destination, DestinationContext } from './destination.js';

/** A graph while its store is held. */
export interface HeldGraph {
  store: Store;
  config: LocationConfig;
  readMirror: (branch: string) => Promise<CachedMirror>;
  /** The problems in the status that lists this branch's destinations. */
  readAlerts(branch: string): Promise<SeenAlert[]>;
  /** Whether the branch mirrors another source than this project's, as for another checkout on a shared store. */
  isForeign(branch: string): Promise<boolean>;
}

/** What the process gives to all deliveries. */
export interface DeliveryServices {
  log: Log;
  now: () => number;
  isDaemon: boolean;
  isStoreShared: boolean;
  /** It is a daemon that leaves deliveries to the workers of its fleet. */
  onlyServes: boolean;
  /** Aborts when the process stops. */
  stopping: AbortSignal;
  /** Waits its turn among processes, and gives the function that ends the lease. It holds no embedded store. */
  leaseDelivery: (name: string, signal: AbortSignal) => Promise<() => Promise<void>>;
  openDestination: (settings: DestinationSettings, context: DestinationContext) => Promise<Destination>;
}

/** What the deliveries of one graph share. */
export interface DeliveryContext extends DeliveryServices {
  graph: string;
  projectDir: string;
  hold: <Result>(step: (held: HeldGraph) => Promise<Result>) => Promise<Result>;
}

/** Thrown in a command that has let go of the store, and must now leave the rest to a daemon. */
export const DAEMON_HAS_STARTED = new TiptoeError('store_locked', 'A daemon has taken the store.');

export const leaseNameOf = (graph: string, destination: string) => JSON.stringify(['deliver', graph, destination]);

/** Opens a destination for one job. */
export async function useDestination<Result>(
  { name, branch, settings }: DestinationConfig,
  { graph, projectDir, log, now, hold, openDestination }: DeliveryContext,
  job: (destination: Destination) => Promise<Result>,
): Promise<Result> {
  const withStore: DestinationContext['withStore'] = (step) =>
    hold(({ store, config, readMirror }) => step({ store, config, readMirror: () => readMirror(branch) }));
  const destination = await openDestination(settings(), { name, graph, branch, projectDir, log, now, withStore });
  return job(destination).finally(() => destination.close());
}
