import type { Args } from '../../src/spec/schema.js';
import { type Config, workersOf } from '../../src/study/config.js';
import type { Study } from '../../src/study/study.js';
import type { FailureKind } from '../../src/study/trial.js';
import { unitHash } from '../../src/support/random.js';
import { splitEngine } from '../../src/twin/engine.js';
import { gpuFigures } from '../../src/twin/gpus.js';
import { type Deployment, kvCost, parameters, weightBytes, weightParts } from '../../src/twin/memory.js';
import type { SimulatedEngine, SplitEngine, StepLaw } from '../../src/twin/types.js';
import { ASYNC, BACKEND, DP, EP, MEMORY, SEQS, TOKENS, TP } from './scenarios.js';

// The engine that the benchmark takes for real. It shares the twin's scheduler and its count of a model's bytes,
// but not its step times or its working memory, and it has quirks that no strategy is told of.

const GIB = 2 ** 30;
/** Steps of more tokens than this run without a captured graph. */
const GRAPH_TOKENS = 512;
const TILE_TOKENS = 64;

export type Engine = SimulatedEngine | SplitEngine;
type Fate<Kind> = { engine: Kind; crash: FailureKind | null } | { refusal: FailureKind };

/** What becomes of a launch of this config, whose steps take `slowness` times their usual time. */
export function trueEngine(study: Study, config: Config, slowness: number): Fate<Engine> {
  const roles = workersOf(config);
  const [first, decode] = roles.map(({ args, replicas }) => trueRole(study, args, replicas, slowness));
  if (!decode || 'refusal' in first!) return first!;
  if ('refusal' in decode) return decode;
  const kv = kvCost(study.model!, deploymentOf(roles[0]!.args))!;
  return { engine: splitEngine(first!.engine, decode.engine, kv), crash: first!.crash ?? decode.crash };
}

/** The one that computes prompts, and the one that makes tokens. */
export function endsOf(engine: Engine): [SimulatedEngine, SimulatedEngine] {
  return 'prefill' in engine ? [engine.prefill, engine.decode] : [engine, engine];
}

function trueRole(study: Study, args: Args, replicas: number, slowness: number): Fate<SimulatedEngine> {
  const model = study.model!;
  const deployment = deploymentOf(args);
  const { bytesPerToken } = kvCost(model, deployment)!;
  const memory = study.hardware.gpu_memory_mib! * 2 ** 20;
  const weights = weightBytes(model, deployment);
  const working =
    1.5 * GIB + deployment.maxBatchedTokens * model.hidden_size * 24 + deployment.maxSequences * 4e6;
  const kvTokens =
    16 * Math.floor((deployment.memoryFraction * memory - weights - working) / bytesPerToken / 16);
  if (weights > memory) return { refusal: 'out_of_memory' };
  if (kvTokens <= 0) return { refusal: 'no_room_for_kv' };
  if (kvTokens < model.max_context!) return { refusal: 'context_too_long' };
  const settings = {
    ranks: deployment.dp,
    replicas,
    lockstep: model.experts !== null,
    maxSequences: deployment.maxSequences,
    maxBatchedTokens: deployment.maxBatchedTokens,
    kvTokens,
    kvTokensPerSequence: 0,
    maxContext: model.max_context!,
    prefixCache: true,
    decodeOnly: study.spec.trace.request_mode === 'decode_only',
  };
  return { engine: { settings, law: trueLaw(study, args, slowness) }, crash: crashOf(study, args) };
}

/** Full memory leaves no room for a large step's scratch space, and one rival kernel in six is broken. */
function crashOf({ spec }: Study, args: Args): FailureKind | null {
  const hasLargeSteps = spec.trace.request_mode !== 'decode_only' && Number(args[TOKENS]) >= 8192;
  if (Number(args[MEMORY]) > 0.94 && (hasLargeSteps || Number(args[SEQS]) >= 256)) return 'out_of_memory';
  const isUnusual = args[BACKEND] === 'FLASHINFER' || args[ASYNC] === true;
  return isUnusual && unitHash(spec.name, 'broken', Number(args[TP])) < 1 / 6 ? 'exited' : null;
}

function deploymentOf(args: Args): Deployment {
  return {
    tp: Number(args[TP]),
    dp: Number(args[DP] ?? 1),
    pp: 1,
    expertParallel: args[EP] === true,
    maxSequences: Number(args[SEQS]),
    maxBatchedTokens: Number(args[TOKENS]),
    memoryFraction: Number(args[MEMORY]),
    kvElementBytes: 2,
  };
}

/** Hard maxima over padded tiles, ring collectives, and a CPU that the GPU waits for. */
function trueLaw(study: Study, args: Args, slowness: number): StepLaw {
  const model = study.model!;
  const gpu = gpuFigures(study.hardware.gpu_kind)!;
  const deployment = deploymentOf(args);
  const { tp, dp, expertParallel, maxSequences } = deployment;
  /** A factor within `1 ± size`, fixed for the scenario. */
  const quirk = (size: number, ...of: (string | number)[]) =>
    1 + size * (2 * unitHash(study.spec.name, ...of) - 1);
  const isRival = args[BACKEND] === 'FLASHINFER';

  const [counts, bytes] = [parameters(model, deployment), weightParts(model, deployment)];
  const msPerByte = quirk(0.15, 'bandwidth') / (0.72e6 * gpu.memoryGbPerS);
  const tflops = model.bytes_per_parameter.mlp < 1.5 ? 0.8 * gpu.fp8Tflops : gpu.bf16Tflops;
  const msPerFlop = (quirk(0.2, 'matmul') * (1 + (80 * tp) / model.hidden_size)) / (0.62e9 * tflops);
  const readMs = (bytes.attention + bytes.mlp + bytes.embeddings / 2) * msPerByte;
  const msPerToken = 2 * (counts.attention + counts.mlp) * msPerFlop;
  const msPerContext =
    kvCost(model, deployment)!.bytesPerToken *
    msPerByte *
    quirk(0.25, 'kv') *
    (isRival ? quirk(0.3, 'rival kv') : 1);
  const msPerPair =
    ((4 * model.layers * model.attention_heads * model.head_dim) / tp / (0.4e9 * gpu.bf16Tflops)) *
    (isRival ? quirk(0.3, 'rival prefill') : 1);

  const ring = (gpus: number) => ({
    fixedMs: gpus > 1 ? (0.008 + 0.002 * gpus) * quirk(0.4, 'latency') : 0,
    msPerToken: (quirk(0.4, 'link') * 4 * model.hidden_size * (gpus - 1)) / gpus / (0.45e6 * gpu.linkGbPerS),
  });
  const [shards, everyone] = [ring(tp), ring(tp * dp)];
  const expertLayers = model.experts?.layers ?? 0;
  const reductions = 2 * model.layers - expertLayers;
  const chosen = model.experts ? model.experts.per_token / model.experts.count : 0;
  const expertCost = expertParallel ? 1 + 0.05 * tp * dp * quirk(0.6, 'skew') : 1 + 0.07 * tp * dp;
  const cpuShare = args[ASYNC] === true ? 0.5 * quirk(0.8, 'overlap') : 1;
  const scale = slowness * quirk(0.08, 'tp', tp) * (args[ASYNC] === true ? 1.03 : 1);

  return (batches) => {
    let [slowestMs, allTokens] = [0, 0];
    for (const { decodes, prefillTokens, contextTokens, prefillPairs } of batches) {
      const tokens = TILE_TOKENS * Math.ceil((decodes + prefillTokens) / TILE_TOKENS);
      const computeMs = tokens * msPerToken;
      const gpuMs =
        Math.max(readMs, computeMs) +
        0.2 * Math.min(readMs, computeMs) +
        contextTokens * msPerContext * (1 + 4 / (4 + decodes)) +
        prefillPairs * msPerPair +
        reductions * (shards.fixedMs + (decodes + prefillTokens) * shards.msPerToken);
      const launchesMs = model.layers * (tokens > GRAPH_TOKENS ? 0.1 : 0.01);
      const cpuMs = 1.5 + launchesMs + 0.025 * decodes + 0.002 * maxSequences;
      slowestMs = Math.max(slowestMs, gpuMs + cpuShare * cpuMs);
      allTokens += decodes + prefillTokens;
    }
    if (expertLayers === 0) return scale * slowestMs;
    const touched = (allTokens * chosen) / (1 + allTokens * chosen);
    const expertsMs =
      Math.max(bytes.experts * msPerByte * touched, 2 * counts.experts * chosen * allTokens * msPerFlop) *
        expertCost +
      expertLayers * (everyone.fixedMs * (dp > 1 ? 2.5 : 1) + allTokens * everyone.msPerToken);
    return scale * (slowestMs + expertsMs);
  };
}
