// What a worker and its supervisor tell each other, as JSON lines.

/** The only line on the supervisor's stdin. Not arguments, which every account can read, as it holds secrets. */
export interface Job {
  id: string;
  argv: string[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
  logPath?: string;
  redact: string[];
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Why the program could not be started, such as `spawn vllm ENOENT`. */
  spawnError: string | null;
}

export type News =
  | { kind: 'started'; group: number }
  | { kind: 'line'; line: string }
  | { kind: 'log_failed'; reason: string }
  | { kind: 'exited'; exit: Exit };
