import { PAGE_TOKENS } from '../twin/rank.js';
import type { LiveEngine } from './live-engine.js';

/** Prometheus text under vLLM's names, with one series for each data-parallel rank. */
export function renderMetrics({ simulator, engine, generatedTokens }: LiveEngine, modelName: string): string {
  const { kvTokens, prefixCache } = engine.settings;
  const lines = ['# These figures are simulated.'];
  type Rank = (typeof simulator.ranks)[number];
  type Read = (rank: Rank, index: number) => number;

  function series(name: string, read: Read, labels = `model_name=${JSON.stringify(modelName)}`): void {
    for (const [index, rank] of simulator.ranks.entries()) {
      lines.push(`vllm:${name}{engine="${index}",${labels}} ${read(rank, index)}`);
    }
  }
  function single(type: 'gauge' | 'counter', name: string, read: Read, labels?: string): void {
    lines.push(`# TYPE vllm:${name} ${type}`);
    series(name, read, labels);
  }
  function summary(name: string, readSum: Read, readCount: Read): void {
    lines.push(`# TYPE vllm:${name} summary`);
    series(`${name}_sum`, readSum);
    series(`${name}_count`, readCount);
  }

  single('gauge', 'num_requests_running', (rank) => rank.runningCount);
  single('gauge', 'num_requests_waiting', (rank) => rank.waitingCount);
  single('gauge', 'kv_cache_usage_perc', (_, index) => simulator.usedKvTokens(index) / kvTokens);
  single(
    'gauge',
    'cache_config_info',
    () => 1,
    `block_size="${PAGE_TOKENS}",num_gpu_blocks="${kvTokens / PAGE_TOKENS}",kv_cache_size_tokens="${kvTokens}"`,
  );
  single('counter', 'num_preemptions_total', ({ totals }) => totals.preemptions);
  single('counter', 'prefix_cache_queries_total', ({ totals }) => (prefixCache ? totals.promptTokens : 0));
  single('counter', 'prefix_cache_hits_total', ({ totals }) => totals.cachedTokens);
  single('counter', 'prompt_tokens_total', ({ totals }) => totals.promptTokens);
  single('counter', 'generation_tokens_total', (_, index) => generatedTokens[index]!);

  const started: Read = ({ totals }) => totals.started;
  summary('request_queue_time_seconds', ({ totals }) => totals.queueMs / 1000, started);
  summary('request_prefill_time_seconds', ({ totals }) => totals.prefillMs / 1000, started);
  summary('time_to_first_token_seconds', ({ totals }) => (totals.queueMs + totals.prefillMs) / 1000, started);
  summary(
    'iteration_tokens_total',
    ({ totals }, index) => totals.promptTokens - totals.cachedTokens + generatedTokens[index]!,
    (_, index) => simulator.stepCount(index),
  );
  return lines.join('\n') + '\n';
}
