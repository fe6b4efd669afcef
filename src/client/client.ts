import { TiptoeError } from '../model/errors.js';
import type * as Feed from '../model/feed.js';
import type { CallOptions, Operations } from '../model/operations.js';
import type { DoctorReport, SyncReport, SyncRequest, VerifyReport } from '../model/report.js';
import type { Status } from '../model/status.js';
import { type FollowOptions, followFeed } from './follow.js';
import { type ServerAddress, Transport } from './transport.js';

export interface ClientOptions extends ServerAddress {
  /** Default: the first graph that the server lists, which is its own location's. */
  graph?: string | undefined;
}

/** One graph of a tiptoe daemon. */
export class Client implements Operations {
  private readonly transport: Transport;
  private readonly namedGraph: string | undefined;
  private graph: string | undefined;

  constructor(options: ClientOptions) {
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

  private async path(route: string[], signal?: AbortSignal): Promise<string[]> {
    this.graph ??= (await this.graphs({ signal }))[0];
    if (this.graph === undefined) throw new TiptoeError('forbidden', 'This token may read no graph.');
    return ['graphs', this.graph, ...route];
  }

  async sync(request: SyncRequest = {}, { signal }: CallOptions = {}): Promise<SyncReport> {
    return this.transport.json('POST', await this.path(['sync'], signal), { body: request, signal });
  }

  async poll(query: Feed.PollQuery = {}, { signal }: CallOptions = {}): Promise<Feed.ChangesPage> {
    return this.getWaiting('changes', query, signal, (page: Feed.ChangesPage) =>
      page.blocks.length > 0 ? undefined : { ...query, start: undefined, cursor: page.cursor },
    );
  }

  /** `waitAfter` gives the query that waits on from a plain read's page, or nothing when that page has news. */
  private async getWaiting<Query extends Feed.PollQuery | Feed.CommitsQuery, Page>(
    route: string,
    query: Query,
    signal: AbortSignal | undefined,
    waitAfter: (page: Page) => Query | undefined,
  ): Promise<Page> {
    const path = await this.path([route], signal);
    const ask = (asked: Query) => this.transport.json<Page>('GET', path, { query: asked, signal });
    if (query.wait && this.maxWaitSeconds) return ask(query);
    // A server that does not know `wait` might refuse or ignore it, so a plain read first shows which kind this is.
    const page = await ask({ ...query, wait: undefined });
    if (!query.wait || !this.maxWaitSeconds) return page;
    // What the server would refuse must not pass only because there was something to read.
    if (query.wait > this.maxWaitSeconds || query.page_token !== undefined) return ask(query);
    const waiting = waitAfter(page);
    return waiting ? ask(waiting) : page;
  }

  follow(options?: FollowOptions): AsyncGenerator<Feed.ChangesPage, void> {
    return followFeed(this, options);
  }

  async *baseline(request: Feed.BaselineRequest = {}, { signal }: CallOptions = {}): AsyncGenerator<string> {
    const response = await this.transport.send('POST', await this.path(['changes', 'baseline'], signal), {
      body: request,
      signal,
    });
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

  async commits(query: Feed.CommitsQuery = {}, { signal }: CallOptions = {}): Promise<Feed.CommitsPage> {
    return this.getWaiting('commits', query, signal, (page: Feed.CommitsPage) =>
      page.commits.length > 0 ? undefined : query,
    );
  }

  async commitChanges(commitId: string, query: Feed.CommitChangesQuery = {}): Promise<Feed.CommitChangesPage> {
    return this.transport.json('GET', await this.path(['commits', commitId, 'changes']), { query });
  }

  async snapshot(branch?: string): Promise<Feed.Snapshot> {
    return this.transport.json('GET', await this.path(['snapshot']), { query: { branch } });
  }

  async branches(): Promise<string[]> {
    return (await this.transport.json<{ branches: string[] }>('GET', await this.path(['branches']))).branches;
  }

  async createBranch(request: Feed.BranchRequest): Promise<void> {
    await this.transport.json('POST', await this.path(['branches']), { body: request });
  }

  async deleteBranch(name: string): Promise<void> {
    await this.transport.json('DELETE', await this.path(['branches', name]));
  }

  async trimHistory(request: Feed.TrimRequest): Promise<Feed.TrimReport> {
    return this.transport.json('POST', await this.path(['history', 'trim']), { body: request });
  }

  /** Of every graph that the token may see, unless the client was made for one. */
  status(branch?: string): Promise<Status> {
    return this.transport.json('GET', ['status'], { query: { graph: this.namedGraph, branch } });
  }

  async doctor(target?: string): Promise<DoctorReport> {
    return this.transport.json('POST', await this.path(['doctor']), { body: { target } });
  }

  async verify(target?: string, { signal }: CallOptions = {}): Promise<VerifyReport> {
    return this.transport.json('POST', await this.path(['verify'], signal), { body: { target }, signal });
  }
}
