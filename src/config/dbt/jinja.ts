import type { Environment } from '../parse.js';
import { refusal } from '../refusal.js';

/** Bounds both the depth of calls and the passes over a value, which keeps rendering linear. */
export const MAX_TOKENS = 200;

const TOKEN = /\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+(?:\.\d+)?|\w+|-?\}\}|[(),|~=])/sy;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

const unchanged = (text: string) => text;
/** Every value stays text, since each field has a type of its own to convert to. */
const FILTERS = new Map([
  ['lower', (text: string) => text.toLowerCase()],
  ['upper', (text: string) => text.toUpperCase()],
  ['trim', (text: string) => text.trim()],
  ['int', (text: string) => String(Math.trunc(Number(text)) || 0)],
  ...['string', 'as_text', 'as_number', 'as_bool', 'as_native'].map((name) => [name, unchanged] as const),
]);

interface Value {
  text: string;
  /** dbt puts a secret in after rendering, so no filter changes it. */
  isSecret?: boolean;
}

/** Renders the Jinja that profiles use. Errors begin with `field`, and quote nothing but a variable's name. */
export function render(template: string, env: Environment, field: string): string {
  return /\{[{%#]/.test(template) ? new Renderer(template.replace(/\n$/, ''), env, field).render() : template;
}

class Renderer {
  private offset = 0;
  private tokensTaken = 0;

  constructor(
    private readonly template: string,
    private readonly env: Environment,
    private readonly field: string,
  ) {}

  render(): string {
    const opening = /\{([{%#])(-?)/g;
    let output = '';
    for (let tag = opening.exec(this.template); tag; tag = opening.exec(this.template)) {
      const text = this.template.slice(this.offset, tag.index);
      output += tag[2] ? text.trimEnd() : text;
      this.offset = opening.lastIndex;
      if (tag[1] === '%') throw this.unsupported();
      if (tag[1] === '#') this.skipComment();
      else output += this.expressionTag();
      if (this.template[this.offset - 3] === '-') {
        while (/\s/.test(this.template.charAt(this.offset))) this.offset++;
      }
      opening.lastIndex = this.offset;
    }
    return output + this.template.slice(this.offset);
  }

  private skipComment(): void {
    const end = this.template.indexOf('#}', this.offset);
    if (end < 0) throw this.unsupported();
    this.offset = end + 2;
  }

  private expressionTag(): string {
    const { text } = this.expression();
    if (!this.accept('-}}')) this.expect('}}');
    return text;
  }

  private expression(): Value {
    let value = this.filtered();
    while (this.accept('~')) value = { text: value.text + this.filtered().text };
    return value;
  }

  private filtered(): Value {
    let value = this.operand();
    while (this.accept('|')) {
      const filter = FILTERS.get(this.take());
      if (!filter) throw this.unsupported();
      if (this.accept('(')) this.expect(')');
      if (!value.isSecret) value = { text: filter(value.text) };
    }
    return value;
  }

  private operand(): Value {
    const token = this.take();
    if (/^['"]/.test(token)) {
      return { text: token.slice(1, -1).replace(/\\([nrt'"\\])/g, (_, letter: string) => ESCAPES[letter] ?? letter) };
    }
    if (/^(\d|(true|false)$)/i.test(token)) return { text: token };
    if (token === 'env_var') return this.variable();
    if (token !== '(') throw this.unsupported();
    const value = this.expression();
    this.expect(')');
    return value;
  }

  private variable(): Value {
    this.expect('(');
    const name = this.expression().text;
    let fallback: Value | undefined;
    if (this.accept(',')) {
      if (this.accept('default')) this.expect('=');
      fallback = this.expression();
    }
    this.expect(')');
    const text = Object.hasOwn(this.env, name) ? this.env[name] : undefined;
    if (text !== undefined) return { text, isSecret: name.startsWith('DBT_ENV_SECRET') };
    if (fallback) return fallback;
    const variable = /^\w{1,128}$/.test(name) ? `the environment variable ${name}` : 'an environment variable';
    throw refusal(
      `${this.field} needs ${variable}, which is not set`,
      "Set it in the environment, or in the dbt project's .env file.",
    );
  }

  private peek(): string | undefined {
    TOKEN.lastIndex = this.offset;
    return TOKEN.exec(this.template)?.[1];
  }

  private take(): string {
    const token = this.peek();
    if (token === undefined) throw this.unsupported();
    if (++this.tokensTaken > MAX_TOKENS) {
      throw refusal(`${this.field} is over the limit of ${MAX_TOKENS} Jinja tokens`, 'Move it into one env_var().');
    }
    this.offset = TOKEN.lastIndex;
    return token;
  }

  private accept(token: string): boolean {
    return this.peek() === token && this.take() === token;
  }

  private expect(token: string): void {
    if (!this.accept(token)) throw this.unsupported();
  }

  private unsupported(): Error {
    return refusal(
      `${this.field} holds Jinja that tiptoe does not render`,
      `Use only env_var(), ~ and the filters ${[...FILTERS.keys()].join(', ')}; or give the setting in tiptoe.yaml.`,
    );
  }
}
