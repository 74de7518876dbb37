import type { Concept } from '../engines/adapter.js';
import { countOf, setFlags, wordOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import type { Args, FlagValue } from '../spec/schema.js';
import { type Config, type Knob, parseKnob, type RoleName, rolesOf } from '../study/config.js';
import type { Study } from '../study/study.js';
import type { Deployment, FractionCovers } from './memory.js';

/** One role of a config, in the twin's words. */
export interface Server {
  role: RoleName;
  replicas: number;
  /** Of one replica. */
  gpus: number;
  /** Independent copies of `deployment` inside one replica. */
  copies: number;
  deployment: Deployment;
  /** The most tokens that one request may have. Null if unknown, or fitted to the memory. */
  maxContext: number | null;
  /** For an engine that is told its cache's size in tokens, and has no memory fraction. */
  fixedKvTokens: number | null;
  prefixCache: boolean;
}

interface Traits {
  fractionCovers: FractionCovers;
  /** It does not start unless the cache holds one request of the whole context. */
  needsWholeContext: boolean;
  /** Data-parallel ranks that have GPUs of their own still share out a model's experts. */
  ranksShareExperts: boolean;
}

const VLLM: Traits = { fractionCovers: 'everything', needsWholeContext: true, ranksShareExperts: true };
const OTHERS: Record<string, Traits> = {
  sglang: { fractionCovers: 'weights_and_kv', needsWholeContext: false, ranksShareExperts: false },
  trtllm: { fractionCovers: 'kv', needsWholeContext: false, ranksShareExperts: false },
};

export function traitsOf({ spec }: Study): Traits {
  return OTHERS[spec.engine.kind] ?? VLLM;
}

const KV_TYPE_FLAG = /^kv[-_]cache[-_](config\.)?dtype$/;
/** For a limit that neither the config nor the adapter states. */
const ASSUMED = { maxSequences: 2048, maxBatchedTokens: 8192, memoryFraction: 0.9 };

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
  const flags = Object.values(adapterFor(spec.engine.kind).flags);
  return section === 'replicas' || flags.includes(name) || KV_TYPE_FLAG.test(name);
}

function readFlags(study: Study, args: Args): Omit<Server, 'role' | 'replicas'> {
  const adapter = adapterFor(study.spec.engine.kind);
  const all = { ...adapter.defaults(args, study), ...setFlags(args) };
  const value = (concept: Concept): FlagValue => all[adapter.flags[concept] ?? ''] ?? null;
  const count = (concept: Concept): number | null => countOf(value(concept));

  const gpus = adapter.gpus(args, study);
  const pp = count('pipeline_parallel') ?? 1;
  const stated = count('tensor_parallel') ?? 1;
  // As a switch, data parallelism gives each GPU of the tensor-parallel group its own requests.
  const ranks = value('data_parallel') === true ? stated : (count('data_parallel') ?? 1);
  const withinGroup = gpus < stated * ranks * pp;
  const { fractionCovers, ranksShareExperts } = traitsOf(study);
  const dp = withinGroup || ranksShareExperts ? ranks : 1;
  // Sizes that are stated for such a group as a whole.
  const perRank = (limit: number): number =>
    withinGroup && value('data_parallel') !== true ? Math.max(1, Math.floor(limit / ranks)) : limit;
  const tp = withinGroup ? Math.max(1, stated / ranks) : stated;
  const kvType = Object.entries(all).find(([flag]) => KV_TYPE_FLAG.test(flag))?.[1];
  const hasPrefixSwitch = typeof value('prefix_cache') === 'boolean';
  return {
    gpus,
    copies: ranks / dp,
    deployment: {
      tp,
      dp,
      pp,
      expertParallel: tp * dp > 1 && Number(value('expert_parallel')) > (count('expert_parallel') ? 1 : 0),
      maxSequences: perRank(count('max_sequences') ?? ASSUMED.maxSequences),
      maxBatchedTokens: perRank(count('max_batched_tokens') ?? ASSUMED.maxBatchedTokens),
      memoryFraction: Number(value('memory_fraction')) || ASSUMED.memoryFraction,
      fractionCovers,
      kvElementBytes: /fp[48]/.test(wordOf(kvType ?? '')) ? 1 : 2,
    },
    maxContext: adapter.contextTokens(args, study),
    fixedKvTokens: adapter.flags.memory_fraction ? null : count('max_context'),
    prefixCache: !hasPrefixSwitch || value('prefix_cache') !== /^disable/.test(adapter.flags.prefix_cache!),
  };
}
