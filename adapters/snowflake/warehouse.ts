import { TiptoeError } from '../../src/model/errors.js';
import { findByName } from '../../src/model/names.js';
import type { WarehouseState } from '../../src/source/capabilities.js';
import type { Connection } from './connection.js';
import type { SnowflakeSettings } from './settings.js';
import { textOf } from './show.js';

/** Each size costs twice the one before, from one credit an hour. */
const SIZES = [
  'x-small',
  'small',
  'medium',
  'large',
  'x-large',
  '2x-large',
  '3x-large',
  '4x-large',
  '5x-large',
  '6x-large',
];

export function accountId({ account, access_url }: SnowflakeSettings): string {
  return `${account.toLowerCase()}${access_url ? `@${new URL(access_url).host}` : ''}`;
}

/** Also points the connection at the warehouse, if the config's spelling did not. */
export async function readWarehouseState(connection: Connection, settings: SnowflakeSettings): Promise<WarehouseState> {
  const all = await connection.rows('SHOW WAREHOUSES');
  const wanted = settings.warehouse;
  const row = wanted
    ? findByName(all, wanted, (each) => textOf(each, 'name'))
    : all.find((each) => each.is_current === 'Y');
  if (!row) {
    const problem = wanted
      ? `The warehouse ${wanted} does not exist or is not granted`
      : 'The user has no default warehouse';
    const names = all.map((each) => textOf(each, 'name')).join(', ') || 'none';
    throw new TiptoeError('bad_config', problem, {
      hint: `Set warehouse, and grant the role USAGE on it. It sees: ${names}.`,
    });
  }
  const [name, size] = [textOf(row, 'name'), textOf(row, 'size')];
  if (row.is_current !== 'Y') connection.useWarehouse(name);
  const resumedAt = Number(row.resumed_on);
  return {
    id: `snowflake://${accountId(settings)}/${name}`,
    name,
    // A read would resume one that is on its way down.
    state: textOf(row, 'state').startsWith('SUSPEND') ? 'suspended' : 'running',
    busy: Number(row.running) > 0 || Number(row.queued) > 0,
    size,
    creditsPerHour: 2 ** Math.max(0, SIZES.indexOf(size.toLowerCase())),
    autoSuspendSeconds: Number(row.auto_suspend) || null,
    resumedAt: resumedAt > 0 ? resumedAt : null,
  };
}
