import type { Setting } from '../../engines/adapter.js';
import { launchPlans } from '../../engines/command.js';
import { baselineOf, totalGpus } from '../../engines/config.js';
import { adapterFor } from '../../engines/index.js';
import { EngineApi } from '../../host/engine/engine-api.js';
import { apiKeyOf } from '../../host/engine/environment.js';
import { awaitIdle, Symptom } from '../../host/engine/vitals.js';
import { resolveModel } from '../../host/resolve/model.js';
import { overlongNote, uncoveredPrompts } from '../../host/resolve/traffic.js';
import type { ReplayProgress } from '../../load/progress.js';
import { replay } from '../../load/replay.js';
import { discoverTarget, type Target } from '../../load/target.js';
import { warmUp } from '../../load/warm-up.js';
import { liveText } from '../../report/progress.js';
import { probeText } from '../../report/trial-text.js';
import { bracketOf } from '../../search/bracket.js';
import { brokeDown, nextProbe } from '../../search/next-probe.js';
import { scoreOf } from '../../search/score.js';
import { judge } from '../../slo/judge.js';
import { hasLimits } from '../../slo/limits.js';
import type { Spec } from '../../spec/schema.js';
import type { Probe, ProbePlan } from '../../study/probe.js';
import type { ModelShape, WindowFacts } from '../../study/study.js';
import type { Goal, Score } from '../../study/trial.js';
import { InputError } from '../../support/errors.js';
import { describeTrace } from '../../trace/describe.js';
import { say } from '../say.js';
import { loadText } from './render.js';

const PROGRESS_EVERY_S = 10;
const HANG_MS = 60_000;

/** The probe that answers the question: the only one, or the highest that passed, or else the lowest that failed. */
export interface ProbeResult extends Probe {
  simulated: boolean;
  /** Set by a search for the highest load. `gpus` is what the spec's flags take. */
  search: { gpus: number; score: Score | null; probes: Probe[] } | null;
}

/** Measures an engine that redline did not start, as a trial would. */
export async function probeEndpoint(
  spec: Spec,
  url: string,
  goal: Goal,
  signal: AbortSignal,
): Promise<ProbeResult> {
  if (goal.kind !== 'fixed' && !hasLimits(spec.slo)) {
    throw new InputError([{ key: 'slo', message: 'a search for the highest load needs ttft_ms or tpot_ms' }]);
  }
  const window = await checkedWindow(spec);
  const { shape } = await resolveModel(spec, baselineOf(spec));
  const overlong = await overlongNote(spec, baselineOf(spec), settingOf(spec, shape), [window], 'window');
  if (overlong) say(`note: ${overlong}`);
  const target = await connect(spec, url, shape);
  const simulated = spec.engine.kind === 'sim';
  say(`Warming up ${target.model} at ${target.url}`);
  const idlePace = await warmUp(target, window, signal);

  const context = { spec, windows: [window] };
  const bounds = { start_s: window.start_s, duration_s: window.duration_s };
  const probes: Probe[] = [];
  const trial = {
    measurements: [{ window: bounds, seed: spec.search.seed, goal }],
    probes,
    gpus: totalGpus(spec.engine.kind, baselineOf(spec), settingOf(spec, shape)),
  };
  for (let plan; (plan = nextProbe(context, trial));) {
    if (probes.length > 0) await settle(spec, target, signal);
    const probe = await runProbe(
      spec,
      target,
      { ...plan, pace: plan.pace ?? idlePace },
      probes.length + 1,
      signal,
    );
    probes.push(probe);
    if (goal.kind === 'fixed') return { ...probe, simulated, search: null };
    say(`probe ${probe.number}: ${probeText(probe)}${simulated ? ' (simulated)' : ''}`);
    if (probe.ended === 'engine_died') break;
  }

  const last = probes.at(-1)!;
  const { pass, fail } = bracketOf(trial, 0);
  const broke = last.ended === 'engine_died' || brokeDown(trial) !== null;
  const score = broke ? null : scoreOf(context, trial);
  return {
    ...(broke ? last : (pass ?? fail ?? last)),
    simulated,
    search: { gpus: trial.gpus, score, probes },
  };
}

async function checkedWindow(spec: Spec): Promise<WindowFacts> {
  const { windows, notes } = await describeTrace(spec.trace);
  const problems = await uncoveredPrompts(spec, windows);
  if (problems.length > 0) throw new InputError(problems);
  for (const note of notes) say(`note: ${note}`);
  if (windows.length > 1) say('note: A probe replays one window: the first of trace.windows.');
  return windows[0]!;
}

function connect(spec: Spec, url: string, shape: ModelShape | null): Promise<Target> {
  const adapter = adapterFor(spec.engine.kind);
  const front = launchPlans(spec, baselineOf(spec))[0]!;
  return discoverTarget(url, {
    model: adapter.servedName(front.args, spec.model.id),
    apiKey: apiKeyOf(adapter, front),
    keepAlive: adapter.keepAlive,
    vocabSize: shape?.vocab_size ?? null,
  });
}

function settingOf(spec: Spec, model: ModelShape | null): Setting {
  const hardware = {
    gpu_kind: spec.hardware.gpu_kind ?? '',
    gpu_memory_mib: null,
    gpus: spec.hardware.gpus ?? 1,
  };
  return { hardware, model, spec };
}

async function runProbe(
  spec: Spec,
  target: Target,
  plan: ProbePlan,
  number: number,
  signal: AbortSignal,
): Promise<Probe> {
  const started_at = new Date().toISOString();
  let shownAtS = -Infinity;
  const onProgress = (progress: ReplayProgress) => {
    if (progress.elapsed_s < shownAtS + PROGRESS_EVERY_S) return;
    shownAtS = progress.elapsed_s;
    say(`probe ${number} at ${loadText(plan)}: ${liveText(progress)}`);
  };
  const tally = await replay(
    { target, trace: spec.trace, slo: spec.slo, plan, rowsPath: null },
    { signal, onProgress },
  );
  return {
    ...judge(tally, spec.slo),
    ...plan,
    ...tally,
    number,
    started_at,
    host: target.url,
    engine: null,
    gpus: [],
  };
}

/** Lets the engine drop the last probe's requests. It may have other users, so it need never be idle. */
async function settle(spec: Spec, target: Target, signal: AbortSignal): Promise<void> {
  const api = new EngineApi(adapterFor(spec.engine.kind), target.url, target.apiKey);
  try {
    await awaitIdle(api, target, HANG_MS, signal);
  } catch (error) {
    if (!(error instanceof Symptom)) throw error;
    say(`note: the next probe does not start on an idle engine: ${error.event}.`);
  }
}
