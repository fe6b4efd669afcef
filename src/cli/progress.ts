import type { Progress } from '../model/operations.js';
import { plain } from './terminal.js';

const FRAMES = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME_MS = 80;
const CLEAR_LINE = '\r\x1b[2K';

/** Keeps one live line on stderr while the work runs, if that is a terminal. */
export async function withProgress<Result>(
  label: string,
  work: (onProgress: (progress: Progress) => void) => Promise<Result>,
): Promise<Result> {
  const { stderr } = process;
  if (!stderr.isTTY) return work(() => undefined);
  const startedAt = performance.now();
  let text = label;
  let frame = 0;
  const draw = () => {
    const line = `${FRAMES[frame++ % FRAMES.length] ?? ''} ${((performance.now() - startedAt) / 1000).toFixed(1)}s ${text}`;
    stderr.write(CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1));
  };
  draw();
  const timer = setInterval(draw, FRAME_MS);
  try {
    return await work(({ step, done, total, table }) => {
      text = table === undefined ? step : `${step} ${plain(table)} (${done} of ${total} done)`;
    });
  } finally {
    clearInterval(timer);
    stderr.write(CLEAR_LINE);
  }
}
