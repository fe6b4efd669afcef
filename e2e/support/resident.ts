import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';

const idle = [];

function startResident() {
  const env = { ...process.env, UV_THREADPOOL_SIZE: '16' };
  const child = fork(new URL('resident-process.js', import.meta.url), { env, execArgv: [], silent: true });
  child.stdin.end();
  return child;
}

/** What a stream prints up to the end mark, and the exit code that follows it. A process that dies prints no mark. */
function readUntil(stream, endMark) {
  return new Promise((resolve) => {
    let text = '';
    const end = (result) => (stream.off('data', onData).off('close', onClose), resolve(result));
    const onClose = () => end({ text });
    const onData = (piece) => {
      text += piece;
      const at = text.indexOf(endMark, text.length - endMark.length - 4);
      if (at >= 0 && text.endsWith('\n'))
        end({ text: text.slice(0, at), code: Number(text.slice(at + endMark.length)) });
    };
    stream.setEncoding('utf8').on('data', onData).on('close', onClose);
  });
}

/**
 * Starts the built command in another process that earlier commands have warmed: loading modules is most of what a short
 * command costs. Locks, pipes, signals and exit codes are real. Use `start` for `serve`, stdin, or what Node reads at start-up.
 */
export function startCommand(args, options) {
  const child = idle.pop() ?? startResident();
  return { child, exited: runIn(child, args, options) };
}

/** The same, to its end. */
export const runCommand = (args, options) => startCommand(args, options).exited;

async function runIn(child, args, { cwd, env = {} }) {
  const endMark = randomUUID();
  let isBusy = true;
  onTestFinished(() => void (isBusy && child.kill('SIGKILL')));
  let onExit;
  const exited = new Promise((resolve) => child.once('exit', (onExit = (code, signal) => resolve({ code, signal }))));
  const outputs = [child.stdout, child.stderr].map((stream) => readUntil(stream, endMark));
  child.send({ args, cwd, env: { ...process.env, ...env }, endMark });
  const [{ text: stdout, code }, { text: stderr }] = await Promise.all(outputs);
  if (code === undefined) return { ...(await exited), stdout, stderr };
  isBusy = false;
  idle.push(child.off('exit', onExit));
  return { code, signal: null, stdout, stderr };
}

/** The text of a bash function `resident`, which has `runCommand` run its arguments. It prints stdout, and then stderr. */
export async function residentInBash(env) {
  const server = createServer((socket) => {
    let asked = '';
    socket.setEncoding('utf8').on('data', async (piece) => {
      if (!(asked += piece).endsWith('\0\n')) return;
      const [cwd, ...args] = asked.split('\0').slice(0, -1);
      const { code, stdout, stderr } = await runCommand(args, { cwd, env });
      socket.end(`${code}\n${stdout}${stderr}`);
    });
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return String.raw`resident() {
    { printf '%s\0' "$PWD" "$@"; echo; } >&3; read -r code <&3; cat <&3; return "$code"
  } 3<>/dev/tcp/127.0.0.1/${server.address().port}`;
}
