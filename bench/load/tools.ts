import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { valueAt } from '../../src/support/plain-data.js';
import { builtFile } from '../../src/system/paths.js';

/** Poisson arrivals of requests with fixed lengths. */
export interface Traffic {
  perSecond: number;
  seconds: number;
  inputTokens: number;
  outputTokens: number;
  /** The server's time per token. */
  stepMs: number;
}

export interface Tool {
  name: string;
  /** Null if it is not installed. */
  program: string | null;
  /** It runs in `dir`, and its standard output goes to `dir/stdout`. */
  args(url: string, traffic: Traffic, dir: string): string[];
  /** The median TTFT that it reported. */
  ttftMs(dir: string): number;
}

/** The peers make their prompts with a tokenizer: a folder or a hub id. */
export const TOKENIZER = process.env.BENCH_TOKENIZER ?? '';

export function figureIn(file: string, key: string): number {
  const figure = valueAt(readJson(file), key);
  if (typeof figure !== 'number') throw new Error(`${file} has no ${key}.`);
  return figure;
}

function readJson(file: string): unknown {
  return JSON.parse(readFileSync(file, 'utf8'));
}

/** From a variable such as BENCH_VLLM, or else from PATH. */
function find(name: string): string | null {
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));
  return [process.env[`BENCH_${name.toUpperCase()}`] ?? '', ...onPath].find(existsSync) ?? null;
}

const flags = (values: Record<string, string | number>): string[] =>
  Object.entries(values).flatMap(([name, value]) => [`--${name}`, String(value)]);
const requestsOf = ({ perSecond, seconds }: Traffic): number => Math.round(perSecond * seconds);

export const redline: Tool = {
  name: 'redline',
  program: process.execPath,
  args(url, { perSecond, seconds, inputTokens, outputTokens }, dir) {
    const synthetic = { input_tokens: inputTokens, output_tokens: outputTokens, duration: seconds };
    const trace = { synthetic, arrival_rate: perSecond, window: 'all' };
    const spec = { name: 'bench', model: { id: 'bench' }, engine: { kind: 'vllm' }, trace };
    writeFileSync(join(dir, 'spec.json'), JSON.stringify(spec));
    return [builtFile('cli/main.js'), 'probe', 'spec.json', '--url', url, '--json'];
  },
  ttftMs: (dir) => figureIn(join(dir, 'stdout'), 'ttft_ms.p50'),
};

export const PEERS: Tool[] = [
  {
    name: 'vllm',
    program: find('vllm'),
    args: (url, traffic) => [
      ...['bench', 'serve', '--ignore-eos', '--disable-tqdm', '--save-result'],
      ...flags({
        'base-url': url,
        model: 'bench',
        tokenizer: TOKENIZER,
        'dataset-name': 'random',
        'random-input-len': traffic.inputTokens,
        'random-output-len': traffic.outputTokens,
        'request-rate': traffic.perSecond,
        'num-prompts': requestsOf(traffic),
        'result-filename': 'result.json',
      }),
    ],
    ttftMs: (dir) => figureIn(join(dir, 'result.json'), 'median_ttft_ms'),
  },
  {
    name: 'guidellm',
    program: find('guidellm'),
    args: (url, traffic) => [
      ...['run', '--disable-console'],
      ...flags({
        backend: `kind=openai_http,target=${url},model=bench,request_format=/v1/completions`,
        tokenizer: `kind=huggingface_auto,model=${TOKENIZER}`,
        profile: `kind=poisson,rate=${traffic.perSecond}`,
        constraint: `kind=max_requests,count=${requestsOf(traffic)}`,
        data: `kind=synthetic_text,prompt_tokens=${traffic.inputTokens},output_tokens=${traffic.outputTokens}`,
        output: 'kind=json,path=result.json',
      }),
    ],
    ttftMs(dir) {
      const { benchmarks } = readJson(join(dir, 'result.json')) as { benchmarks: unknown[] };
      return Number(valueAt(benchmarks[0], 'metrics.time_to_first_token_ms.successful.median'));
    },
  },
  {
    name: 'aiperf',
    program: find('aiperf'),
    args: (url, traffic) => [
      ...['profile', '--streaming', '--use-server-token-count', '--no-gpu-telemetry', '--no-server-metrics'],
      ...flags({
        url,
        model: 'bench',
        tokenizer: TOKENIZER,
        'endpoint-type': 'completions',
        isl: traffic.inputTokens,
        osl: traffic.outputTokens,
        'request-rate': traffic.perSecond,
        'request-count': requestsOf(traffic),
        'ui-type': 'none',
        'artifact-dir': 'out',
      }),
    ],
    ttftMs: (dir) => figureIn(join(dir, 'out', 'profile_export_aiperf.json'), 'time_to_first_token.p50'),
  },
];
