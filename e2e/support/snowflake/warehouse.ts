import { SqlError } from './errors.js';

const MINIMUM_BILLED_MS = 60_000;
const SIZES = ['X-Small', 'Small', 'Medium', 'Large', 'X-Large', '2X-Large', '3X-Large', '4X-Large'];
const bare = (size) => size.replace('-', '').toUpperCase();

/** A warehouse and its bill, on the stand-in's clock. */
export class Warehouse {
  size = 'X-Small';
  autoSuspendSeconds = 600;
  autoResume = true;
  #runs = [];
  #lastUsedMs = 0;

  constructor(name, now) {
    Object.assign(this, { name, now, createdMs: now() });
  }

  get state() {
    return this.#openRun() ? 'STARTED' : 'SUSPENDED';
  }

  /** Each resume as `{atMs, cause}`, where the cause is a statement's text. */
  get resumes() {
    return this.#runs.map(({ atMs, cause }) => ({ atMs, cause }));
  }

  /** Billed so far: a minute at least for each resume, then by the second until it suspends. */
  get credits() {
    this.#openRun();
    return this.#runs.reduce((sum, { atMs, endMs = this.now(), creditsPerHour }) => {
      const seconds = Math.ceil(Math.max(MINIMUM_BILLED_MS, endMs - atMs) / 1000);
      return sum + (seconds / 3600) * creditsPerHour;
    }, 0);
  }

  use(cause) {
    if (!this.autoResume && !this.#openRun()) {
      throw new SqlError('000608', '57P03', `Warehouse '${this.name}' is suspended.`);
    }
    this.resume(cause);
  }

  resume(cause) {
    if (!this.#openRun()) this.#runs.push({ atMs: this.now(), cause, creditsPerHour: 2 ** SIZES.indexOf(this.size) });
    this.#lastUsedMs = this.now();
  }

  suspend() {
    const run = this.#openRun();
    if (run) run.endMs = this.now();
  }

  set({ AUTO_SUSPEND, AUTO_RESUME, WAREHOUSE_SIZE }) {
    if (this.#openRun())
      this.#lastUsedMs = Math.max(this.#lastUsedMs, this.now() - (Number(AUTO_SUSPEND) * 1000 || Infinity));
    if (AUTO_SUSPEND) this.autoSuspendSeconds = Number(AUTO_SUSPEND) || null;
    if (AUTO_RESUME) this.autoResume = AUTO_RESUME.toUpperCase() === 'TRUE';
    if (WAREHOUSE_SIZE) this.size = SIZES.find((size) => bare(size) === bare(WAREHOUSE_SIZE)) ?? this.size;
  }

  #openRun() {
    const run = this.#runs.at(-1);
    if (!run || run.endMs !== undefined) return undefined;
    const idleEndMs = this.#lastUsedMs + (this.autoSuspendSeconds ?? Infinity) * 1000;
    if (this.now() < idleEndMs) return run;
    run.endMs = idleEndMs;
    return undefined;
  }
}
