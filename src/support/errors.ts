/** An error meant for people: what happened, and in `hint` what to do. Printed without a stack trace. */
export class RedlineError extends Error {
  override name = 'RedlineError';

  constructor(
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** One thing wrong with a spec or a trace. `key` is a dotted spec key, such as `slo.tpot_ms`. */
export interface Problem {
  message: string;
  key?: string;
  file?: string;
  line?: number;
}

/** Bad input, which no retry can cure. Exit code 2. */
export class InputError extends RedlineError {
  override name = 'InputError';

  constructor(
    readonly problems: Problem[],
    hint?: string,
  ) {
    super(problems.map(describeProblem).join('\n'), hint);
  }
}

export function describeProblem({ message, key, file, line }: Problem): string {
  const place = file !== undefined && line !== undefined ? `${file}:${line}` : file;
  return [place, key, message].filter(Boolean).join(': ');
}

export function messageOf(error: unknown): string {
  // Not `instanceof`: errors also arrive from other realms, such as the workflow sandbox.
  return typeof error === 'object' && error !== null && 'message' in error
    ? String(error.message)
    : String(error);
}
