import type { z } from 'zod';
import { TiptoeError } from './errors.js';

/** The first thing wrong with a request, as a 400. */
export function explainIssues([issue]: z.core.$ZodIssue[]): TiptoeError {
  if (issue?.code === 'unrecognized_keys') {
    return new TiptoeError('bad_request', `Unknown parameter ${issue.keys.join(', ').slice(0, 200)}`, {
      hint: '/openapi.json lists those that each route takes.',
    });
  }
  const name = String(issue?.path[0] ?? 'The request');
  return new TiptoeError('bad_request', `${name} is not valid: ${issue?.message.replace(/^[\w ]+: /, '') ?? ''}.`);
}
