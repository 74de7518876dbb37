import { paceMs, ttftMs } from '../../src/slo/request-rules.js';
import type { ModelShape } from '../../src/study/study.js';
import { hash32, seededRandom } from '../../src/support/random.js';
import { rooflineEngine } from '../../src/twin/engine.js';
import { type Blueprint, Machine } from '../../src/twin/machine.js';
import type { Deployment } from '../../src/twin/memory.js';
import { Playback } from '../../src/twin/playback.js';
import type { PlannedRequest, Workload } from '../../src/workload/types.js';
import { errorAt, printTable, readModel, readTable } from './data.js';
import { type Errors, errorsOf, fitPoints, joined, meanOf, type Point } from './series.js';
import { studyOf } from './world.js';

type Row = Record<string, string>;

const FITTED_ROWS = 5;
const FEWEST_ROWS = 12;
/** The source does not say how many requests each place of its closed loop sent. */
const ROUNDS = 10;
const MODELS: [RegExp, string][] = [
  [/Qwen3-235B/, 'Qwen--Qwen3-235B-A22B'],
  [/Qwen3-32B/, 'Qwen--Qwen3-32B'],
  [/DeepSeek-R1/, 'deepseek-ai--DeepSeek-V3'],
  [/Llama-3.1-70B/, 'meta-llama--Meta-Llama-3.1-70B'],
  [/Llama-3.1-8B/, 'meta-llama--Meta-Llama-3.1-8B'],
  [/gpt-oss/, 'openai--gpt-oss-120b'],
];

const size = (row: Row, name: string): number => Number(row[name]) || 1;
const gpusOf = (row: Row): number => size(row, 'tp_size') * size(row, 'attention_dp_size');
const seriesOf = (row: Row): string =>
  [row.model_path!.split('/')[1], row.system, row.backend, row.backend_version, row.precision]
    .filter(Boolean)
    .join(' ');

function exclusions(): [reason: string, applies: (row: Row) => boolean][] {
  const seen = new Set<string>();
  const isRepeat = (key: string): boolean => seen.size === seen.add(key).size;
  return [
    ['repeats an earlier row', (row) => isRepeat(JSON.stringify({ ...row, id: '', measured: '' }))],
    ['has no concurrency, or one that is not its batch size', (row) => row.concurrency !== row.batch_size],
    [
      'Qwen3-235B on vLLM, whose TP sizes cannot hold it',
      (row) => /235B/.test(row.model_path!) && row.backend === 'vllm',
    ],
    ['lists 16 or 64 GPUs: a product of sizes that share 4 or 8', (row) => gpusOf(row) > 8],
  ];
}

function modelOf({ model_path, precision }: Row): ModelShape {
  const name = MODELS.find(([pattern]) => pattern.test(model_path!))![1];
  // gpt-oss is only published quantized, and its config says how.
  if (/gpt-oss/.test(name)) return readModel(name);
  return readModel(name, { quantization_config: precision ? { quant_method: precision } : {} });
}

function workloadOf(row: Row): Workload {
  const places = size(row, 'concurrency');
  const random = seededRandom(0);
  // Dated rows drew their lengths from 80 to 100% of the nominal ones.
  const length = (name: string): number =>
    Math.round(size(row, name) * (row.measured ? 0.8 + 0.2 * random() : 1));
  const requests: PlannedRequest[] = [];
  for (let i = 0; i < places * ROUNDS; i++) {
    const lengths = { inputTokens: length('isl'), outputTokens: length('osl') };
    requests.push({
      ...lengths,
      dueMs: 0,
      judged: true,
      family: 0,
      blocks: [],
      after: requests[i - places],
      thinkMs: 0,
    });
  }
  return { requests, windowStartMs: 0, windowMs: 1, blockTokens: 1 };
}

/** Null if the twin finds no room for even one request. */
function pointOf(machine: Machine, row: Row): Point | null {
  const deployment: Deployment = {
    tp: size(row, 'tp_size'),
    dp: size(row, 'attention_dp_size'),
    pp: size(row, 'pp_size'),
    expertParallel: size(row, 'moe_ep_size') > 1,
    maxSequences: size(row, 'concurrency'),
    maxBatchedTokens: 8192,
    memoryFraction: 0.9,
    kvElementBytes: row.measured && !/gpt-oss/.test(row.model_path!) ? 1 : 2,
  };
  const limits = {
    maxContext: Infinity,
    prefixCache: false,
    decodeOnly: false,
    prefillAlone: row.backend === 'sglang',
  };
  const { kvTokens } = rooflineEngine({
    model: machine.model,
    gpu: machine.gpu,
    deployment,
    ...limits,
  })!.settings;
  const [input, output] = [size(row, 'isl'), size(row, 'osl')];
  if (kvTokens < 1.1 * (input + output)) return null;
  const blueprint: Blueprint = [{ deployment, replicas: 1, kvTokens, ...limits }];
  const workload = workloadOf(row);
  return {
    blueprint,
    input,
    output,
    running: size(row, 'concurrency'),
    ttftMs: Number(row.silicon_ttft_ms),
    tpotMs: Number(row.silicon_tpot_ms),
    simulate(coefficients) {
      const playback = new Playback(
        machine.engine(blueprint, () => coefficients),
        workload,
      );
      const endMs = 1e12;
      playback.advanceTo(endMs);
      const { records } = playback.schedule;
      return {
        ttftMs: meanOf(records, (record) => ttftMs(record, endMs)!),
        tpotMs: meanOf(records, (record) => paceMs(record, endMs)!),
      };
    },
  };
}

function machineOf(row: Row): Machine {
  const window = {
    requests: [{ atS: 0, inputTokens: 1, outputTokens: 1, conversation: 0 }],
    durationS: 1,
    blockTokens: 1,
  };
  const study = studyOf(modelOf(row), window, { engine: { kind: 'vllm' } });
  return new Machine({ ...study, hardware: { ...study.hardware, gpu_kind: row.system! } }, []);
}

interface Result {
  name: string;
  heldOut: boolean;
  unfitted: Errors;
  fitted: Errors;
  /** Fitted on one TP size, and predicted on the others. */
  otherTp: Errors;
}

function measure(name: string, machine: Machine, points: Point[]): Result {
  const shuffled = points
    .map((point, i) => ({ point, place: hash32(name, i) }))
    .sort((a, b) => a.place - b.place)
    .map(({ point }) => point);
  const [few, rest] = [shuffled.slice(0, FITTED_ROWS), shuffled.slice(FITTED_ROWS)];
  const hasFirstTp = (point: Point): boolean =>
    point.blueprint[0].deployment.tp === few[0]!.blueprint[0].deployment.tp;
  const oneTp = fitPoints(machine, shuffled.filter(hasFirstTp).slice(0, FITTED_ROWS));
  return {
    name,
    heldOut: isHeldOut(name),
    unfitted: errorsOf(fitPoints(machine, []), rest),
    fitted: errorsOf(fitPoints(machine, few), rest),
    otherTp: errorsOf(
      oneTp,
      points.filter((point) => !hasFirstTp(point)),
    ),
  };
}

function isHeldOut(name: string): boolean {
  return hash32(name) % 3 === 0;
}

/** `tuningOnly` leaves out the held-out series, which nobody who changes the law should see. */
export function benchPublished(tuningOnly: boolean): void {
  let rows = readTable('models/measurements.csv');
  const left: [string, number][] = [['(all rows)', rows.length]];
  for (const [reason, applies] of exclusions()) {
    const kept = rows.filter((row) => !applies(row));
    left.push([reason, rows.length - kept.length]);
    rows = kept;
  }
  const counts = { noRoom: 0, tooFew: 0 };
  const results = [...new Set(rows.map(seriesOf))].sort().flatMap((name) => {
    const own = rows.filter((row) => seriesOf(row) === name);
    const machine = machineOf(own[0]!);
    const points = own.flatMap((row) => pointOf(machine, row) ?? []);
    counts.noRoom += own.length - points.length;
    if (points.length < FEWEST_ROWS) counts.tooFew += points.length;
    return points.length < FEWEST_ROWS || (tuningOnly && isHeldOut(name))
      ? []
      : [measure(name, machine, points)];
  });
  left.push(['no room for one request, at the assumed memory fraction', counts.noRoom]);
  left.push([`in a series of fewer than ${FEWEST_ROWS} rows`, counts.tooFew]);
  printTable('Rows left out', [['Reason', 'Rows'], ...left]);
  printResults(results);
}

function printResults(results: Result[]): void {
  const medians = ({ tpot, ttft }: Errors): (string | number)[] => [
    tpot.length,
    errorAt(tpot, 0.5),
    errorAt(ttft, 0.5),
  ];
  printTable(`Median error by series, fitted on ${FITTED_ROWS} rows`, [
    ['Series', 'Held out', 'Rows', 'TPOT', 'TTFT'],
    ...results.map(({ name, heldOut, fitted }) => [name, heldOut ? 'yes' : '', ...medians(fitted)]),
  ]);
  const summary = [false, true].flatMap((heldOut) => {
    const own = results.filter((result) => result.heldOut === heldOut);
    if (own.length === 0) return [];
    return (['unfitted', 'fitted', 'otherTp'] as const).map((fit) => {
      const errors = joined(own.map((result) => result[fit]));
      return [
        `${own.length} ${heldOut ? 'held-out' : 'tuning'}`,
        fit,
        ...medians(errors),
        errorAt(errors.tpot, 0.9),
        errorAt(errors.ttft, 0.9),
      ];
    });
  });
  printTable('Errors over all series', [
    ['Series', 'Fit', 'Rows', 'TPOT median', 'TTFT median', 'TPOT p90', 'TTFT p90'],
    ...summary,
  ]);
}
