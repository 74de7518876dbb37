import { illegalReasons, totalGpus } from '../../src/engines/config.js';
import { configKey } from '../../src/search/knobs.js';
import { judge } from '../../src/slo/judge.js';
import { type Config, withKnobs } from '../../src/study/config.js';
import type { Pace, Probe, ProbePlan } from '../../src/study/probe.js';
import type { Study } from '../../src/study/study.js';
import type { FailureKind, Trial } from '../../src/study/trial.js';
import { unitHash } from '../../src/support/random.js';
import { readWindow } from '../../src/trace/window.js';
import { weightBytes } from '../../src/twin/memory.js';
import { simulateProbe } from '../../src/twin/replay.js';
import { planWorkload } from '../../src/workload/plan.js';
import type { TraceWindow } from '../../src/workload/types.js';
import { type Scenario, studyOf } from './scenarios.js';
import { endsOf, type Engine, trueEngine } from './true-engine.js';

const LAUNCH = { fixedS: 120, bytesPerS: 1e9, shareIfRefused: 0.6 };
const STOP_S = 15;
/** Aborting what still runs, and seeing the engine idle. */
const BETWEEN_PROBES_S = 5;
const CRASH_AFTER_S = 60;

/** What came of one launch, and the seconds for which it held the host. */
export interface Session extends Pick<Trial, 'probes' | 'launch' | 'failure'> {
  seconds: number;
}

/** A scenario's hardware and traffic, in virtual time. Every strategy launches and probes through it. */
export class World {
  /** Every legal config, the baseline first. Its index names a config. */
  readonly configs: Config[];
  readonly launchS: number;
  private readonly indexes = new Map<string, number>();

  private constructor(
    readonly scenario: Scenario,
    readonly study: Study,
    /** By `start_s`. */
    readonly windows: Map<number, TraceWindow>,
  ) {
    let all = [study.baseline];
    for (const [knob, values] of Object.entries(study.space)) {
      all = all.flatMap((config) => values.map((value) => withKnobs(config, { [knob]: value })));
    }
    this.configs = [study.baseline, ...all].filter((config) => {
      const key = configKey(study, config);
      if (this.indexes.has(key) || illegalReasons('sim', config, study).length > 0) return false;
      return this.indexes.set(key, this.indexes.size);
    });
    this.launchS = LAUNCH.fixedS + weightBytes(study.model!) / LAUNCH.bytesPerS;
  }

  static async of(scenario: Scenario, dataFolder: string): Promise<World> {
    const study = await studyOf(scenario, dataFolder);
    const windows = new Map<number, TraceWindow>();
    for (const bounds of [...study.trace.windows, ...study.trace.held_out]) {
      windows.set(bounds.start_s, await readWindow(study.spec.trace, bounds));
    }
    return new World(scenario, study, windows);
  }

  /** Undefined for an illegal config. */
  indexOf(config: Config): number | undefined {
    return this.indexes.get(configKey(this.study, config));
  }

  gpusOf(index: number): number {
    return totalGpus('sim', this.configs[index]!, this.study);
  }

  /** Launches a config and probes it until `next` says no more. `luck` decides the speed of this launch. */
  run(index: number, luck: string, next: (probes: Probe[]) => ProbePlan | null): Session {
    const slowness = 1 + this.scenario.launchNoise * (2 * unitHash(this.scenario.name, index, luck) - 1);
    const fate = trueEngine(this.study, this.configs[index]!, slowness);
    const failed = (kind: FailureKind) => ({ kind, message: kind, log_lines: [] });
    if ('refusal' in fate) {
      const seconds = LAUNCH.shareIfRefused * this.launchS;
      return { probes: [], launch: null, failure: failed(fate.refusal), seconds };
    }
    const kv_capacity_tokens = endsOf(fate.engine)[1].settings.kvTokens;
    const launch = { host: 'host', processes: [], ready_s: this.launchS, kv_capacity_tokens };
    let seconds = this.launchS + STOP_S;
    if (fate.crash)
      return { probes: [], launch, failure: failed(fate.crash), seconds: seconds + CRASH_AFTER_S };
    const probes: Probe[] = [];
    for (let plan; (plan = next(probes));) {
      probes.push(this.probe(fate.engine, plan, probes.length + 1));
      seconds += probes.at(-1)!.elapsed_s + BETWEEN_PROBES_S;
    }
    return { probes, launch, failure: null, seconds };
  }

  /** What a warm-up measures: one request of the mean length, on an idle engine. */
  idlePace(engine: Engine): Pace {
    const [{ law, settings }, back] = endsOf(engine);
    const tokens = this.study.trace.windows[0]!.mean_input_tokens;
    const tpot_ms = back.law([{ decodes: 1, prefillTokens: 0, contextTokens: tokens, prefillPairs: 0 }]);
    const prompt = { decodes: 0, prefillTokens: tokens, contextTokens: 0, prefillPairs: tokens ** 2 / 2 };
    return { ttft_ms: settings.decodeOnly ? tpot_ms : law([prompt]), tpot_ms };
  }

  private probe(engine: Engine, plan: ProbePlan, number: number): Probe {
    const { trace, slo } = this.study.spec;
    const workload = planWorkload(this.windows.get(plan.window.start_s)!, {
      ...trace,
      samplingU: plan.sampling_u,
      seed: plan.seed,
      pace: plan.pace ?? this.idlePace(engine),
    });
    const { tally, engine: load } = simulateProbe(engine, workload, slo, plan.early_stop);
    return {
      ...plan,
      ...tally,
      ...judge(tally, slo),
      number,
      started_at: '',
      host: 'host',
      engine: load,
      gpus: [],
    };
  }
}
