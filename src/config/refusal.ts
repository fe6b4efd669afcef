import { TiptoeError } from '../model/errors.js';

export function refusal(problem: string, hint: string): TiptoeError {
  return new TiptoeError('bad_config', problem, { hint });
}
