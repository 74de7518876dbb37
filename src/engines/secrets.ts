import type { EngineAdapter } from './adapter.js';

/** The variable that stands for a secret flag's value wherever a command is shown. Null for any other flag. */
export function secretFlagVariable(adapter: EngineAdapter, flag: string): string | null {
  if (flag === adapter.secretFlags[0]) return adapter.apiKeyVariable;
  const isSecret = adapter.secretFlags.includes(flag) || /[a-z]-(api-key|secret|password)$/.test(flag);
  return isSecret ? flag.toUpperCase().replace(/\W/g, '_') : null;
}
