import { describeChanges } from '../../src/search/knobs.js';
import { changesBetween } from '../../src/study/config.js';
import { sketchOf } from '../../src/twin/sketch.js';
import { Cache, digestOf } from './cache.js';
import { Optuna } from './optuna.js';
import { type Outcome, outcomeOf, studyOutcomeOf } from './outcome.js';
import { PeerLab } from './peer-lab.js';
import { PEERS } from './peers.js';
import { runStudy, type StudyRun } from './redline.js';
import { SCENARIOS } from './scenarios.js';
import { REDLINE, WITHOUT_TWIN } from './table.js';
import { Truth } from './truth.js';
import { World } from './world.js';

// A child process: it is sent one scenario at a time, and answers with its outcomes.

export interface Job {
  scenario: string;
  seeds: number;
  data: string;
  redlineOnly?: boolean;
  stale?: boolean;
  explain?: boolean;
}

const bench = (...names: string[]) => names.map((name) => `bench/search/${name}`);
const TRUTH_CODE = [
  'src/slo',
  'src/support',
  'src/workload',
  'src/twin',
  'src/engines',
  ...bench('true-engine.ts', 'truth.ts', 'world.ts'),
];
const PEER_CODE = [
  ...['diagnose', 'faults', 'knobs', 'moves', 'priorities'].map((name) => `src/search/${name}.ts`),
  ...bench('halvings.ts', 'peer-lab.ts', 'peers.ts', 'run.ts', 'tpe.py'),
];
const STUDY_CODE = [
  'src/search',
  'src/spec/sections/search.ts',
  ...bench('redline.ts', 'outcome.ts', 'run.ts'),
];

const optuna = new Optuna();
process.on('message', async (job: Job) => process.send!(await outcomesOf(job)));
process.on('disconnect', () => optuna.close());

async function outcomesOf(job: Job): Promise<Outcome[]> {
  const scenario = SCENARIOS.find(({ name }) => name === job.scenario)!;
  const world = await World.of(scenario, job.data);
  const inputs = [scenario, world.study.model, [...world.windows.values()]];
  const cache = (name: string, code: string[], stale = false) =>
    new Cache(`${scenario.name}.${name}`, digestOf(inputs, [...TRUTH_CODE, ...code]), stale);
  const truth = new Truth(world, cache('truth', [], job.stale));
  const [peers, studies] = [cache('peers', PEER_CODE, job.stale), cache('studies', STUDY_CODE)];
  const traffic = world.study.trace.windows.map(({ start_s }) => sketchOf(world.windows.get(start_s)!));
  const outcomes: Outcome[] = [];
  for (let seed = 0; seed < job.seeds; seed++) {
    const study = (strategy: string): Outcome => {
      const run = () => runStudy(world, seed, strategy === REDLINE ? traffic : undefined);
      return studies.get(`${strategy} ${seed}`, () => studyOutcomeOf(truth, strategy, run()));
    };
    if (job.explain) explain(truth, seed, runStudy(world, seed, traffic));
    outcomes.push(study(REDLINE));
    if (job.redlineOnly) continue;
    outcomes.push(study(WITHOUT_TWIN));
    const lab = new PeerLab(world, seed, truth.optimum, peers);
    for (const [name, peer] of Object.entries(PEERS)) {
      outcomes.push(
        outcomeOf(truth, name, await peers.fetch(`${name} ${seed}`, async () => peer(lab, optuna))),
      );
    }
  }
  return outcomes;
}

/** Each trial with its true share of the optimum, and its probes as shares of that too. */
function explain(truth: Truth, seed: number, { trials, result, stopReason }: StudyRun): void {
  const { world, optimum } = truth;
  const share = (rate = NaN) => (rate / optimum).toFixed(2);
  const best = describeChanges(changesBetween(world.study.baseline, world.configs[truth.best]!));
  const lines = trials.map(({ id, config, gpus, probes, predicted, outcome, reason }) => {
    const loads = probes.map(
      (p) => `${p.verdict} ${share(p.request_rate / gpus)} ${Math.round(p.elapsed_s / 60)}m`,
    );
    const scores = `true ${share(truth.scoreOf(world.indexOf(config)!))} predicted ${share(predicted?.request_rate_per_gpu)}`;
    return `  ${id} ${scores} ${outcome} [${loads.join(', ')}] ${reason}`;
  });
  const end = `  answer: trial ${result.best?.trial}; ${stopReason}`;
  console.error([`${world.scenario.name}, seed ${seed}; the optimum: ${best}`, ...lines, end].join('\n'));
}
