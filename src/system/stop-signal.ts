/** Aborts on Ctrl-C, SIGTERM or a lost terminal. A second Ctrl-C or SIGTERM ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => (stop.signal.aborted ? process.exit(130) : stop.abort()));
  }
  process.on('SIGHUP', () => stop.abort());
  return stop.signal;
}

/** Ends the process even if something lingers, as a worker's connection to a server that is down does. */
export function exitSoon(): void {
  setTimeout(() => process.exit(), 1000).unref();
}
