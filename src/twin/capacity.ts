import { adapterFor } from '../engines/index.js';
import type { Study } from '../study/study.js';
import { isGuideOnly, type Trial } from '../study/trial.js';
import { minBy } from '../support/numbers.js';
import { gpuFigures } from './gpus.js';
import { type MemoryPlan, memoryPlan } from './memory.js';
import { type Server, serversOf } from './servers.js';

/** A launch that stated the size of its cache. */
export interface Report {
  trial: number;
  server: Server;
  kvTokens: number;
}

export interface Capacity extends MemoryPlan {
  gpuMib: number;
  /** The launch that corrected `kvBytes` and `kvTokens`, and by how much. */
  correction: { report: Report; bytes: number } | null;
}

const reportsByTrial = new WeakMap<Trial, Report[]>();

/** A launch states one capacity, so that of a split deployment cannot be put down to either role. */
export function reportsOf(study: Study, trials: Trial[]): Report[] {
  return trials.flatMap((trial) => {
    const kvTokens = trial.launch?.kv_capacity_tokens;
    if (!kvTokens || isGuideOnly(trial)) return [];
    const known = reportsByTrial.get(trial);
    if (known?.[0]?.kvTokens === kvTokens) return known;
    const servers = serversOf(study, trial.config);
    const reports = servers.length === 1 ? [{ trial: trial.id, server: servers[0]!, kvTokens }] : [];
    reportsByTrial.set(trial, reports);
    return reports;
  });
}

/** The launch whose memory was laid out most like this server's. */
export function nearestReport(reports: Report[], { deployment: own }: Server): Report | undefined {
  const apart = (a: number, b: number): number => Math.abs(Math.log2(a / b));
  return minBy(
    reports,
    ({ server: { deployment: other } }) =>
      100 * (apart(own.tp, other.tp) + apart(own.pp, other.pp)) +
      10 * apart(own.dp, other.dp) +
      apart(own.maxBatchedTokens, other.maxBatchedTokens) +
      apart(own.memoryFraction, other.memoryFraction) +
      0.1 * apart(own.maxSequences, other.maxSequences),
  );
}

/** One GPU's memory under this server. Null if the model, the GPU or the engine's way with memory is unknown. */
export function capacityOf(study: Study, server: Server, reports: Report[]): Capacity | null {
  const { model, hardware, spec } = study;
  const gpuMib = hardware.gpu_memory_mib ?? gpuFigures(hardware.gpu_kind)?.memoryMib;
  if (!model || !gpuMib || !adapterFor(spec.engine.kind).flags.memory_fraction) return null;
  const plan = memoryPlan(model, server.deployment, gpuMib);
  const report = nearestReport(reports, server);
  if (!plan || !report) return plan && { ...plan, gpuMib, correction: null };

  // What the estimate gets wrong is the memory that is not cache, and that changes little between configs.
  const expected = memoryPlan(model, report.server.deployment, gpuMib)!;
  const bytes = report.kvTokens * expected.bytesPerToken - expected.kvBytes;
  const kvBytes = plan.kvBytes + bytes;
  const kvTokens = Math.max(0, Math.round(kvBytes / plan.bytesPerToken));
  return { ...plan, kvBytes, kvTokens, gpuMib, correction: { report, bytes } };
}
