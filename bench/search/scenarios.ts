import { join } from 'node:path';
import { draftStudy } from '../../src/host/resolve/resolve.js';
import { parseSpec } from '../../src/spec/parse.js';
import type { Args } from '../../src/spec/schema.js';
import type { Study } from '../../src/study/study.js';
import { gpuFigures } from '../../src/twin/gpus.js';

export interface Scenario {
  name: string;
  /** Never used to tune the search. */
  heldOut?: true;
  model: string;
  gpu: string;
  /** The spec's `trace`. A `path` is a file's name. */
  trace: { path?: string; [key: string]: unknown };
  slo: object;
  baseline: Args;
  roles?: object;
  space: Record<string, unknown[]>;
  /** Each launch runs faster or slower by up to this share. */
  launchNoise: number;
}

export const [TP, DP, EP] = ['tensor-parallel-size', 'data-parallel-size', 'enable-expert-parallel'];
export const [SEQS, TOKENS, MEMORY] = ['max-num-seqs', 'max-num-batched-tokens', 'gpu-memory-utilization'];
export const [BACKEND, ASYNC] = ['attention-backend', 'async-scheduling'];

const [H100, H20, A100, L40S] = ['H100 80GB HBM3', 'H20', 'A100-SXM4-80GB', 'L40S'];
const [LLAMA_8B, LLAMA_70B] = ['meta-llama--Meta-Llama-3.1-8B', 'meta-llama--Meta-Llama-3.1-70B'];
const [QWEN_32B, MOE_30B, MOE_235B] = ['Qwen--Qwen3-32B', 'Qwen--Qwen3-30B-A3B', 'Qwen--Qwen3-235B-A22B-FP8'];
const [CHAT, CODE] = ['azure_2023_conv_first30min.csv', 'azure_2023_code_first30min.csv'];
const [MOONCAKE, SYNTHETIC] = ['mooncake_conversation_first30min.jsonl', 'mooncake_synthetic.jsonl'];

const SIZES = [1, 2, 4, 8];
const BACKENDS = ['FLASH_ATTN', 'FLASHINFER'];
const USUAL = { [SEQS]: 64, [TOKENS]: 8192, [MEMORY]: 0.9, [BACKEND]: 'FLASH_ATTN', [ASYNC]: false };
const DENSE = { [TP]: SIZES, [SEQS]: [16, 64, 256], [TOKENS]: [512, 2048, 8192], [BACKEND]: BACKENDS };
const LAYOUTS = { [TP]: SIZES, [DP]: SIZES, [EP]: [false, true] };
const FULLER = { [MEMORY]: [0.9, 0.95] };

const scaled = (path: string, input: number, output: number) => ({ path, length_scale: { input, output } });
const steps = (...[short, long, longest]: number[]) => [
  { max_input_tokens: 8191, limit: short },
  { max_input_tokens: 32_767, limit: long },
  { limit: longest },
];

export const SCENARIOS: Scenario[] = [
  {
    name: 'prefill-moe',
    model: MOE_235B,
    gpu: H20,
    trace: { ...scaled(MOONCAKE, 0.3, 1), request_mode: 'prefill_only' },
    slo: { ttft_ms: steps(2000, 4000, 6000) },
    baseline: { ...USUAL, [TP]: 4, [DP]: 2, [EP]: true },
    space: { ...LAYOUTS, [TOKENS]: [2048, 8192, 32_768], ...FULLER, [BACKEND]: BACKENDS },
    launchNoise: 0.05,
  },
  {
    name: 'reasoning-decode-moe',
    model: MOE_235B,
    gpu: H20,
    trace: { ...scaled(CHAT, 3, 15), request_mode: 'decode_only' },
    slo: { tpot_ms: 40 },
    baseline: { ...USUAL, [TP]: 8, [DP]: 1, [EP]: true },
    space: { ...LAYOUTS, [SEQS]: [16, 32, 64, 256], ...FULLER, [ASYNC]: [false, true] },
    launchNoise: 0.05,
  },
  {
    name: 'chat-dense',
    model: LLAMA_70B,
    gpu: A100,
    trace: scaled(CHAT, 1.5, 1.5),
    slo: { ttft_ms: 3000, tpot_ms: 70 },
    baseline: { ...USUAL, [TP]: 8 },
    space: { ...DENSE, ...FULLER },
    launchNoise: 0.07,
  },
  {
    name: 'bursty-code',
    model: QWEN_32B,
    gpu: H100,
    trace: { path: CODE },
    slo: { ttft_ms: 3000, tpot_ms: 100 },
    baseline: { ...USUAL, [TP]: 2 },
    space: { ...DENSE, [ASYNC]: [false, true] },
    launchNoise: 0.1,
  },
  {
    name: 'prefix-loose',
    model: LLAMA_8B,
    gpu: A100,
    trace: { path: MOONCAKE },
    slo: { ttft_ms: steps(10_000, 15_000, 30_000), tpot_ms: 100 },
    baseline: { ...USUAL, [TP]: 1, [SEQS]: 16 },
    space: { ...DENSE, ...FULLER },
    launchNoise: 0.07,
  },
  {
    name: 'few-requests',
    model: LLAMA_70B,
    gpu: H20,
    trace: scaled(MOONCAKE, 0.33, 1),
    slo: { ttft_ms: steps(8000, 15_000, 30_000), tpot_ms: 80 },
    baseline: { ...USUAL, [TP]: 4 },
    space: { ...DENSE, ...FULLER },
    launchNoise: 0.05,
  },
  {
    name: 'chat-moe-tight',
    model: MOE_30B,
    gpu: A100,
    trace: scaled(CHAT, 4, 3),
    slo: { ttft_ms: 1500, tpot_ms: 25 },
    baseline: { ...USUAL, [TP]: 2, [DP]: 1, [EP]: false },
    space: {
      ...LAYOUTS,
      [TP]: [1, 2, 4],
      [DP]: [1, 2],
      [SEQS]: [16, 64],
      [TOKENS]: [512, 2048, 8192],
      [ASYNC]: [false, true],
    },
    launchNoise: 0.05,
  },
  {
    name: 'reasoning-decode-dense',
    model: QWEN_32B,
    gpu: H100,
    trace: { ...scaled(CHAT, 3, 20), request_mode: 'decode_only' },
    slo: { tpot_ms: 35 },
    baseline: { ...USUAL, [TP]: 2 },
    space: {
      [TP]: SIZES,
      [SEQS]: [32, 64, 128, 256],
      ...FULLER,
      [BACKEND]: BACKENDS,
      [ASYNC]: [false, true],
    },
    launchNoise: 0.1,
  },
  {
    name: 'bursty-prefill',
    heldOut: true,
    model: LLAMA_70B,
    gpu: H100,
    trace: { path: CODE, request_mode: 'prefill_only' },
    slo: { ttft_ms: 4000 },
    baseline: { ...USUAL, [TP]: 4, [TOKENS]: 2048 },
    space: { ...DENSE, [TOKENS]: [512, 2048, 8192, 32_768], ...FULLER },
    launchNoise: 0.07,
  },
  {
    name: 'reasoning-chat-moe',
    heldOut: true,
    model: MOE_30B,
    gpu: H20,
    trace: scaled(CHAT, 3, 20),
    slo: { ttft_ms: 5000, tpot_ms: 30 },
    baseline: { ...USUAL, [TP]: 4, [DP]: 1, [EP]: false },
    space: {
      ...LAYOUTS,
      [TP]: [1, 2, 4],
      [DP]: [1, 2],
      [SEQS]: [32, 64, 256],
      ...FULLER,
      [BACKEND]: BACKENDS,
    },
    launchNoise: 0.05,
  },
  {
    name: 'prefix-dense',
    heldOut: true,
    model: QWEN_32B,
    gpu: H20,
    trace: scaled(SYNTHETIC, 0.2, 1),
    slo: { ttft_ms: steps(4000, 10_000, 20_000), tpot_ms: 80 },
    baseline: { ...USUAL, [TP]: 2 },
    space: { ...DENSE, [ASYNC]: [false, true] },
    launchNoise: 0.1,
  },
  {
    name: 'chat-small-tight',
    heldOut: true,
    model: LLAMA_8B,
    gpu: L40S,
    trace: scaled(CHAT, 2, 2),
    slo: { ttft_ms: 1500, tpot_ms: 40 },
    baseline: { ...USUAL, [TP]: 4 },
    space: { ...DENSE, ...FULLER },
    launchNoise: 0.07,
  },
  {
    name: 'split-chat',
    heldOut: true,
    model: QWEN_32B,
    gpu: H20,
    trace: scaled(CHAT, 2, 2),
    slo: { ttft_ms: 8000, tpot_ms: 35 },
    baseline: { ...USUAL, [TP]: 2 },
    roles: { prefill: {}, decode: {} },
    space: {
      [`prefill.args.${TP}`]: [1, 2, 4],
      'prefill.replicas': [1, 2, 3],
      [`prefill.args.${TOKENS}`]: [2048, 8192],
      [`decode.args.${TP}`]: [1, 2, 4],
      'decode.replicas': [1, 2],
      [`decode.args.${SEQS}`]: [16, 64],
    },
    launchNoise: 0.07,
  },
  {
    name: 'multi-turn',
    heldOut: true,
    model: LLAMA_70B,
    gpu: H100,
    trace: {
      synthetic: {
        input_tokens: { mean: 1500, stddev: 1500, max: 12_000 },
        output_tokens: { mean: 400, stddev: 300, max: 2000 },
        turns: { min: 2, max: 8 },
        shared_prefix_tokens: 2048,
        duration: '30m',
      },
      arrival_rate: 0.8,
      think_time: '10s',
    },
    slo: { ttft_ms: 3000, tpot_ms: 50 },
    baseline: { ...USUAL, [TP]: 4 },
    space: { ...DENSE, [ASYNC]: [false, true] },
    launchNoise: 0.07,
  },
];

/** The study that a user would start: every default as it is, and no range of loads. */
export function studyOf(scenario: Scenario, dataFolder: string): Promise<Study> {
  const { path } = scenario.trace;
  const spec = parseSpec({
    name: scenario.name,
    model: { id: scenario.model, config: join(dataFolder, 'models', `${scenario.model}_config.json`) },
    engine: { kind: 'sim', args: scenario.baseline, roles: scenario.roles },
    trace: { ...scenario.trace, path: path && join(dataFolder, 'traces', path) },
    slo: scenario.slo,
    search: { space: scenario.space },
  });
  const gpu_kind = `NVIDIA ${scenario.gpu}`;
  return draftStudy(spec, { gpu_kind, gpu_memory_mib: gpuFigures(gpu_kind)!.memoryMib, gpus: 8 });
}
