import { parseKnob } from '../study/config.js';
import type { Study } from '../study/study.js';
import type { Bottleneck, Failure, Trial } from '../study/trial.js';
import { roleImbalance, tellingProbe } from './diagnose.js';
import { memoryCures, namesKnob } from './faults.js';
import { knobFor, meaningOf, TOPOLOGY, valueOf } from './knobs.js';
import type { Move, MoveKind } from './moves.js';

// Which moves a trial's diagnosis asks for, and in what order.

/** Lower goes first. Within a tier, a move's place in its list below is added. */
export const TIER = { topology: 0, remedy: 100, unknown: 200, long_shot: 300 } as const;

const FEWER_SHARDS: MoveKind[] = ['trade tensor for data', 'tensor_parallel down', 'pipeline_parallel down'];
const MORE_SHARDS: MoveKind[] = ['trade data for tensor', 'tensor_parallel up'];

const TOPOLOGY_MOVES: Record<Bottleneck, MoveKind[]> = {
  ttft_prefill: [...MORE_SHARDS, ...FEWER_SHARDS],
  decode_tpot: ['trade tensor for data', ...MORE_SHARDS, ...FEWER_SHARDS],
  admission: [...FEWER_SHARDS, ...MORE_SHARDS],
  kv_memory: [...MORE_SHARDS, 'pipeline_parallel up', 'trade tensor for data'],
  unknown: ['tensor_parallel down', 'data_parallel down', ...FEWER_SHARDS, ...MORE_SHARDS],
};

/** When even the lightest load fails, a request needs more GPUs behind it, not more copies of the model. */
const TOPOLOGY_IF_INFEASIBLE: MoveKind[] = [...MORE_SHARDS, 'data_parallel up', 'trade tensor for data'];

/** Worth trying on any bottleneck, after those above. */
const OTHER_TOPOLOGY: MoveKind[] = [
  'expert_parallel up',
  'pipeline_parallel up',
  'replicas up',
  'replicas down',
];

const REMEDIES: Record<Bottleneck, MoveKind[]> = {
  ttft_prefill: ['prefix_cache up', 'max_batched_tokens up', 'max_sequences up', 'max_batched_tokens down'],
  decode_tpot: ['max_sequences down', 'prefix_cache up', 'max_batched_tokens down', 'max_sequences up'],
  admission: ['max_sequences up', 'prefix_cache up', 'max_batched_tokens up'],
  kv_memory: ['memory_fraction up', 'prefix_cache up', 'max_context up', 'max_sequences down'],
  unknown: ['max_context up', 'max_sequences up', 'prefix_cache up'],
};

/** How early to try a move from this trial's config. Null: its evidence speaks against the move. */
export function priorityOf(study: Study, origin: Trial, move: Move): number | null {
  const { failure } = origin;
  const usesExperts = valueOf(study, origin.config, knobFor(study, 'expert_parallel', move.knob)) === true;
  if (move.kind === 'expert_parallel down') return failure && blamesExperts(failure) ? TIER.topology : null;
  if (failure && origin.outcome !== 'canceled') {
    const cure = cureFor(study, origin, failure, move);
    if (cure !== undefined) return cure;
  }
  const meaning = meaningOf(study, move.knob);
  if (meaning === 'other') return TIER.unknown;
  if (!TOPOLOGY.includes(meaning)) return batchingPriority(study, origin, move);
  const priority = topologyPriority(study, origin, move);
  // Another GPU count would also change a working expert layout, so the same GPUs are tried first.
  return usesExperts && !move.kind.startsWith('trade') ? priority + 50 : priority;
}

/** Undefined if the failure does not say what to change. */
function cureFor(study: Study, origin: Trial, failure: Failure, move: Move): number | null | undefined {
  const cures = memoryCures(study, failure.kind);
  const meaning = meaningOf(study, move.knob);
  if (cures) {
    const shift = move.kind === 'trade data for tensor' ? 'tensor_parallel up' : move.kind;
    const place = cures.findIndex((cure) => cure === shift);
    // Dying while loading more often means that the weights do not fit, whatever share of memory is allowed.
    const isFutile = move.kind === 'memory_fraction down' && origin.outcome === 'launch_failed';
    if (place >= 0) return isFutile ? TIER.remedy : place;
    return meaning === 'other' ? TIER.unknown : null;
  }
  if (failure.kind !== 'illegal_config') return undefined;
  if (namesKnob(failure, move.knob)) return TIER.topology;
  const suspects = [...Object.keys(study.space), ...Object.keys(origin.config.args).map((f) => `args.${f}`)];
  const namesAnother = suspects.some((knob) => namesKnob(failure, knob));
  return !namesAnother && TOPOLOGY.includes(meaning) ? TIER.remedy : null;
}

function topologyPriority(study: Study, origin: Trial, { kind, knob }: Move): number {
  const probe = tellingProbe(origin, study.spec.slo);
  const roles = probe && roleImbalance(probe);
  const { role } = parseKnob(knob);
  if (roles && role === roles.busy && kind === 'replicas up') return TIER.topology - 2;
  if (roles && role === roles.idle && kind === 'replicas down') return TIER.topology - 1;

  const bottleneck = origin.diagnosis?.bottleneck ?? 'unknown';
  const first = origin.outcome === 'infeasible' ? TOPOLOGY_IF_INFEASIBLE : TOPOLOGY_MOVES[bottleneck];
  // Copies of a dense model carry much the same for each GPU; only experts are shared out among them.
  const ranks: MoveKind[] = study.model?.experts === null ? [] : ['data_parallel down', 'data_parallel up'];
  const place = [...first, ...OTHER_TOPOLOGY, ...ranks].indexOf(kind);
  return place < 0 ? TIER.long_shot : TIER.topology + place;
}

function batchingPriority(study: Study, origin: Trial, { kind }: Move): number | null {
  const { slo, trace } = study.spec;
  const bottleneck = origin.diagnosis?.bottleneck ?? 'unknown';
  const tokensWereSlow = bottleneck === 'decode_tpot' && tellingProbe(origin, slo) !== undefined;
  if (kind === 'max_sequences up' && tokensWereSlow) return null;
  if (kind === 'max_sequences down' && !tokensWereSlow && /admission|decode_tpot/.test(bottleneck))
    return null;
  if (kind === 'memory_fraction down') return null;
  const actsOnPrompts = /^(max_batched_tokens|prefix_cache)/.test(kind);
  const place =
    actsOnPrompts && trace.request_mode === 'decode_only' ? -1 : REMEDIES[bottleneck].indexOf(kind);
  return place < 0 ? TIER.long_shot : TIER.remedy + place;
}

function blamesExperts({ message, log_lines }: Failure): boolean {
  return /expert|all.?(2|to).?all|deep.?ep/i.test([message, ...log_lines].join('\n'));
}
