import { TiptoeError } from '../model/errors.js';
import type { BaselineRequest, ChangesPage } from '../model/feed.js';
import {
  type Input,
  OPERATIONS,
  OPERATION_NAMES,
  type Operation,
  type OperationName,
  routeOf,
} from '../model/operation-table.js';
import type { CallOptions, Operations } from '../model/operations.js';
import { hasCode, messageOf } from '../util/errors.js';
import { type FollowOptions, followFeed } from './follow.js';
import { type ServerAddress, Transport } from './transport.js';

export interface ClientOptions extends ServerAddress {
  /** Default: the first graph that the server lists, which is its own location's. Only `status` then covers them all. */
  graph?: string | undefined;
}

/** Gives the client the types of the methods that its static block adds. */
const Base = class {} as new () => Omit<Operations, 'baseline'>; // eslint-disable-line @typescript-eslint/no-extraneous-class

/** One graph of a tiptoe daemon. */
export class Client extends Base implements Operations {
  private readonly transport: Transport;
  private readonly namedGraph: string | undefined;
  private graph: string | undefined;

  static {
    for (const name of OPERATION_NAMES.filter((name) => !(name in Client.prototype))) {
      function value(this: Client, ...args: unknown[]) {
        return this.call(name, args);
      }
      Object.defineProperty(Client.prototype, name, { value, writable: true, configurable: true });
    }
  }

  constructor(options: ClientOptions) {
    super();
    this.transport = new Transport(options);
    this.graph = this.namedGraph = options.graph;
  }

  get maxWaitSeconds(): number | undefined {
    return this.transport.maxWaitSeconds;
  }

  async graphs({ signal }: CallOptions = {}): Promise<string[]> {
    const { graphs } = await this.transport.json<{ graphs: { graph_id: string }[] }>('GET', ['graphs'], { signal });
    return graphs.map(({ graph_id }) => graph_id);
  }

  follow(options?: FollowOptions): AsyncGenerator<ChangesPage, void> {
    return followFeed(this, options);
  }

  private async call(name: OperationName, args: unknown[]): Promise<unknown> {
    const operation = OPERATIONS[name];
    const answer = await this.transport.json<Input>(...(await this.requestOf(operation, args)));
    if (operation.returns === null) return undefined;
    return operation.returns === undefined ? answer : answer[operation.returns];
  }

  private async requestOf(operation: Operation, args: unknown[]): Promise<Parameters<Transport['send']>> {
    const { method, args: fields = ['...'], shorthand } = operation;
    if (shorthand && typeof args[0] === 'string') args = [{ [shorthand]: args[0] }, ...args.slice(1)];
    const { signal } = (args[fields.length] ?? {}) as CallOptions;
    const input: Input = {};
    for (const [i, field] of fields.entries()) Object.assign(input, field === '...' ? args[i] : { [field]: args[i] });
    input.graph = operation.path.startsWith('/') ? this.namedGraph : await this.findGraph(signal);
    const steps = routeOf(operation).slice(1).split('/');
    const path = steps.map((step) => (step.startsWith(':') ? String(input[step.slice(1)]) : step));
    const rest = Object.fromEntries(Object.entries(input).filter(([field]) => !steps.includes(`:${field}`)));
    return [method, path, { [method === 'POST' ? 'body' : 'query']: rest, signal }];
  }

  private async findGraph(signal: AbortSignal | undefined): Promise<string> {
    try {
      this.graph ??= (await this.graphs({ signal }))[0];
    } catch (error) {
      if (!hasCode(error, 'forbidden')) throw error;
      const hint = 'A token that may not list the graphs must name one: set `graph`, or pass --graph.';
      throw new TiptoeError('forbidden', messageOf(error), { hint });
    }
    if (this.graph === undefined) throw new TiptoeError('forbidden', 'This token may read no graph.');
    return this.graph;
  }

  async *baseline(request?: BaselineRequest, { signal }: CallOptions = {}): AsyncGenerator<string> {
    const response = await this.transport.send(...(await this.requestOf(OPERATIONS.baseline, [request, { signal }])));
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let partial = '';
    let isWhole = false;
    try {
      while (reader) {
        const { done, value } = await this.transport.guard(reader.read(), signal);
        if (done) break;
        const end = value.lastIndexOf('\n') + 1;
        if (end === 0) {
          partial += value;
          continue;
        }
        const lines = partial + value.slice(0, end);
        partial = value.slice(end);
        isWhole = lines.startsWith('{"baseline":', lines.lastIndexOf('\n', lines.length - 2) + 1);
        yield lines;
      }
    } finally {
      await reader?.cancel().catch(() => undefined);
    }
    if (!isWhole) throw new TiptoeError('unavailable', 'The baseline was cut short', { hint: 'Take it again.' });
  }
}
