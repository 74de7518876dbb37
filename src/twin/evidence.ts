import { knobsOf } from '../study/config.js';
import type { Probe } from '../study/probe.js';
import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { clamp, maxBy, minBy, quantile, sum } from '../support/numbers.js';
import type { Blueprint, Machine, Part } from './machine.js';
import { Memo } from './memo.js';
import { latencies, play } from './outcome.js';
import type { Evidence, Usage } from './regression.js';
import { PRIOR } from './roofline.js';
import { isModelled } from './servers.js';
import type { TrafficSketch } from './sketch.js';
import { coefficientsAt, fitLaunch, type Group, GROUPS, type LaunchFit, type Slowdown } from './slowdown.js';
import { decodeBatch, type Mix, prefillBatch, SteadyState } from './steady-state.js';
import { replayOf } from './workloads.js';

/** A tuning window as the twin knows it. */
export interface Traffic {
  sketch: TrafficSketch;
  mix: Mix;
}

/** The latencies that are fitted, and how far a replay of the very same requests may miss each, in logarithms. */
const FITTED = [
  { kind: 'tpot_ms', percentile: 'p50', share: 0.5, noise: 0.04 },
  { kind: 'tpot_ms', percentile: 'p95', share: 0.95, noise: 0.05 },
  { kind: 'ttft_ms', percentile: 'p50', share: 0.5, noise: 0.15 },
  { kind: 'ttft_ms', percentile: 'p95', share: 0.95, noise: 0.12 },
] as const;
/** A first token also pays for HTTP and tokenizing, which the twin leaves out. So short waits say little. */
const FRONT_END_MS = 20;
const FEWEST_DECIDED = 5;

const launchFits = new Memo<LaunchFit>(500);

/** What a trial's probes say about the law. Null if none of them can be replayed. */
export function evidenceOf(
  study: Study,
  machine: Machine,
  traffic: Traffic[],
  trial: Trial,
): Evidence | null {
  const trafficOf = ({ window }: Probe): Traffic | undefined =>
    traffic[
      study.trace.windows.findIndex((w) => w.start_s === window.start_s && w.duration_s === window.duration_s)
    ];
  const probes = tellingProbes(trial.probes.filter((probe) => isUsable(probe) && trafficOf(probe)));
  const blueprint = probes[0] && machine.blueprintOf(trial.config);
  if (!blueprint) return null;
  const [first] = probes as [Probe];
  const { sketch, mix } = trafficOf(first)!;
  const samples = probes.map((probe) => ({ probe, sketch: trafficOf(probe)!.sketch }));
  const decodes = (first.request_rate * mix.output * (first.tpot_ms?.p50 ?? 0)) / 1000;
  const key = JSON.stringify([
    machine.model,
    machine.gpu,
    study.spec.trace,
    study.spec.slo,
    blueprint,
    probes,
  ]);
  const fit = launchFits.get(sketch, key, () =>
    fitProbes(study, machine, blueprint, samples, firstGuess(machine, blueprint, mix, first, decodes)),
  );
  const others = Object.entries(knobsOf(trial.config))
    .filter(([knob]) => knob in study.space && !isModelled(study, knob))
    .map(([knob, value]) => `${knob}=${JSON.stringify(value)}`);
  return { ...fit, usage: usageOf(machine, blueprint, mix, decodes), others };
}

/** Latencies from a broken measurement, or from an engine that refused much of the load, are not the law's. */
function isUsable({ verdict, passed, missed, misses, concurrency, ttft_ms }: Probe): boolean {
  const decided = passed + missed;
  const served = misses.error + misses.short <= decided / 5;
  return verdict !== 'void' && ttft_ms !== null && decided >= FEWEST_DECIDED && served && !concurrency;
}

/** The two on either side of the highest passing load, as that is where predictions must be right. */
function tellingProbes(probes: Probe[]): Probe[] {
  const pass = maxBy(
    probes.filter((probe) => probe.verdict === 'pass'),
    (probe) => probe.request_rate,
  );
  const above = probes.filter(
    (probe) => probe.verdict === 'fail' && probe.request_rate > (pass?.request_rate ?? 0),
  );
  return [pass, minBy(above, (probe) => probe.request_rate)].filter((probe) => probe !== undefined);
}

/** An overloaded replay has no slope to follow, so the fit starts from arithmetic on the probe itself. */
function firstGuess(
  machine: Machine,
  blueprint: Blueprint,
  mix: Mix,
  probe: Probe,
  decodes: number,
): Slowdown {
  const [front, back] = [blueprint[0], blueprint.at(-1)!].map(
    (part) => new SteadyState(machine.partEngine(part, PRIOR), mix),
  ) as [SteadyState, SteadyState];
  const promptMs = front.aloneMs(mix.input);
  const byTtft = Math.min(
    probe.ttft_ms!.p50 / promptMs,
    (700 * front.ranks) / (probe.request_rate * promptMs),
  );
  const tpotMs = back.tpotMs(Math.min(decodes / back.ranks, back.mostDecodes));
  const step = Math.log(probe.tpot_ms && tpotMs > 0 ? Math.max(probe.tpot_ms.p50, 0.01) / tpotMs : byTtft);
  if (blueprint[0].decodeOnly) return { step, token: step };
  return { step, token: machine.isGeneric ? Math.log(byTtft) : Math.min(step, Math.log(byTtft) + 0.5) };
}

function fitProbes(
  { spec }: Study,
  machine: Machine,
  blueprint: Blueprint,
  samples: { probe: Probe; sketch: TrafficSketch }[],
  start: Slowdown,
): LaunchFit {
  const scaled = (kind: string, ms: number): number =>
    Math.log(ms + (kind === 'ttft_ms' ? FRONT_END_MS : 0.01));
  const replays = samples.map(({ probe, sketch }) => {
    const pace = probe.pace ?? { ttft_ms: probe.ttft_ms!.p50, tpot_ms: probe.tpot_ms?.p50 || 1 };
    const { workload, length, exact } = replayOf(sketch, spec.trace, {
      samplingU: probe.sampling_u,
      seed: probe.seed,
      pace,
    });
    // A stopped probe saw only its first requests, and those only so far. So must its replay.
    const sinceStartMs = Math.max(probe.elapsed_s * 1000 - workload.windowStartMs, probe.ttft_ms!.p99);
    const shortenedMs = Math.max(sinceStartMs * length, Math.min(sinceStartMs, workload.windowMs));
    const untilMs = probe.ended === 'complete' ? Infinity : workload.windowStartMs + shortenedMs;
    const looseness =
      (exact ? 1 : 2) *
      (probe.ended === 'complete' ? 1 : 1.5) *
      Math.sqrt(1 + 50 / (probe.passed + probe.missed));
    return {
      probe,
      replay: { workload, length },
      untilMs,
      looseness,
      fitted: FITTED.filter(({ kind }) => probe[kind] !== null),
    };
  });
  const measured = replays.flatMap(({ probe, looseness, fitted }) =>
    fitted.map(({ kind, percentile, noise }) => ({
      value: scaled(kind, probe[kind]![percentile]),
      noise: noise * looseness,
    })),
  );
  const simulate = (slowdown: Slowdown): number[] => {
    const engine = machine.engine(blueprint, () => coefficientsAt(slowdown));
    return replays.flatMap(({ replay, untilMs, fitted }) => {
      const played = play(engine, replay, spec.slo, untilMs);
      const sorted = { ttft_ms: latencies(played, 'ttft_ms'), tpot_ms: latencies(played, 'tpot_ms') };
      // A replay that made no token at all was at least this slow.
      return fitted.map(({ kind, share }) =>
        scaled(kind, sorted[kind].length ? quantile(sorted[kind], share) : played.endMs),
      );
    });
  };
  return fitLaunch(measured, simulate, start, machine.isGeneric ? 1.5 : 0.4);
}

/** Where a config's time goes while `decodes` sequences run on all its ranks. */
export function usageOf(
  machine: Machine,
  blueprint: Blueprint,
  mix: Mix,
  decodes: number,
): Record<Group, Usage> {
  const usage = (group: Group, part: Part, prefills: boolean): Usage => {
    const { dp, maxSequences, maxBatchedTokens } = part.deployment;
    const batch = prefills
      ? prefillBatch(mix, Math.min(mix.weightedInput, maxBatchedTokens))
      : decodeBatch(mix, clamp(decodes / (dp * part.replicas), 1, maxSequences));
    const batches = new Array<typeof batch>(machine.model.experts ? dp : 1).fill(batch);
    const stepMs = (name?: string): number =>
      machine.partEngine(part, name ? { ...PRIOR, [name]: 1.1 } : PRIOR).law(batches);
    const priorMs = stepMs();
    const gains = GROUPS[group].map((name) => stepMs(name) - priorMs);
    const shares = Object.fromEntries(GROUPS[group].map((name, i) => [name, gains[i]! / sum(gains)]));
    return { layout: part.deployment, shares };
  };
  return {
    step: usage('step', blueprint.at(-1)!, mix.output <= 1),
    token: usage('token', blueprint[0], !blueprint[0].decodeOnly),
  };
}
