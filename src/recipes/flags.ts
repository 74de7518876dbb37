import type { EngineAdapter, LaunchContext, Setting } from '../engines/adapter.js';
import { LOOPBACK, plainFlag } from '../engines/flags.js';
import type { Args, FlagValue, Spec } from '../spec/schema.js';
import { canonicalJson } from '../support/plain-data.js';

// What files need to know of an engine's flags, all of it drawn from the engine's adapter.

const MODEL = 'MODEL';
const CONTEXT: LaunchContext = {
  model: MODEL,
  modelConfig: null,
  role: 'server',
  host: LOOPBACK,
  port: null,
  sidePort: 0,
  workers: [],
  folder: '.',
  optionsPath: 'options.yaml',
  requestMode: 'chat',
  readyTimeoutS: 1,
};

/** Under one of these canonical names a file gives the model, which is `model.id` and not a flag in a spec. */
export const MODEL_FLAGS = ['model', 'model-path'];

export function isFlagWord(word: string): boolean {
  return /^--?[A-Za-z][\w.+-]*(=|$)/.test(word);
}

/** The words that set one flag. None where the engine does without, or takes it only from a file. */
export function flagWords(adapter: EngineAdapter, flag: string, value: FlagValue): string[] {
  // A stand-in, as the value may look like a flag itself.
  const isText = typeof value === 'string';
  const { argv } = adapter.launch({ [flag]: isText ? 'VALUE' : value }, CONTEXT);
  const start = argv.findIndex((word) => isFlagWord(word) && adapter.canonical(word, true)[0] === flag);
  if (start < 0) return [];
  if (isText) return value.startsWith('-') ? [`${argv[start]}=${value}`] : [argv[start]!, value];
  const length = argv.slice(start + 1).findIndex(isFlagWord);
  return argv.slice(start, length < 0 ? undefined : start + 1 + length);
}

/** The words that give the engine its model. */
export function modelWords(adapter: EngineAdapter, model: string): string[] {
  const { argv } = adapter.launch({}, CONTEXT);
  const at = argv.indexOf(MODEL);
  return [...(isFlagWord(argv[at - 1] ?? '') ? [argv[at - 1]!] : []), model];
}

/** Whether the engine is the same without this flag: a switch that is off anyway, or a parallel size of one. */
export function isInert(adapter: EngineAdapter, flag: string, value: FlagValue): boolean {
  const { tensor_parallel, data_parallel, pipeline_parallel, expert_parallel } = adapter.flags;
  if ([tensor_parallel, data_parallel, pipeline_parallel, expert_parallel].includes(flag) && value === 1)
    return true;
  const launch = (args: Args): string => canonicalJson(adapter.launch(args, CONTEXT));
  return value === false && launch({ [flag]: false }) === launch({});
}

/** All that a file tells of where it runs. An engine that spreads over every GPU it sees takes what it is granted. */
export function settingWith(granted?: number): Setting {
  const hardware = { gpu_kind: '', gpu_memory_mib: null, gpus: granted ?? 1 };
  return { hardware, model: null, spec: { hardware: { gpus: granted }, engine: {} as Spec['engine'] } };
}

/** A flag under its canonical name, or the several that a map of options stands for. */
export function canonicalFlags(
  adapter: EngineAdapter,
  key: string,
  written: FlagValue,
): [string, FlagValue][] {
  const [name, value] = adapter.canonical(key, written);
  return adapter.spread?.(name, value) ?? [[name, value]];
}

/** For the flags of a program that has no adapter. */
export function plainName(flag: string, value: FlagValue): [string, FlagValue] {
  return plainFlag(flag, value, new Map());
}

/** A word as the number that it spells, unless that would change how it is written. */
export function typed(word: string): FlagValue {
  return /^-?\d/.test(word) && String(Number(word)) === word ? Number(word) : word;
}
