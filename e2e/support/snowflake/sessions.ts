import { randomUUID } from 'node:crypto';
import { SqlError } from './errors.js';
import { lex } from './lexer.js';

const SESSION_SECONDS = 3600;
const MASTER_SECONDS = 4 * 3600;

/** A login's names are identifiers: folded up unless quoted. */
const identifier = (text) => (text ? lex(text)[0]?.text : undefined);

/** Logins and their tokens, which expire on the stand-in's clock. */
export class Sessions {
  open = new Set();

  constructor(now) {
    this.now = now;
  }

  /** Names are not checked here, so a session may name a database that it goes on to create. */
  logIn(query, data) {
    const session = {
      database: identifier(query.get('databaseName')),
      schema: identifier(query.get('schemaName')) ?? 'PUBLIC',
      warehouse: identifier(query.get('warehouse')) ?? 'SYNC_WH',
      role: identifier(query.get('roleName')) ?? 'PUBLIC',
      parameters: { ...data.SESSION_PARAMETERS },
      token: randomUUID(),
      masterToken: randomUUID(),
    };
    this.open.add(this.#extend(session));
    const { token, masterToken } = session;
    return { token, masterToken, validityInSeconds: SESSION_SECONDS, masterValidityInSeconds: MASTER_SECONDS };
  }

  find(token) {
    const session = this.#holding('token', token);
    if (this.now() >= session.expiresMs) throw new SqlError('390112', undefined, 'Your session has expired.');
    return session;
  }

  renew(masterToken) {
    const session = this.#holding('masterToken', masterToken);
    if (this.now() >= session.masterExpiresMs) {
      throw new SqlError('390114', undefined, 'Authentication token has expired. The user must authenticate again.');
    }
    const sessionToken = this.#extend(session).token;
    return { sessionToken, masterToken, validityInSecondsST: SESSION_SECONDS, validityInSecondsMT: MASTER_SECONDS };
  }

  /** `token` can be renewed, `master` needs a new login, and `gone` is a session that the server has forgotten. */
  expire(how) {
    if (how === 'gone') this.open.clear();
    for (const session of this.open)
      Object.assign(session, { expiresMs: 0 }, how === 'master' && { masterExpiresMs: 0 });
  }

  #holding(field, value) {
    const session = [...this.open].find((candidate) => candidate[field] === value);
    if (!session) throw new SqlError('390111', undefined, 'Session no longer exists. New login required.');
    return session;
  }

  #extend(session) {
    const inSeconds = (seconds) => this.now() + seconds * 1000;
    return Object.assign(session, {
      expiresMs: inSeconds(SESSION_SECONDS),
      masterExpiresMs: inSeconds(MASTER_SECONDS),
    });
  }
}
