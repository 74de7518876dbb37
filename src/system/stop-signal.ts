/** Aborts on Ctrl-C, SIGTERM or a lost terminal. A second Ctrl-C or SIGTERM ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => (stop.signal.aborted ? process.exit(130) : stop.abort()));
  }
  process.on('SIGHUP', () => stop.abort());
  return stop.signal;
}
