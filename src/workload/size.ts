import { InputError } from '../support/errors.js';

/** The most requests in a window, and the most that a probe plans for its window or its lead-in. */
export const MAX_REQUESTS = 1_000_000;

export function refuseOversize(requests: number, what: string): void {
  if (requests <= MAX_REQUESTS) return;
  const [wanted, most] = [Math.round(requests), MAX_REQUESTS].map((count) => count.toLocaleString('en-US'));
  throw new InputError(
    [{ message: `${what} would take ${wanted} requests; the limit is ${most}` }],
    'Lower sampling_u or trace.time_scale, or choose a shorter trace.window.',
  );
}
