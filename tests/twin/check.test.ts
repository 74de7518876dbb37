import { expect, test } from '@jest/globals';
import { packageFile } from '../../src/system/paths.js';
import { redline } from '../support/cli.js';

const check = (...assignments) =>
  redline([
    'check',
    packageFile('examples/demo.yaml'),
    ...assignments.flatMap((one) => (one === '--json' ? [one] : ['--set', one])),
  ]);

test("check estimates the baseline's load and the study's cost on the simulator's own model", async () => {
  const { estimate, cost, memory } = JSON.parse((await check('--json')).stdout);
  expect(memory.kv_bytes_per_token).toBe(131_072);
  expect(estimate.baseline.bottleneck).not.toBe('unknown');
  // Where the demo's baseline passes and fails in virtual time.
  expect(estimate.baseline.sampling_u).toBeGreaterThan(0.6);
  expect(estimate.baseline.sampling_u).toBeLessThan(1.2);
  expect(estimate.cost.gpu_hours).toBeLessThan(cost.upper_gpu_hours);
});

test('check explains the configs that it rules out, and labels its estimate', async () => {
  const { code, stdout } = await check('search.space.gpu-memory-utilization=[0.1, 0.9]');
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /want of memory: 8 of the space.*\n.*\n.*0\.1 x 80\.0 GiB - 15\.0 GiB.*\n +Fix: set gpu-memory-utilization to 0\.9/,
  );
  expect(stdout).toMatch(/Estimate: .*not a measurement\n.*req\/s per GPU/);
});

test('check exits 3 where the baseline has no room for its context', async () => {
  const { code, stdout } = await check('engine.args={ max-model-len: 256000, gpu-memory-utilization: 0.5 }');
  expect(code).toBe(3);
  expect(stdout).toMatch(/^NO .*\n.*256,000 tokens x 128 KiB.*Fix: set max-model-len to/);
});
