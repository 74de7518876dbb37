import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { newProject } from '../cli/project.js';
import { specFile } from '../support/studies.js';

test('replies that the end of a probe cuts off count in full', async () => {
  const project = newProject();
  const spec = specFile({
    name: 'long',
    model: { id: 'sim-8b' },
    engine: { kind: 'sim' },
    trace: { synthetic: { input_tokens: 50, output_tokens: 1500, duration: '1s' }, arrival_rate: 5 },
    slo: { ttft_ms: 5000 },
    loads: { sampling_u: [1] },
  });
  const [{ figures }] = (await project.json('sweep', spec)).cells;
  const { probes } = JSON.parse(readFileSync(join(project.cwd, '.redline/long/trials/1/trial.json'), 'utf8'));
  expect(probes[0].output_tokens).toBeLessThan(1500 * probes[0].requests);
  expect(figures.tokens_per_s_per_gpu / figures.request_rate_per_gpu).toBeCloseTo(1500, 0);
}, 90_000);
