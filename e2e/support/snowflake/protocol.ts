import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { SqlError } from './errors.js';
import { CHUNK_FAULTS } from './faults.js';
import { bind, lex, split } from './lexer.js';
import { packLines } from './results.js';
import { typeOnWire } from './types.js';

const KEPT_RESULTS = 32;
const KEPT_STATEMENTS = 200_000;
const PARAMETERS = Object.entries({
  TIMEZONE: 'UTC',
  DATE_OUTPUT_FORMAT: 'YYYY-MM-DD',
  TIME_OUTPUT_FORMAT: 'HH24:MI:SS',
  TIMESTAMP_OUTPUT_FORMAT: 'YYYY-MM-DD HH24:MI:SS.FF3 TZHTZM',
  TIMESTAMP_NTZ_OUTPUT_FORMAT: 'YYYY-MM-DD HH24:MI:SS.FF3',
  BINARY_OUTPUT_FORMAT: 'HEX',
}).map(([name, value]) => ({ name, value }));

const refusal = ({ code, sqlState = '22000', message = 'Refused.' }) => new SqlError(code, sqlState, message);
const outagesFor = (url, { sqlText }) =>
  sqlText ? ['unavailable', 'silence'] : url.pathname.endsWith('/result') ? ['lost_poll'] : [];
const never = () => new Promise(() => undefined);

/** Snowflake's HTTP protocol, as the Node driver speaks it. */
export class Protocol {
  statements = [];
  logins = [];
  telemetry = [];
  #chunksByQuery = new Map();
  #stalled = new Set();

  constructor(account, sessions, faults) {
    Object.assign(this, { account, sessions, faults });
  }

  async serve(request, response) {
    const url = new URL(request.url, `http://${request.headers.host}`);
    if (url.pathname.startsWith('/chunks/')) return this.#serveChunk(url, response);
    const body = await json(request).catch(() => ({}));
    const token = /Token="(.*)"/.exec(request.headers.authorization)?.[1];
    const outage = this.faults.take(body.sqlText ?? '', ...outagesFor(url, body));
    if (outage) return outage.kind === 'silence' ? never() : response.writeHead(503).end();
    const answer = await this.#answer(url, token, body).then(
      (fields) => ({ success: true, code: null, message: null, data: null, ...fields }),
      ({ code = '000603', message, sqlState }) => ({ success: false, code, message, data: { sqlState } }),
    );
    response.writeHead(200, { 'Content-Type': 'application/json' }).end(JSON.stringify(answer));
  }

  async #answer(url, token, body) {
    const path = url.pathname;
    if (path === '/session/v1/login-request') {
      this.logins.push(body.data);
      const fault = this.faults.take('', 'login');
      if (fault) throw refusal(fault);
      const tokens = this.sessions.logIn(url.searchParams, body.data);
      return { data: { ...tokens, sessionId: this.logins.length, parameters: PARAMETERS } };
    }
    if (path === '/telemetry/send') this.telemetry.push(...body.logs);
    if (path === '/session/token-request') return { data: this.sessions.renew(token) };
    const session = this.sessions.find(token);
    if (path === '/queries/v1/query-request') return this.#query(url, session, body);
    const stalled = [...this.#stalled].find((query) => path.includes(query.id) || body.requestId === query.requestId);
    if (path === '/session') this.sessions.open.delete(session);
    else if (path.endsWith('/abort-request')) stalled?.cancel();
    else if (path.endsWith('/result')) {
      await stalled?.cancelled;
      throw new SqlError('000604', '57014', 'SQL execution canceled');
    }
    return {};
  }

  async #query(url, session, { sqlText: sql, bindings, parameters: own, describeOnly = false }) {
    const parameters = { ...this.account.parameters, ...session.parameters, ...own };
    const statement = {
      sql,
      tag: parameters.QUERY_TAG,
      parameters,
      describeOnly,
      atMs: this.account.now(),
      warehouse: null,
    };
    if (this.statements.push(statement) > KEPT_STATEMENTS) this.statements.shift();
    const queryId = randomUUID();
    await this.faults.take(sql, 'before')?.run();
    const fault = this.faults.take(sql, 'error', 'stall');
    if (fault?.kind === 'error') throw refusal(fault);
    if (fault) return this.#stall(queryId, url.searchParams.get('requestId'), statement);

    const parts = split(lex(sql), ';');
    if (parts.length !== 1) {
      throw new SqlError(
        '000008',
        '0A000',
        `Actual statement count ${parts.length} did not match the desired count 1.`,
      );
    }
    const nodes = bindings ? bind(parts[0], bindings) : parts[0];
    const { columns, lines, statementTypeId } = await this.account.execute(nodes, session, statement);
    const isRead = statement.warehouse && !statementTypeId;
    const { rowset, chunks } = packLines(lines, isRead && this.faults.take(sql, ...CHUNK_FAULTS)?.kind);
    if (chunks.length > 0) this.#chunksByQuery.set(queryId, chunks);
    if (this.#chunksByQuery.size > KEPT_RESULTS) this.#chunksByQuery.delete(this.#chunksByQuery.keys().next().value);
    const data = {
      queryId,
      statementTypeId,
      rowtype: columns.map(({ name, type, precision = null, scale = null, length = null }) => {
        return { name, type: typeOnWire(type, parameters).toLowerCase(), precision, scale, length, nullable: true };
      }),
      rowset,
      chunks: chunks.map(({ rowCount }, i) => ({ url: `${url.origin}/chunks/${queryId}/${i}`, rowCount })),
      returned: lines.length,
      total: lines.length,
      version: 1,
      parameters: PARAMETERS,
    };
    return { data };
  }

  #stall(id, requestId, statement) {
    const query = { id, requestId };
    query.cancelled = new Promise((resolve) => {
      query.cancel = () => {
        statement.cancelled = true;
        this.#stalled.delete(query);
        resolve();
      };
    });
    this.#stalled.add(query);
    return { code: '333333', data: { queryId: id, getResultUrl: `/queries/${id}/result` } };
  }

  #serveChunk(url, response) {
    const [, , queryId, index] = url.pathname.split('/');
    const chunk = this.#chunksByQuery.get(queryId)?.[index];
    if (!chunk) return response.writeHead(404).end();
    if (chunk.fault === 'stalled_chunk') return never();
    if (chunk.fault === 'flaky_chunk') {
      chunk.fault = undefined;
      return response.writeHead(503).end();
    }
    response.writeHead(200, { 'Content-Type': 'application/octet-stream', 'Content-Encoding': 'gzip' }).end(chunk.body);
  }
}
