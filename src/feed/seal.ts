import { createHmac, timingSafeEqual } from 'node:crypto';
import { TiptoeError } from '../model/errors.js';

const SIGNATURE_CHARS = 22;

export function rejected(why: string): TiptoeError {
  return new TiptoeError('bad_request', `change cursor rejected: ${why}`);
}

/** Makes cursors and page tokens. They are signed, so whatever one holds was written by this store for this graph and purpose. */
export class Seal<Content> {
  constructor(
    private readonly signingKey: string,
    private readonly graph: string,
    private readonly purpose: string,
  ) {}

  close(content: Content): string {
    const body = Buffer.from(JSON.stringify(content)).toString('base64url');
    return body + this.sign(body);
  }

  open(sealed: string): Content {
    const body = sealed.slice(0, -SIGNATURE_CHARS);
    const [given, expected] = [Buffer.from(sealed.slice(-SIGNATURE_CHARS)), Buffer.from(this.sign(body))];
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      throw rejected(`this is not a ${this.purpose} of this store and graph. Pass it exactly as it was given.`);
    }
    return JSON.parse(Buffer.from(body, 'base64url').toString()) as Content;
  }

  private sign(body: string): string {
    const hmac = createHmac('sha256', this.signingKey).update(`${this.purpose}\n${this.graph}\n${body}`);
    return hmac.digest('base64url').slice(0, SIGNATURE_CHARS);
  }
}
