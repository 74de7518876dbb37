import { adapterFor } from '../engines/index.js';
import { DP_ATTENTION } from '../engines/sglang/flags.js';
import { ATTENTION_DP } from '../engines/trtllm/flags.js';
import type { Args, EngineKind, FlagValue } from '../spec/schema.js';
import { settingWith } from './flags.js';

/** A worker's parallelism in the engine-neutral terms of an InferenceX master config. */
export interface Topology {
  /** The GPUs of one pipeline stage, however attention is spread over them. */
  tp: number;
  pp: number;
  ep: number;
  'dp-attn': boolean;
}

/** The engines that have a switch for data-parallel attention. In vLLM, data parallelism implies it. */
const ATTENTION_SWITCH: Partial<Record<EngineKind, string>> = { sglang: DP_ATTENTION, trtllm: ATTENTION_DP };

/** The flags that give a topology, each with the term that is its value, if one is. */
export function topologyFlags(
  engine: EngineKind,
  topology: Topology,
): { name: string; value: FlagValue; term?: keyof Topology }[] {
  const { tensor_parallel, data_parallel, pipeline_parallel, expert_parallel } = adapterFor(engine).flags;
  const { tp, pp, ep, 'dp-attn': spreads } = topology;
  const attention = ATTENTION_SWITCH[engine];
  const flags: [string | undefined, FlagValue, (keyof Topology)?][] = [
    spreads && !attention ? [tensor_parallel, 1] : [tensor_parallel, tp, 'tp'],
    [spreads ? data_parallel : undefined, tp],
    [pipeline_parallel, pp, 'pp'],
    attention ? [expert_parallel, ep, 'ep'] : [expert_parallel, ep > 1],
    [attention, spreads, 'dp-attn'],
  ];
  return flags.flatMap(([flag, value, term]) => (flag ? [{ name: flag, value, term }] : []));
}

export function topologyOf(engine: EngineKind, args: Args): Topology {
  const adapter = adapterFor(engine);
  const { dp, pp, ep } = adapter.layout(args, settingWith());
  return { tp: adapter.gpus(args, settingWith()) / pp, pp, ep, 'dp-attn': dp > 1 };
}
