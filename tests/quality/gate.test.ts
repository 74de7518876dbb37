import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { scoreAtKey } from '../../src/quality/read-score.js';
import { Cluster } from '../support/cluster.js';
import { scratchFile } from '../support/files.js';
import { simSpec, storedResult } from '../support/studies.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.startWorker();
});
afterAll(() => cluster.stop());

/** Asks the engine a number of times, whatever becomes of that, and scores it by the name that it serves under. */
const evaluator = scratchFile(
  'evaluate.mjs',
  `import { writeFileSync } from 'node:fs';
  const [url, model, folder, requests] = process.argv.slice(2);
  const body = JSON.stringify({ model, prompt: 'hi', max_tokens: 1 });
  const ask = () => fetch(url + '/v1/completions', { method: 'POST', body }).then((r) => r.ok, () => false);
  const answered = (await Promise.all(Array.from({ length: requests }, ask))).filter(Boolean).length;
  const score = (answered / requests) * (model === 'sloppy' ? 0.5 : 0.8);
  console.log('scored', score);
  writeFileSync(folder + '/results.json', '{"stderr": NaN, "results": {"sums": {"acc,none": ' + score + '}}}');`,
);

function gatedSpec(score, requests = 2) {
  const command = [process.execPath, evaluator, '{url}', '{model}', '{output_dir}', `${requests}`];
  const quality = [{ name: 'sums', command, score, tolerance: 0.01 }];
  return simSpec({ args: { 'tensor-parallel-size': 4 }, search: { space: {} }, seconds: 1, quality });
}

/** Measures the baseline, then these configs. */
async function runWith(spec, ...sets) {
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, () => true);
  await handle.executeUpdate('pause');
  for (const set of sets) await handle.executeUpdate('propose', { args: [{ set }] });
  await handle.executeUpdate('resume');
  await handle.result().catch(() => undefined);
  return storedResult(cluster.store, spec.name);
}

test('a winner that drops too far is refused, and the next best is tried', async () => {
  const spec = gatedSpec({ key: 'results.sums.acc,none' });
  const { best, trials, doubts } = await runWith(spec, { tp: 1, 'served-model-name': 'sloppy' }, { tp: 2 });
  expect(best.gpus).toBe(2);
  expect(trials.flatMap(({ gpus, quality }) => (quality ? [[gpus, quality.sums]] : []))).toEqual([
    [4, 0.8],
    [1, 0.5],
    [2, 0.8],
  ]);
  expect(doubts.join()).toContain('sums went from 0.8 to 0.5');
  const log = join(cluster.store, spec.name, `trials/${trials.at(-1).id}/evaluation-sums.log`);
  expect(readFileSync(log, 'utf8')).toContain('scored 0.8');
});

test('an evaluation during which the engine went down is an error, not a low score', async () => {
  const spec = gatedSpec({ pattern: 'scored ([\\d.]+)' }, 300);
  const { best, trials } = await runWith(spec, { tp: 1, 'sim-crash-after-requests': 200 });
  expect(trials.at(-1)).toMatchObject({ gpus: 1, outcome: 'crashed', measurements: [] });
  expect(trials.at(-1).quality).toBeUndefined();
  expect(best.gpus).toBe(4);
});

test('a tool that gives no score fails the study, so that no unchecked winner is deployed', async () => {
  const { name, status, stop_reason, doubts } = await runWith(gatedSpec({ key: 'no.such.key' }), { tp: 1 });
  expect([status, stop_reason]).toEqual(['failed', expect.stringContaining('no.such.key')]);
  expect(doubts).toContain('The best config has not passed the quality gate.');
  expect((await cluster.redline('export', name)).stdout).toContain('# The best config has not passed');
});

test('a key may pass through names that hold dots, and through lists', () => {
  expect(scoreAtKey({ a: { 'v1.5': [{ f1: 0.25 }] } }, 'a.v1.5.0.f1')).toBe(0.25);
  expect(scoreAtKey({ a: '0.25' }, 'a')).toBeUndefined();
});
