import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { query } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { warmSources } from '../support/warm-sources.js';
import { MINUTE, openWorld } from './support.js';

const BIN = fileURLToPath(new URL('../../dist/src/cli/bin.cjs', import.meta.url));

test('a sync that could write nothing to the embedded store shows in the status of the next process', async () => {
  warmSources();
  const project = await createProject({}, 'create table t as select 1 as id');
  await project.run('sync');
  await project.sql('insert into t values (2)');
  const withNoRoom = ['-c', `trap '' XFSZ; ulimit -f 0; exec "$@"`, 'sh', process.execPath, BIN, 'sync'];
  expect(spawnSync('sh', withNoRoom, { cwd: project.dir }).status).toBe(1);
  expect(await project.run('status')).toMatchObject({ code: 1, stdout: expect.stringMatching(/could not write/) });
  await project.run('sync');
  expect((await project.run('status')).code).toBe(0);
});

test('a Postgres store that has become read-only is a problem at the first sync that fails', async () => {
  const world = await openWorld({ store: 'Postgres' });
  await world.sync();
  const setReadOnly = (value) =>
    query(
      world.base.store,
      `set transaction read write;
       do $$ begin execute format('alter database %I set default_transaction_read_only = ${value}', current_database()); end $$;
       commit;
       select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()`,
    );
  await setReadOnly('on');
  await expect(world.tick(MINUTE)).rejects.toThrow(/read-only/);
  expect((await world.status()).brief).toEqual(['sync store']);
  await setReadOnly('off');
  await world.tick(MINUTE);
  expect((await world.status()).ok).toBe(true);
});
