import { InputError, type Problem } from '../support/errors.js';

const MAX_PROBLEMS = 20;
const MAX_QUOTED = 40;

/** Gathers what is wrong with a trace, and gives up on the file once the list is long. */
export class Problems {
  private readonly found: Problem[] = [];

  add(problem: Problem): void {
    this.found.push(problem);
    if (this.found.length === MAX_PROBLEMS) {
      throw new InputError(this.found, `Stopped reading after ${MAX_PROBLEMS} problems.`);
    }
  }

  throwIfAny(): void {
    if (this.found.length > 0) throw new InputError(this.found);
  }
}

/** A problem with the file as a whole. */
export function fileError(file: string, message: string, hint?: string): InputError {
  return new InputError([{ key: 'trace.path', file, message }], hint);
}

export function windowError(message: string, hint?: string): InputError {
  return new InputError([{ key: 'trace.window', message }], hint);
}

/** Short, as a trace may hold users' text and messages are stored and shown widely. */
export function quoted(value: unknown): string {
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'a list' : 'an object';
  const text = String(value);
  return JSON.stringify(text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}...` : text);
}
