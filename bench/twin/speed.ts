import type { ModelShape } from '../../src/study/study.js';
import { unitHash } from '../../src/support/random.js';
import { readWindow } from '../../src/trace/window.js';
import { memoryProblems } from '../../src/twin/feasibility.js';
import { fitTwin } from '../../src/twin/fit.js';
import { sketchOf } from '../../src/twin/sketch.js';
import type { TraceWindow } from '../../src/workload/types.js';
import { dataPath, errorAt, printTable, readModel } from './data.js';
import { legalConfigs, simulatedTrial, studyOf } from './world.js';

const TRUTH = {
  weights: 1.1,
  kv: 1.4,
  overhead: 2,
  sequence: 3,
  communication: 1.8,
  compute: 1.25,
  attention: 0.8,
  link: 1.5,
};
const FITTED_TRIALS = 6;
const CHECKED_TRIALS = 12;
const SHORTLIST = 30;
const SIZES = {
  'tensor-parallel-size': [1, 2, 4, 8],
  'data-parallel-size': [1, 2, 4, 8],
  'max-num-seqs': [16, 32, 64, 128, 256, 512],
  'max-num-batched-tokens': [1024, 2048, 4096, 8192, 16384],
};

interface Scenario {
  name: string;
  model: ModelShape;
  window: TraceWindow;
  slo: object;
  trace?: object;
}

async function scenarios(): Promise<Scenario[]> {
  const read = (file: string) =>
    readWindow({ path: dataPath(`traces/${file}`) }, { start_s: 0, duration_s: 600 });
  const [chat, code, long] = [
    await read('azure_2023_conv_first30min.csv'),
    await read('azure_2023_code_first30min.csv'),
    await read('mooncake_conversation_first30min.jsonl'),
  ];
  const [small, dense, moe] = ['Qwen--Qwen3-8B', 'Qwen--Qwen3-32B', 'Qwen--Qwen3-235B-A22B-FP8'].map((name) =>
    readModel(name, { max_position_embeddings: 131_072 }),
  ) as [ModelShape, ModelShape, ModelShape];
  const both = { ttft_ms: 2000, tpot_ms: 40 };
  return [
    { name: 'chat, 32B', model: dense, window: chat, slo: both },
    {
      name: 'code, 32B, prefill only',
      model: dense,
      window: code,
      slo: { ttft_ms: 2000 },
      trace: { request_mode: 'prefill_only' },
    },
    { name: 'long prompts, 235B MoE', model: moe, window: long, slo: { ttft_ms: 8000, tpot_ms: 60 } },
    {
      name: 'long prompts, 235B MoE, decode only',
      model: moe,
      window: long,
      slo: { tpot_ms: 40 },
      trace: { request_mode: 'decode_only' },
    },
    { name: 'chat x 10, 8B', model: small, window: crowded(chat, 10), slo: both },
  ];
}

/** Each request becomes many, of other requests' lengths, spread over the next second. */
function crowded({ requests, ...frame }: TraceWindow, factor: number): TraceWindow {
  const crowd = Array.from({ length: factor * requests.length }, (_, i) => ({
    ...requests[(7 * i) % requests.length]!,
    atS: (requests[i % requests.length]!.atS + unitHash(i)) % frame.durationS,
    conversation: i,
  }));
  return { ...frame, requests: crowd.sort((a, b) => a.atS - b.atS) };
}

function timed<T>(work: () => T): [result: T, ms: number] {
  const startMs = performance.now();
  return [work(), Math.round(performance.now() - startMs)];
}

function measure({ name, model, window, slo, trace }: Scenario): (string | number)[] {
  const space = { ...SIZES, ...(model.experts && { 'enable-expert-parallel': [false, true] }) };
  const study = studyOf(model, window, {
    engine: { kind: 'sim' },
    slo,
    trace,
    search: { space, max_probes: 12 },
  });
  const configs = legalConfigs(study).filter((config) => memoryProblems(study, config, []).length === 0);
  const count = FITTED_TRIALS + CHECKED_TRIALS;
  const measured = Array.from(
    { length: count },
    (_, i) => configs[Math.floor(((i * 0.618) % 1) * configs.length)]!,
  ).map((config) => simulatedTrial(study, window, config, TRUTH));
  const trials = measured.slice(0, FITTED_TRIALS);
  const sketch = sketchOf(window);

  const [twin, fitMs] = timed(() => fitTwin(study, trials, [sketch])!);
  const [shortlist, screenMs] = timed(() =>
    configs
      .map((config) => ({ config, score: twin.screen(config) ?? 0 }))
      .sort((a, b) => b.score - a.score)
      .slice(0, SHORTLIST),
  );
  const scoreOf = (config: (typeof configs)[number]): number =>
    twin.predict(config)?.request_rate_per_gpu ?? 0;
  const [listed, shortlistMs] = timed(() => Math.max(...shortlist.map(({ config }) => scoreOf(config))));
  const [best, restMs] = timed(() => Math.max(...configs.map(scoreOf)));
  const [, refitMs] = timed(() => fitTwin(study, trials, [sketch]));

  const unfitted = fitTwin(study, [], [sketch])!;
  const errors = (of: typeof twin): number[] =>
    measured
      .slice(FITTED_TRIALS)
      .flatMap(({ config, score }) =>
        score ? [of.predict(config)!.request_rate_per_gpu / score.request_rate_per_gpu - 1] : [],
      );
  return [
    name,
    window.requests.length,
    configs.length,
    fitMs,
    refitMs,
    screenMs + shortlistMs,
    screenMs + shortlistMs + restMs,
    (listed / best).toFixed(2),
    errorAt(errors(unfitted), 0.5),
    errorAt(errors(twin), 0.5),
  ];
}

/** What a fit and its predictions cost, and how well it recovers a simulated engine with other coefficients. */
export async function benchSpeed(): Promise<void> {
  printTable('Speed in ms, and the median error of the predicted score (simulated engine)', [
    [
      'Scenario',
      'Requests',
      'Configs',
      'Fit',
      'Fit again',
      `Screen all, predict ${SHORTLIST}`,
      'Predict all',
      'Best of those over best of all',
      'Error unfitted',
      'Error fitted',
    ],
    ...(await scenarios()).map(measure),
  ]);
}
