// A process that runs the built command again and again, as resident.ts asks, and so loads each module once.
import { Snapshot } from '../../dist/adapters/duckdb/connection.js';
import { readHeader } from '../../dist/adapters/duckdb/file.js';
import { openDuckdb } from '../../dist/src/util/duckdb.js';
import { quoteName, quoteText } from '../../dist/src/util/sql.js';
import { warmTake } from './warm-snapshot.js';

const MAIN = new URL('../../dist/src/cli/main.js', import.meta.url);
const outputs = [process.stdout, process.stderr];
const [take, takeWarm] = [Snapshot.take, warmTake({ Snapshot, readHeader, openDuckdb, quoteName, quoteText })];
let runs = 0;

process.on('message', ({ args, cwd, env, endMark }) => {
  const emitters = [process, ...outputs];
  const listenersOf = (emitter) =>
    emitter.eventNames().flatMap((name) => emitter.listeners(name).map((f) => [name, f]));
  const before = new Set(emitters.flatMap(listenersOf).map(([, listener]) => listener));
  process.chdir(cwd);
  process.argv.splice(2, Infinity, ...args);
  for (const name of Object.keys(process.env)) Reflect.deleteProperty(process.env, name);
  Object.assign(process.env, env);
  Snapshot.take = env.TIPTOE_TEST_WARM_SOURCES ? takeWarm : take;

  // The command has ended when a process of its own would: once nothing is left to wait for.
  let hasReturned = false;
  process.channel.unref();
  process.once('beforeExit', () => {
    // Node's own code for a top-level await that never settles.
    const code = process.exitCode ?? (hasReturned ? 0 : 13);
    process.exitCode = undefined;
    for (const emitter of emitters)
      for (const [name, listener] of listenersOf(emitter)) if (!before.has(listener)) emitter.off(name, listener);
    process.chdir('/');
    process.channel.ref();
    for (const output of outputs) output.write(`${endMark}${code}\n`);
  });
  void import(`${MAIN}?run=${++runs}`).then(() => (hasReturned = true));
});
