export const CHUNK_FAULTS = ['short_chunk', 'broken_chunk', 'flaky_chunk', 'stalled_chunk'];
const KINDS = [...CHUNK_FAULTS, 'unavailable', 'silence', 'stall', 'lost_poll', 'error', 'login', 'before'];

/**
 * Trouble that waits for a statement. The kinds:
 * - `short_chunk`, `broken_chunk`, `stalled_chunk`: the last chunk of a read lacks a row, is not JSON, or never comes
 * - `flaky_chunk`: its first download is a 503
 * - `unavailable`: a 503. `silence`: no answer. `stall`: in progress until it is cancelled
 * - `lost_poll`: asking after a stalled statement gets a 503
 * - `error` and `login`: the statement or the login is refused with `code`, `sqlState` and `message`
 * - `before`: `run` is awaited first, so that a test can write between two statements
 */
export class Faults {
  #waiting = [];

  /** Strikes the next `times` statements whose text matches. */
  inject(kind, { times = 1, match = /^/, ...details } = {}) {
    if (!KINDS.includes(kind)) throw new Error(`No fault is called ${kind}. There are: ${KINDS.join(', ')}`);
    this.#waiting.push({ kind, times, match, ...details });
  }

  take(sql, ...kinds) {
    const fault = this.#waiting.find(({ kind, times, match }) => kinds.includes(kind) && times > 0 && match.test(sql));
    if (fault) fault.times--;
    return fault;
  }

  clear() {
    this.#waiting = [];
  }
}
