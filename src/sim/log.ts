/** Ends the process with a status, after these lines of log. */
export class Fatal extends Error {
  constructor(
    readonly lines: string[],
    readonly status = 1,
  ) {
    super(lines.join('\n'));
  }
}

/** As vLLM's log has it: the cause first, and then the wrapper. */
export function launchFailure(cause: string): Fatal {
  return new Fatal([cause, 'RuntimeError: Engine core initialization failed. See root cause above.']);
}

export function engineDeath(cause: string): Fatal {
  return new Fatal([
    'EngineCore encountered a fatal error.',
    cause,
    'vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue. See above for the root cause.',
  ]);
}

export function log(message: string, level = 'INFO'): void {
  const stamp = new Date().toISOString().slice(5, 19).replace('T', ' ');
  process.stderr.write(`${level} ${stamp} [simulated] ${message}\n`);
}

export function die({ lines, status }: Fatal): never {
  for (const line of lines) log(line, 'ERROR');
  process.exit(status);
}
