import { valueOf } from '../../src/search/knobs.js';
import { seededRandom } from '../../src/support/random.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { rooflineEngine } from '../../src/twin/engine.js';
import { SIM_GPU } from '../../src/twin/gpus.js';
import { simulateProbe } from '../../src/twin/replay.js';
import { windowFacts } from '../../src/workload/facts.js';
import { planWorkload } from '../../src/workload/plan.js';
import { DP, MEMORY, SEQS, studyOf, TP } from './support.js';

const WARM_UP_PACE = { ttft_ms: 50, tpot_ms: 7 };

/** Ten random arrivals a second, with lengths spread over a factor of twenty. */
export function randomTraffic(durationS = 60) {
  const random = seededRandom('traffic');
  const times = Array.from({ length: 10 * durationS }, () => durationS * random()).sort((a, b) => a - b);
  const requests = times.map((atS, conversation) => ({
    atS,
    conversation,
    inputTokens: Math.round(400 * 20 ** random()),
    outputTokens: Math.round(20 * 20 ** random()),
  }));
  return { requests, durationS, blockTokens: 512 };
}

/** A study of this window, and how each of its configs behaves on the twin, in virtual time. */
export function twinStudy(window, options, slowness = () => 1) {
  const bounds = { start_s: 0, duration_s: window.durationS };
  const { trace } = studyOf(options).spec;
  const study = studyOf({
    model: builtInModel('dense'),
    ...options,
    window: windowFacts(window, bounds, trace),
  });
  const world = ({ config }) => {
    const flag = (name) => valueOf(study, config, `args.${name}`);
    const engine = rooflineEngine({
      model: study.model,
      gpu: SIM_GPU,
      deployment: {
        tp: flag(TP),
        dp: flag(DP),
        pp: 1,
        expertParallel: false,
        maxSequences: flag(SEQS),
        maxBatchedTokens: flag('max-num-batched-tokens'),
        memoryFraction: flag(MEMORY),
        kvElementBytes: 2,
      },
      maxContext: study.model.max_context,
      prefixCache: true,
      decodeOnly: trace.request_mode === 'decode_only',
    });
    const slowed = { ...engine, law: (batches) => slowness(config) * engine.law(batches) };
    return (_, { sampling_u, seed, pace, early_stop }) => {
      const workload = planWorkload(window, {
        ...trace,
        samplingU: sampling_u,
        seed,
        pace: pace ?? WARM_UP_PACE,
      });
      const probe = simulateProbe(slowed, workload, study.spec.slo, early_stop);
      return { ...probe.tally, engine: probe.engine };
    };
  };
  return { study, world };
}
