import type { ModelShape } from '../study/study.js';
import { valueAt } from '../support/plain-data.js';
import { rooflineEngine, splitEngine } from '../twin/engine.js';
import { SIM_GPU } from '../twin/gpus.js';
import { type Deployment, GIB, type MemoryPlan, memoryPlan, MIB } from '../twin/memory.js';
import type { SimulatedEngine } from '../twin/types.js';
import type { Flags } from './flags.js';
import { launchFailure, log } from './log.js';
import { chooseModel } from './models.js';

const KV_DTYPES = ['auto', 'bfloat16', 'float16', 'fp8', 'fp8_e4m3', 'fp8_e5m2'] as const;

export interface LoadedModel {
  engine: SimulatedEngine;
  vocabSize: number;
  /** Set for the decoder of a split. */
  transferMs: ((tokens: number) => number) | null;
}

/** Builds the engine that the flags ask for, and logs or fails as vLLM does when it starts. */
export function loadModel(flags: Flags, name: string): LoadedModel {
  const { model, builtIn } = chooseModel(flags, name);
  const fitsContext = ['auto', '-1'].includes(flags.text('max-model-len') ?? (builtIn ? 'auto' : ''));
  const context = (fitsContext ? undefined : flags.count('max-model-len')) ?? model.max_context ?? 2048;
  const chunked = flags.isOn('enable-chunked-prefill') ?? true;
  const deployment = deploymentOf(flags, chunked ? 0 : context);
  const fault = layoutFault(model, deployment) ?? limitFault(model, deployment, context, chunked);
  if (fault) throw launchFailure(fault);

  const isDecoder = transferSetting(flags, 'kv_role') === 'kv_consumer';
  const memory = memoryPlan(model, deployment, SIM_GPU.memoryMib);
  const engine = rooflineEngine({
    model,
    gpu: SIM_GPU,
    deployment,
    maxContext: context,
    prefixCache: flags.isOn('enable-prefix-caching') ?? true,
    decodeOnly: isDecoder || transferSetting(flags, 'kv_connector') === 'DecodeBenchConnector',
  });
  if (!memory || !engine) {
    throw launchFailure(
      `OSError: Can't load the configuration of '${name}': its KV cache cannot be simulated`,
    );
  }
  allocate(memory, engine, fitsContext);
  const split = splitEngine(engine, engine, memory);
  const transferMs = isDecoder ? (tokens: number): number => split.transferMs(tokens) : null;
  return { engine, vocabSize: model.vocab_size, transferMs };
}

function deploymentOf(flags: Flags, leastDefaultTokens: number): Deployment {
  const mode = flags.choice('performance-mode', ['balanced', 'interactivity', 'throughput']);
  const factor = mode === 'throughput' ? 2 : 1;
  const tokens = flags.count('max-num-batched-tokens') ?? Math.max(8192 * factor, leastDefaultTokens);
  return {
    tp: flags.count('tensor-parallel-size') ?? 1,
    dp: flags.count('data-parallel-size') ?? 1,
    pp: flags.count('pipeline-parallel-size') ?? 1,
    expertParallel: flags.isOn('enable-expert-parallel') ?? false,
    maxBatchedTokens: tokens,
    maxSequences: flags.count('max-num-seqs') ?? Math.min(1024 * factor, tokens),
    memoryFraction: flags.number('gpu-memory-utilization', (share) => share > 0 && share <= 1) ?? 0.92,
    kvElementBytes: flags.choice('kv-cache-dtype', KV_DTYPES)?.startsWith('fp8') ? 1 : 2,
  };
}

function transferSetting(flags: Flags, name: string): unknown {
  return flags.text(`kv-transfer-config.${name}`) ?? valueAt(flags.json('kv-transfer-config'), name);
}

function layoutFault(model: ModelShape, { tp, dp, pp, expertParallel }: Deployment): string | undefined {
  const { attention_heads: heads, kv_heads: kvHeads, experts, quantization_block: block } = model;
  if (heads % tp !== 0) {
    return `ValueError: Total number of attention heads (${heads}) must be divisible by tensor parallel size (${tp}).`;
  }
  if (kvHeads % tp !== 0 && tp % kvHeads !== 0) return 'AssertionError';
  if (pp > model.layers) {
    return `NotImplementedError: Pipeline parallelism is not supported over ${pp} stages for this model.`;
  }
  if (expertParallel && !experts) {
    return 'ValueError: Number of experts in the model must be greater than 0 when expert parallelism is enabled.';
  }
  if (experts && block && !expertParallel && tp * dp > 1 && experts.width % (tp * dp * block) !== 0) {
    return `ValueError: The experts' output size = ${experts.width / (tp * dp)} is not divisible by weight quantization block_n = ${block}.`;
  }
}

function limitFault(
  model: ModelShape,
  { maxBatchedTokens: tokens, maxSequences }: Deployment,
  context: number,
  chunked: boolean,
): string | undefined {
  if (tokens < maxSequences) {
    return `ValueError: max_num_batched_tokens (${tokens}) must be greater than or equal to max_num_seqs (${maxSequences}).`;
  }
  if (!chunked && tokens < context) {
    return `ValueError: max_num_batched_tokens (${tokens}) is smaller than max_model_len (${context}).`;
  }
  if (context > (model.max_context ?? Infinity) && process.env.VLLM_ALLOW_LONG_MAX_MODEL_LEN !== '1') {
    return `ValueError: User-specified max_model_len (${context}) is greater than the derived max_model_len (${model.max_context}). To allow it, set VLLM_ALLOW_LONG_MAX_MODEL_LEN=1.`;
  }
}

function allocate(memory: MemoryPlan, { settings }: SimulatedEngine, fitsContext: boolean): void {
  const gib = (bytes: number): string => `${(bytes / GIB).toFixed(2)} GiB`;
  const gpuBytes = SIM_GPU.memoryMib * MIB;
  const outOfMemory = (bytes: number): string =>
    `CUDA out of memory. Tried to allocate ${gib(bytes)}. GPU 0 has a total capacity of ${gib(gpuBytes)}.`;
  if (memory.weightBytes > gpuBytes) {
    throw launchFailure(`Failed to load model - not enough GPU memory. ${outOfMemory(memory.weightBytes)}`);
  }
  log(`Model loading took ${gib(memory.weightBytes)} memory`);
  if (memory.weightBytes + memory.workingBytes > gpuBytes) {
    throw launchFailure(`torch.OutOfMemoryError: ${outOfMemory(memory.workingBytes)}`);
  }
  log(`Available KV cache memory: ${gib(memory.kvBytes)}`);
  const longest = settings.kvTokens - settings.kvTokensPerSequence;
  if (longest <= 0) {
    throw launchFailure(
      'ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`.',
    );
  }
  if (longest < settings.maxContext) {
    const needed = gib(settings.maxContext * memory.bytesPerToken + memory.bytesPerSequence);
    if (!fitsContext) {
      throw launchFailure(
        `ValueError: One request of the max seq len (${settings.maxContext}) needs ${needed} of KV cache, which is larger than the available KV cache memory (${gib(memory.kvBytes)}). The estimated maximum model length is ${longest}.`,
      );
    }
    log(`Auto-fit max_model_len: reduced from ${settings.maxContext} to ${longest}`);
  }
  log(`GPU KV cache size: ${settings.kvTokens.toLocaleString('en-US')} tokens`);
}
