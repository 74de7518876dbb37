import { gpuNeeds } from '../../src/engines/config.js';
import { EngineFailure } from '../../src/host/engine/failure.js';
import { RunningEngine } from '../../src/host/engine/running-engine.js';
import type { GpuHost } from '../../src/host/gpu-host.js';
import type { Lease } from '../../src/host/lease.js';
import { conclude } from '../../src/search/conclude.js';
import { MAX_VOIDS } from '../../src/search/next-probe.js';
import { baselinePlan } from '../../src/search/plans.js';
import { judge } from '../../src/slo/judge.js';
import type { Config } from '../../src/study/config.js';
import type { Grant } from '../../src/study/fleet.js';
import type { ProbePlan } from '../../src/study/probe.js';
import type { Study } from '../../src/study/study.js';
import { newTrial, type Trial } from '../../src/study/trial.js';
import { nextHalving } from '../search/halvings.js';

export interface Bench {
  study: Study;
  host: GpuHost;
  /** The top of the halved range, in requests a second per GPU. */
  topRate: number;
  signal: AbortSignal;
}

/** One config's six halvings, through the lease, launch and replay of a study's trial, and timed like one. */
export async function measure(bench: Bench, config: Config, id: number): Promise<Trial> {
  const { study, host, signal } = bench;
  const plan = baselinePlan({ ...study, baseline: config });
  const trial = newTrial(id, { ...plan, purpose: 'manual', reason: 'six halvings' }, new Date());
  const lease = await host.lease(grantFor(bench, trial), String(id), signal);
  const start = performance.now();
  try {
    await launchAndProbe(bench, lease, trial);
  } catch (error) {
    if (!(error instanceof EngineFailure)) throw error;
    trial.failure = { ...error.failure, was_healthy: error.wasHealthy };
  } finally {
    await lease.close();
  }
  signal.throwIfAborted();
  return {
    ...trial,
    ...conclude(study, trial),
    phase: null,
    gpu_seconds: Math.round((performance.now() - start) / 1000) * trial.gpus,
    ended_at: new Date().toISOString(),
  };
}

async function launchAndProbe(bench: Bench, site: Lease, trial: Trial): Promise<void> {
  const { study, host, signal } = bench;
  await site.startSampling();
  const engine = await RunningEngine.launch({
    study,
    config: trial.config,
    placements: site.grant.placements,
    host: host.name,
    site,
    signal,
    onProgress: () => undefined,
  });
  trial.launch = engine.launch;
  for (let plan; !trial.failure && (plan = nextProbe(bench, trial));) {
    const { observation, failure } = await engine.probe(plan, trial.probes.length + 1, { signal });
    trial.probes.push({ ...observation, ...judge(observation, study.spec.slo) });
    trial.failure = failure;
  }
}

/** A void probe says nothing of the engine, so it is repeated. */
function nextProbe({ study, topRate }: Bench, { measurements, probes, gpus }: Trial): ProbePlan | null {
  const judged = probes.filter(({ verdict }) => verdict !== 'void');
  if (probes.length - judged.length >= MAX_VOIDS) return null;
  for (const [measurement, { window, seed }] of measurements.entries()) {
    const { requests, replay_s } = study.trace.windows[measurement]!;
    const plan = nextHalving(
      { window, seed, range: [0, (topRate * gpus * replay_s) / requests] },
      judged.filter((probe) => probe.measurement === measurement),
    );
    if (plan) return { ...plan, measurement };
  }
  return null;
}

function grantFor({ study, host }: Bench, { id, config }: Trial): Grant {
  const free = host.gpus.map(({ index }) => index);
  const needs = gpuNeeds(study.spec.engine.kind, config, study);
  const placements = needs.map(({ role, gpus }) => ({ role, gpus: free.splice(0, gpus) }));
  return { id: `halvings-${id}`, host: host.name, placements };
}
