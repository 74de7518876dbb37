import type { Concept } from '../engines/adapter.js';
import { illegalReasons } from '../engines/config.js';
import { adapterFor } from '../engines/index.js';
import { type Config, type Knob, rolesOf, withKnobs } from '../study/config.js';
import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { type Capacity, capacityOf, type Report, reportsOf } from './capacity.js';
import { GIB, MIB } from './memory.js';
import { type Server, serversOf, traitsOf } from './servers.js';

export interface MemoryProblem {
  /** `start`: the engine would not start. `request`: it would, and then refuse the trace's longest request. */
  kind: 'start' | 'request';
  /** The arithmetic. */
  message: string;
  fix: string;
}

/** How far the weights may be overestimated: before any launch, and after one of another layout. */
const WEIGHT_DOUBT = { estimated: 0.05, otherLayout: 0.02 };
/** Flags by which an engine's memory is not what the model's `config.json` implies. */
const RESHAPING_FLAG =
  /quantization|offload|hf.overrides|model.override|kv.cache.memory|blocks.override|context.parallel|dcp.size|cp.size|^config$|extra.llm.api/;
const HIGHEST_FRACTION = 0.95;
const LARGEST_TP = 64;

/** Why the config clearly cannot start, or cannot hold the trace's longest request. Empty when in any doubt. */
export function memoryProblems(study: Study, config: Config, trials: Trial[] = []): MemoryProblem[] {
  const reports = reportsOf(study, trials);
  return serversOf(study, config).flatMap((server) => {
    const shortage = shortageOf(study, config, server, reports);
    if (!shortage) return [];
    const message = `${server.role === 'server' ? '' : `${server.role}: `}${describe(server, shortage)}`;
    return [{ kind: shortage.kind, message, fix: fixFor(study, config, server, reports) }];
  });
}

/** The same verdict without the words, which cost far more. */
export function fitsMemory(study: Study, config: Config): boolean {
  return serversOf(study, config).every((server) => !shortageOf(study, config, server, []));
}

interface Shortage {
  kind: MemoryProblem['kind'];
  capacity: Capacity;
  /** The request that does not fit, in words, and its length. */
  what: string;
  tokens: number;
}

/** With `doubting` off, the estimate is taken as it is: a fix must not rest on the benefit of the doubt. */
function shortageOf(
  study: Study,
  config: Config,
  server: Server,
  reports: Report[],
  doubting = true,
): Shortage | null {
  const capacity = capacityOf(study, server, reports);
  if (!capacity || isReshaped(config, server)) return null;
  const roomBytes = capacity.kvBytes + (doubting ? doubtBytes(server, capacity) : 0);
  // An engine may round a sliding window or a state either way, so they are left out while in doubt.
  const fits = (tokens: number): boolean =>
    tokens * capacity.bytesPerToken + (doubting ? 0 : capacity.bytesPerSequence) <= roomBytes;
  if (roomBytes <= 0) return { kind: 'start', capacity, what: '', tokens: 0 };
  const { maxContext } = server;
  if (maxContext !== null && traitsOf(study).needsWholeContext && !fits(maxContext)) {
    return { kind: 'start', capacity, what: 'one request of the whole context', tokens: maxContext };
  }
  const tokens = Math.min(longestRequest(study), maxContext ?? Infinity);
  return fits(tokens) ? null : { kind: 'request', capacity, what: "the trace's longest request", tokens };
}

function argsOf(config: Config, { role }: Server): Config['args'] {
  return rolesOf(config).find(({ name }) => name === role)!.args;
}

function isReshaped(config: Config, server: Server): boolean {
  return Object.entries(argsOf(config, server)).some(([flag, value]) => value && RESHAPING_FLAG.test(flag));
}

function longestRequest({ trace }: Study): number {
  return Math.max(...trace.windows.map((window) => window.max_total_tokens));
}

/** How much more cache there may be than the estimate says. */
function doubtBytes({ deployment }: Server, { weightBytes, workingBytes, correction }: Capacity): number {
  if (!correction) return WEIGHT_DOUBT.estimated * weightBytes + workingBytes;
  const { tp, dp, pp } = correction.report.server.deployment;
  const sameLayout = tp === deployment.tp && dp === deployment.dp && pp === deployment.pp;
  if (sameLayout) return workingBytes / 2;
  // What was missing there may be weights or buffers that shrink here.
  return WEIGHT_DOUBT.otherLayout * weightBytes + workingBytes + Math.abs(correction.bytes);
}

function describe({ deployment }: Server, { capacity, what, tokens }: Shortage): string {
  const gib = (bytes: number): string => `${(bytes / GIB).toFixed(1)} GiB`;
  const { kvBytes, bytesPerToken, correction } = capacity;
  const total = gib(capacity.gpuMib * MIB);
  const [weights, working] = [
    `${gib(capacity.weightBytes)} of weights`,
    `${gib(capacity.workingBytes)} of working memory`,
  ];
  const sum = {
    all: `${deployment.memoryFraction} x ${total} - ${weights} - ${working}`,
    weights_and_kv: `${deployment.memoryFraction} x ${total} - ${weights}`,
    kv: `${deployment.memoryFraction} x (${total} - ${weights} - ${working})`,
  }[deployment.fractionCovers ?? 'all'];
  const corrected = correction
    ? ` ${correction.bytes < 0 ? '-' : '+'} ${gib(Math.abs(correction.bytes))} (as trial ${correction.report.trial} reported)`
    : '';
  const room = `on each GPU, ${sum}${corrected} = ${gib(kvBytes)}`;
  if (tokens === 0) return `no memory is left for the KV cache: ${room}`;
  const need = `${tokens.toLocaleString('en-US')} tokens x ${significant(bytesPerToken / 1024)} KiB = ${gib(tokens * bytesPerToken)}`;
  return `the KV cache cannot hold ${what}: that takes ${need}, and ${room}`;
}

/** Each single change after which the config is legal and fits. */
function fixFor(study: Study, config: Config, server: Server, reports: Report[]): string {
  const { kind } = study.spec.engine;
  const { deployment } = server;
  const capacity = capacityOf(study, server, reports)!;
  const fitting =
    Math.floor((0.9 * (capacity.kvBytes - capacity.bytesPerSequence)) / capacity.bytesPerToken / 1024) * 1024;
  const doublings = Array.from({ length: Math.log2(LARGEST_TP) }, (_, i) => 2 ** (i + 1));
  const candidates: [Concept, number[]][] = [
    ['max_context', fitting >= longestRequest(study) ? [fitting] : []],
    ['memory_fraction', [0.9, HIGHEST_FRACTION].filter((share) => share > deployment.memoryFraction)],
    ['tensor_parallel', doublings],
    ['pipeline_parallel', doublings],
  ];
  const fixes = candidates.flatMap(([concept, values]) => {
    const flag = adapterFor(kind).flags[concept];
    if (!flag) return [];
    const knob: Knob = `${server.role}.args.${flag}`;
    const value = values.find((candidate) => {
      const changed = withKnobs(config, { [knob]: candidate });
      const same = serversOf(study, changed).find(({ role }) => role === server.role)!;
      return (
        !shortageOf(study, changed, same, reports, false) && illegalReasons(kind, changed, study).length === 0
      );
    });
    return value === undefined ? [] : [`${flag} to ${value}`];
  });
  return fixes.length > 0
    ? `set ${fixes.join(', or ')}`
    : 'use more GPUs or larger ones, or a quantized model';
}
