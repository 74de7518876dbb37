import { GPU_VARIABLE } from '../engines/command.js';
import { asNumber } from '../engines/flags.js';
import type { EngineKind, FlagValue } from '../spec/schema.js';
import { canonicalJson } from '../support/plain-data.js';

/** Equal text for values that an engine reads alike: `0.9` and `'0.90'`, a map and its JSON, `[a]` and `a`. */
export function meaningOf(value: FlagValue): string {
  if (Array.isArray(value))
    return value.length === 1 ? meaningOf(value[0]!) : `[${value.map(meaningOf).join(',')}]`;
  if (typeof value !== 'string') return canonicalJson(value);
  if (/^\s*[[{]/.test(value)) {
    try {
      return meaningOf(JSON.parse(value) as FlagValue);
    } catch {
      // Text that only starts like JSON.
    }
  }
  // Beyond 15 digits, two numbers may be one double.
  return /^(true|false)$/.test(value) ? value : canonicalJson(value.length > 15 ? value : asNumber(value));
}

/** Where a process runs and listens, and which GPUs it gets, are redline's to choose when it runs a config. */
export function isPlacement(section: 'args' | 'env', name: string): boolean {
  return (
    section === 'args'
      ? /^(host|([\w-]+-)?port|nnodes|node-rank|headless|dist-init-addr|master-addr)$/
      : GPU_VARIABLE
  ).test(name);
}

/** The engine whose flags a kind takes: the simulator stands for vLLM in any file. */
export function familyOf(kind: EngineKind): EngineKind {
  return kind === 'sim' ? 'vllm' : kind === 'trtllm-dynamo' ? 'trtllm' : kind;
}

export function isSimulatorFlag(flag: string): boolean {
  return flag.startsWith('sim-');
}
