import { describe, expect, it } from '@jest/globals';
import { loadSpec } from '../../src/cli/spec-file.js';
import { judge } from '../../src/slo/judge.js';
import { packageFile } from '../../src/system/paths.js';
import { readWindow } from '../../src/trace/window.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { rooflineEngine } from '../../src/twin/engine.js';
import { SIM_GPU } from '../../src/twin/gpus.js';
import { simulateProbe } from '../../src/twin/replay.js';
import { planWorkload } from '../../src/workload/plan.js';
import { deployment } from './fixtures.js';

describe('the demo study, in virtual time', () => {
  it('has a baseline that works, and a config on as many GPUs that carries far more', async () => {
    const { spec } = await loadSpec(packageFile('examples/demo.yaml'), {});
    const window = await readWindow(spec.trace, { start_s: 0, duration_s: spec.trace.window.duration });
    function verdict(layout, samplingU) {
      const serving = { maxContext: Infinity, prefixCache: true, decodeOnly: false };
      const engine = rooflineEngine({
        model: builtInModel('dense'),
        gpu: SIM_GPU,
        deployment: deployment(layout),
        ...serving,
      });
      const workload = planWorkload(window, {
        ...spec.trace,
        samplingU,
        seed: 0,
        pace: { ttft_ms: 50, tpot_ms: 10 },
      });
      return judge(simulateProbe(engine, workload, spec.slo, 'never').tally, spec.slo).verdict;
    }
    const baseline = { tp: spec.engine.args['tensor-parallel-size'] };
    expect([verdict(baseline, 0.6), verdict(baseline, 1.2)]).toEqual(['pass', 'fail']);
    expect(verdict({ dp: baseline.tp }, 2)).toBe('pass');
  });
});
