import { singleServer } from '../../src/study/config.js';
import type { ModelShape } from '../../src/study/study.js';
import { quantile } from '../../src/support/numbers.js';
import { Machine } from '../../src/twin/machine.js';
import { latencies, play } from '../../src/twin/outcome.js';
import type { Workload } from '../../src/workload/types.js';
import { errorAt, printTable, readModel, readTable } from './data.js';
import { type Errors, errorsOf, fitPoints, joined, meanOf, type Point } from './series.js';
import { studyOf } from './world.js';

const FOLDER = 'captures/h100/llama-cpp';
const WINDOW_MS = 12_000;
const NO_LIMITS = { pass_rate: 1 };

type Row = Record<string, string>;
type Run = Point & { launch: string; config: string };

const median = (values: number[]): number => quantile(Float64Array.from(values).sort(), 0.5);

/** One launch at one rate, with the very requests that it was sent. */
function runOf(machine: Machine, requests: Row[]): Run {
  const { launch, config } = requests[0] as { launch: string; config: string };
  const column = (name: string): number[] => requests.map((request) => Number(request[name]));
  const slots = parseInt(config.slice('np'.length));
  const args = { parallel: slots, 'ctx-size': 1024 * slots, 'kv-unified': config.endsWith('kvu') };
  const blueprint = machine.blueprintOf(singleServer(args))!;
  const planned = requests.map((request) => ({
    dueMs: 1000 * Number(request.sched_s),
    inputTokens: Number(request.input_tokens),
    outputTokens: Number(request.output_tokens),
    judged: true,
    family: 0,
    blocks: [],
  }));
  const workload: Workload = {
    requests: planned.sort((a, b) => a.dueMs - b.dueMs),
    windowStartMs: 0,
    windowMs: WINDOW_MS,
    blockTokens: 1,
  };
  const [output, tpotMs] = [meanOf(planned, (request) => request.outputTokens), median(column('tpot_ms'))];
  return {
    launch,
    config,
    blueprint,
    input: meanOf(planned, (request) => request.inputTokens),
    output,
    running: (requests.length * output * tpotMs) / WINDOW_MS,
    ttftMs: median(column('ttft_ms')),
    tpotMs,
    simulate(coefficients) {
      const played = play(
        machine.engine(blueprint, () => coefficients),
        { workload, length: 1 },
        NO_LIMITS,
      );
      return {
        ttftMs: quantile(latencies(played, 'ttft_ms'), 0.5),
        tpotMs: quantile(latencies(played, 'tpot_ms'), 0.5),
      };
    },
  };
}

function measure(label: string, model: ModelShape | null): (string | number)[][] {
  const window = {
    requests: [{ atS: 0, inputTokens: 768, outputTokens: 192, conversation: 0 }],
    durationS: 1,
    blockTokens: 1,
  };
  const machine = new Machine(studyOf(model, window, { engine: { kind: 'llama.cpp' } }), []);
  const requests = readTable(`${FOLDER}/requests.csv`);
  const runs = readTable(`${FOLDER}/points.csv`)
    .filter((point) => point.jit_stall === '0')
    .map((point) =>
      runOf(
        machine,
        requests.filter((row) => row.launch === point.launch && row.rate_rps === point.rate_rps),
      ),
    );
  const configs = [...new Set(runs.map((run) => run.config))];
  const split = (isFitted: (run: Run) => boolean, isTested: (run: Run) => boolean): Errors =>
    errorsOf(fitPoints(machine, runs.filter(isFitted)), runs.filter(isTested));
  const sameConfig = configs.map((config) => {
    const last = runs.findLast((run) => run.config === config)!.launch;
    return split(
      (run) => run.launch === last,
      (run) => run.config === config && run.launch !== last,
    );
  });
  const otherConfigs = configs.map((config) =>
    split(
      (run) => run.config !== config,
      (run) => run.config === config,
    ),
  );
  const fits: [string, Errors][] = [
    [
      'nothing',
      split(
        () => false,
        () => true,
      ),
    ],
    ['another launch of the same config', joined(sameConfig)],
    ['the other four configs', joined(otherConfigs)],
  ];
  return fits
    .slice(model ? 0 : 1)
    .map(([fit, { tpot, ttft }]) => [label, fit, tpot.length, errorAt(tpot, 0.5), errorAt(ttft, 0.5)]);
}

export function benchLlamaCpp(): void {
  printTable('llama.cpp on an H100: median error of p50 latencies', [
    ['Model', 'Fitted on', 'Points', 'TPOT', 'TTFT'],
    ...measure('known', readModel('meta-llama--Meta-Llama-3.1-8B')),
    ...measure('unknown', null),
  ]);
}
