import { baselineOf, canonicalSpace, illegalReasons, totalGpus } from '../../src/engines/config.js';
import { conclude } from '../../src/search/conclude.js';
import { contextOf } from '../../src/search/load-range.js';
import { nextProbe } from '../../src/search/next-probe.js';
import { judge } from '../../src/slo/judge.js';
import { specSchema } from '../../src/spec/schema.js';
import { type Config, withKnobs } from '../../src/study/config.js';
import type { ModelShape, Study } from '../../src/study/study.js';
import { newTrial, type Trial } from '../../src/study/trial.js';
import { Machine } from '../../src/twin/machine.js';
import { simulateProbe } from '../../src/twin/replay.js';
import { type Coefficients, PRIOR } from '../../src/twin/roofline.js';
import { windowFacts } from '../../src/workload/facts.js';
import { planWorkload } from '../../src/workload/plan.js';
import type { TraceWindow } from '../../src/workload/types.js';

const WARM_UP_PACE = { ttft_ms: 50, tpot_ms: 10 };

/** A study of one window on eight H100s. `typed` is its spec, without a name, a model or a trace file. */
export function studyOf(
  model: ModelShape | null,
  window: TraceWindow,
  typed: { trace?: object; [key: string]: unknown },
): Study {
  const spec = specSchema.parse({
    name: 'twin',
    model: { id: 'model' },
    ...typed,
    trace: { path: '/trace', ...typed.trace },
  });
  const facts = windowFacts(window, { start_s: 0, duration_s: window.durationS }, spec.trace);
  return {
    spec,
    baseline: baselineOf(spec),
    space: canonicalSpace(spec.engine.kind, spec.search.space ?? {}),
    hardware: { gpu_kind: 'NVIDIA H100 80GB HBM3', gpu_memory_mib: 81_559, gpus: 8 },
    engine: { version: null, revision: null },
    model,
    model_revision: null,
    trace: { sha256: '', format: 'mooncake', windows: [facts], held_out: [] },
    notes: [],
  };
}

export function legalConfigs(study: Study): Config[] {
  return Object.entries(study.space)
    .reduce(
      (configs, [knob, values]) =>
        configs.flatMap((config) => values.map((value) => withKnobs(config, { [knob]: value }))),
      [study.baseline],
    )
    .filter((config) => illegalReasons(study.spec.engine.kind, config, study).length === 0);
}

/** Finds the config's highest load with the product's own probes, on a simulated engine with these coefficients. */
export function simulatedTrial(
  study: Study,
  window: TraceWindow,
  config: Config,
  truth: Partial<Coefficients>,
): Trial {
  const { spec, trace } = study;
  const machine = new Machine(study, []);
  const engine = machine.engine(machine.blueprintOf(config)!, () => ({ ...PRIOR, ...truth }));
  const measurements = [{ window: trace.windows[0]!, seed: 0, goal: { kind: 'find_max' as const } }];
  const gpus = totalGpus(spec.engine.kind, config, study);
  const trial = newTrial(
    1,
    { purpose: 'search', reason: '', config, gpus, alone: false, measurements },
    new Date(0),
  );
  for (let plan; (plan = nextProbe(contextOf(study), trial));) {
    const options = {
      ...spec.trace,
      samplingU: plan.sampling_u,
      seed: plan.seed,
      pace: plan.pace ?? WARM_UP_PACE,
    };
    const { tally, engine: load } = simulateProbe(
      engine,
      planWorkload(window, options),
      spec.slo,
      plan.early_stop,
    );
    const place = {
      number: trial.probes.length + 1,
      started_at: trial.started_at,
      host: 'simulated',
      gpus: [],
    };
    trial.probes.push({ ...plan, ...tally, ...judge(tally, spec.slo), ...place, engine: load });
  }
  return { ...trial, ...conclude(study, trial), phase: null };
}
