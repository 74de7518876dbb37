/** Waits for the work, but no longer than the time. False if it is still going on. */
export function within(timeoutMs: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout;
  const late = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, timeoutMs, false)));
  return Promise.race([work.then(() => true), late]).finally(() => clearTimeout(timer));
}
