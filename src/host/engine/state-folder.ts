import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';

/** Where this account keeps what outlasts a worker and belongs to no study. */
export function stateFolder(...names: string[]): string {
  const state = process.env.XDG_STATE_HOME ?? '';
  return join(isAbsolute(state) ? state : join(homedir(), '.local', 'state'), 'redline', ...names);
}
