import { countOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import type { Args } from '../spec/schema.js';
import { type Config, type Knob, parseKnob, type RoleName, rolesOf } from '../study/config.js';
import type { Study } from '../study/study.js';
import { clamp } from '../support/numbers.js';
import type { Deployment } from './memory.js';

/** One role of a config, in the twin's words. */
export interface Server {
  role: RoleName;
  replicas: number;
  /** Independent copies of `deployment` inside one replica. */
  copies: number;
  deployment: Deployment;
  /** The most tokens that one request may have. Null if unknown, or fitted to the memory. */
  maxContext: number | null;
  /** For an engine that is told its cache's size in tokens, and has no memory fraction. */
  fixedKvTokens: number | null;
  prefixCache: boolean;
}

/** Ways of the engine's scheduler that no flag states. */
interface Traits {
  /** It does not start unless the cache holds one request of the whole context. */
  needsWholeContext: boolean;
  /** Its steps compute prompts or make tokens, never both. */
  prefillAlone: boolean;
}

export function traitsOf({ spec: { engine } }: Study): Traits {
  return {
    needsWholeContext: engine.kind === 'vllm' || engine.kind === 'sim',
    prefillAlone: engine.kind === 'sglang',
  };
}

/** Flags that stand for no concept, but that adapters read into a layout. */
const LAYOUT_FLAG = /^(kv-cache-dtype|cache-type-[kv]|enable-attention-dp|attn-dp-size|moe-a2a-backend)$/;
/** For what neither the config nor the adapter states. */
const ASSUMED = {
  maxSequences: 2048,
  maxBatchedTokens: 8192,
  memory: { fraction: 0.9, covers: 'weights_and_kv' },
} as const;

/** The roles that run the model. */
export function serversOf(study: Study, config: Config): Server[] {
  return rolesOf(config)
    .filter(({ name }) => name !== 'router')
    .map(({ name, replicas, args }) => ({ role: name, replicas, ...readFlags(study, args) }));
}

/** Whether the twin's picture of a config depends on this knob. */
export function isModelled({ spec }: Study, knob: Knob): boolean {
  const { role, section, name } = parseKnob(knob);
  if (role === 'router' || section === 'env') return false;
  const { flags, gpuFlags } = adapterFor(spec.engine.kind);
  return (
    section === 'replicas' || [...Object.values(flags), ...gpuFlags].includes(name) || LAYOUT_FLAG.test(name)
  );
}

function readFlags(study: Study, args: Args): Omit<Server, 'role' | 'replicas'> {
  const adapter = adapterFor(study.spec.engine.kind);
  const layout = adapter.layout(args, study);
  const { fraction, covers } = layout.memory ?? ASSUMED.memory;
  // Ranks that share no experts are as good as servers of their own.
  const dp = clamp(Math.round(layout.expertGpus / layout.tp), 1, layout.dp);
  const { memory_fraction, max_context = '' } = adapter.flags;
  return {
    copies: layout.dp / dp,
    deployment: {
      tp: layout.tp,
      dp,
      pp: layout.pp,
      expertParallel: layout.ep > 1,
      maxSequences: layout.maxSequences || ASSUMED.maxSequences,
      maxBatchedTokens: layout.maxBatchedTokens || ASSUMED.maxBatchedTokens,
      memoryFraction: fraction || ASSUMED.memory.fraction,
      fractionCovers: covers,
      kvElementBytes: layout.kvElementBytes,
    },
    maxContext: adapter.contextTokens(args, study),
    fixedKvTokens: memory_fraction ? null : countOf(args[max_context]),
    prefixCache: layout.prefixCache,
  };
}
