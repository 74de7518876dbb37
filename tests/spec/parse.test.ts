import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { specDifferences } from '../../src/spec/difference.js';
import { SPEC_KEYS } from '../../src/spec/keys.js';
import { parseSpec } from '../../src/spec/parse.js';
import { describeProblem } from '../../src/support/errors.js';
import { packageFile } from '../../src/system/paths.js';
import { problemsFrom, written } from './specs.js';

const messages = async (sections) =>
  (await problemsFrom(() => parseSpec(written(sections)))).map(describeProblem);
const engine = (settings) => ({ engine: { kind: 'vllm', ...settings } });
const trace = (settings) => ({ trace: { path: '/t.csv', ...settings } });

test('fills in the defaults, and reads a blank key as left out', () => {
  const spec = parseSpec(written({ ...engine({ args: null, ready_timeout: '1h 30m' }), search: null }));
  expect(spec.engine).toEqual({ kind: 'vllm', args: {}, env: {}, ready_timeout: 5400 });
  expect(spec.search).toEqual({ max_probes: 6, max_trials: 12, min_gain: 0.007, confirm: true, seed: 0 });
  expect(spec.slo).toEqual({ pass_rate: 0.95, tpot_ms: 40 });
});

test('reports wrong keys and broken rules together', async () => {
  const problems = await problemsFrom(() =>
    parseSpec({
      name: 'a b',
      engine: { kind: 'vllm', args: { tp: 2, tensor_parallel_size: 4 }, env: { HF_TOKEN: 'abc' } },
      trace: { path: 'day.jsonl', time_scale: 0 },
      search: { sampling_u: [2, 1] },
    }),
  );
  expect(problems.map((problem) => problem.key)).toEqual([
    'name',
    'model.id',
    'trace.time_scale',
    'slo',
    'search.sampling_u',
    'trace.path',
    'engine.args.tensor_parallel_size',
    'engine.env.HF_TOKEN',
  ]);
});

test.each([
  [{ slo: { tpot_ms: 1, ttft: 5 } }, 'slo.ttft: unknown key; did you mean ttft_ms?'],
  [{ search: { maxTrials: 5 } }, 'search.maxTrials: unknown key; did you mean max_trials?'],
  [{ tpot_ms: 5 }, 'tpot_ms: unknown key; did you mean slo.tpot_ms?'],
  [engine({ 'max-num-seqs': 5 }), 'flags go under engine.args'],
  [trace({ window: { strat: 5 } }), 'trace.window.strat: unknown key; did you mean start?'],
  [trace({ window: { start: 'soon' } }), 'trace.window.start: expected a duration'],
  [trace({ window: '10m' }), 'trace.window: expected all, or a map'],
  [trace({ request_mode: 'prefill_only' }), 'slo.ttft_ms: prefill_only needs a TTFT limit'],
  [{ engine: { kind: 'llamacpp' } }, 'did you mean llama.cpp?'],
  [engine({ command: 'vllm serve' }), 'engine.command: expected a list of words'],
  [engine({ command: ['./serve.sh'] }), 'engine.command.0: must be an absolute path'],
  [engine({ env: { A: { from: 'B' } } }), 'engine.env.A: expected a value, { from_env: NAME }'],
  [engine({ env: { 'A-B': 1 } }), 'engine.env.A-B: expected a variable name'],
  [engine({ args: { 'max-num-seqs 8': true } }), 'put its value after the colon'],
  [engine({ args: { 'enforce-eager': true, 'no-enforce-eager': true } }), 'spelled another way'],
  [engine({ args: { x: NaN } }), 'engine.args.x: expected text, a finite number'],
  [{ slo: { tpot_ms: '40ms' } }, 'slo.tpot_ms: expected a number, not the text "40ms"'],
  [{ slo: { tpot_ms: 1, pass_rate: 95 } }, 'write 0.95 for 95%'],
  [{ slo: { ttft_ms: '2s' } }, 'slo.ttft_ms: expected a number of milliseconds, or a list of steps'],
  [{ slo: { ttft_ms: -1 } }, 'slo.ttft_ms: must be above 0, not -1'],
  [{ slo: { ttft_ms: [{ max_input_tokens: 5 }] } }, 'slo.ttft_ms.0.limit: missing'],
  [{ slo: { ttft_ms: [{ limit: 1 }, { limit: 2 }] } }, 'slo.ttft_ms.0: only the last step'],
  [{ slo: { ttft_ms: [9, 9].map((n) => ({ max_input_tokens: n, limit: 1 })) } }, 'steps must ascend'],
  [{ search: { max_trials: 1.5 } }, 'search.max_trials: expected a whole number, not 1.5'],
  [{ search: { sampling_u: 0.5 } }, 'expected the lowest and the highest load'],
  [{ search: { space: { tp: 2 } } }, 'search.space.tp: expected a list, not 2'],
  [{ search: { space: { tp: [] } } }, 'search.space.tp: must not be empty'],
  [{ search: { space: { tp: [1], 'args.tensor-parallel-size': [2] } } }, 'spelled another way'],
  [{ search: { space: { 'decode.args.tp': [1] } } }, 'no decode role'],
  [{ search: { space: { 'env.A': [[1]] } } }, 'values as under engine.env'],
  [{ load: { sampling_u: 1 }, search: { max_trials: 5 } }, 'search.max_trials: conflicts with `load`'],
  [{ seed_from: 'results/old' }, 'seed_from: must be an absolute path'],
])('%j has the one problem "%s"', async (sections, expected) => {
  expect(await messages(sections)).toEqual([expect.stringContaining(expected)]);
});

test('a fixed load needs no limit', async () => {
  expect(await messages({ slo: {}, load: { sampling_u: 1 } })).toEqual([]);
  expect(parseSpec(written({ slo: {} }), { sloOptional: true }).slo).toEqual({ pass_rate: 0.95 });
});

describe('secrets', () => {
  const secret = 'opensesame';
  test.each([
    [engine({ args: { 'api-key': secret } }), 'VLLM_API_KEY: { from_env: VLLM_API_KEY }'],
    [engine({ args: { '--api_key': [secret] } }), 'VLLM_API_KEY'],
    [engine({ args: { 'api-key': { from_env: 'KEY' } } }), 'VLLM_API_KEY'],
    [engine({ args: { [`--api-key=${secret}`]: true } }), 'engine.args.--api-key'],
    [engine({ kind: 'llama.cpp', args: { 'api-key': secret } }), 'LLAMA_API_KEY'],
    [engine({ kind: 'llama.cpp', args: { hft: secret } }), 'HF_TOKEN'],
    [engine({ args: { 'loader-config': { s3: { secret_access_key: secret } } } }), 'from_env'],
    [engine({ args: { 'loader-config': `{"password": "${secret}"}` } }), 'from_env'],
    [engine({ env: { HF_TOKEN: secret } }), 'HF_TOKEN: { from_env: HF_TOKEN }'],
    [engine({ env: { [`HF_TOKEN=${secret}`]: '' } }), 'expected a variable name'],
    [engine({ env: { VAULT_TOKEN: secret } }), 'from_env'],
    [engine({ env: { HTTPS_PROXY: `http://me:${secret}@proxy.test` } }), 'from_env'],
    [engine({ command: ['vllm', 'serve', '--api-key', secret] }), 'engine.command.3'],
    [engine({ command: ['docker', 'run', '-e', `HF_TOKEN=${secret}`] }), 'engine.command.3'],
    [{ search: { space: { 'env.HF_TOKEN': [secret] } } }, 'from_env'],
  ])('%j is refused and not repeated', async (sections, expected) => {
    const text = (await messages(sections)).join('\n');
    expect(text).toContain(expected);
    expect(text).not.toContain(secret);
  });

  test('innocent names pass', async () => {
    const args = {
      'max-num-batched-tokens': 8192,
      tokenizer: 'org/tokenizer-v2-0123456789',
      'hf-token': true,
      'api-key-file': '/run/key',
      'ssl-keyfile': '/run/tls.key',
      'eos-token': '<|im_end|>',
      'override-generation-config': { max_new_tokens: 5, pad_token: 'pad' },
    };
    const env = {
      TOKENIZERS_PARALLELISM: 'false',
      HF_HUB_DISABLE_IMPLICIT_TOKEN: '1',
      HF_TOKEN_PATH: '/run/token',
      GOOGLE_APPLICATION_CREDENTIALS: '/run/account.json',
      HF_TOKEN: { from_env: 'HF_TOKEN' },
    };
    const command = ['docker', 'run', '-e', 'HF_TOKEN', 'sh', '-c', 'vllm serve --api-key $KEY'];
    expect(await messages(engine({ args, env, command }))).toEqual([]);
  });
});

test('refuses what is too large, too deep or circular', async () => {
  const loop = [];
  loop.push(loop);
  expect(await messages(engine({ args: { x: loop } }))).toEqual([
    'engine.args.x: nested more than 16 levels deep',
  ]);
  expect(await messages(engine({ args: { x: 'x'.repeat(200_000) } }))).toEqual([
    expect.stringContaining('characters'),
  ]);
  expect(await messages(engine({ args: JSON.parse('{"__proto__": 1}') }))).toEqual([
    expect.stringContaining('reserved'),
  ]);
});

test('any value at any key is worded plainly, or parses to a spec that parses to itself', async () => {
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.integer({ min: 0, max: 20 }),
    fc.constantFrom('5m', '/x'),
  );
  const key = fc.constantFrom(...SPEC_KEYS, 'engine.args.x', 'engine.env.X', 'search.space.x');
  let valid = 0;
  const property = fc.asyncProperty(key, value, async (dotted, replacement) => {
    const input = written();
    const path = dotted.split('.');
    path.slice(0, -1).reduce((map, name) => (map[name] ??= {}), input)[path.at(-1)] = replacement;
    const problems = await problemsFrom(() => parseSpec(input));
    for (const { message } of problems) expect(message).not.toMatch(/Invalid|Too (small|big)|undefined/);
    if (problems.length > 0) return;
    valid++;
    const stored = JSON.stringify(parseSpec(input));
    expect(JSON.stringify(parseSpec(JSON.parse(stored)))).toBe(stored);
  });
  await fc.assert(property, { seed: 1, numRuns: 2500 });
  expect(valid).toBeGreaterThan(200);
});

test('differences name their keys, and ignore order and spelling', () => {
  const before = parseSpec(written(engine({ args: { tp: 2, x: { a: 1, b: 2 } } })));
  const after = written(engine({ args: { x: { b: 2, a: 1 }, 'tensor-parallel-size': 2 } }));
  expect(specDifferences(before, parseSpec(after))).toEqual([]);
  expect(specDifferences(before, parseSpec({ ...after, slo: { tpot_ms: 50, ttft_ms: 900 } }))).toEqual([
    'slo.tpot_ms: 40 -> 50',
    'slo.ttft_ms: not set -> 900',
  ]);
});

test('the reference lists every key', () => {
  const reference = readFileSync(packageFile('docs/spec.md'), 'utf8').replaceAll('[]', '');
  // A section that has a page of its own is listed by its name, and its keys are on that page.
  const pageOf = (key) => {
    const row = reference.split('\n').find((line) => line.split('|')[1]?.includes(`\`${key}\``)) ?? '';
    const linked = /\]\(([\w-]+\.md)/.exec(row)?.[1];
    return linked ? readFileSync(packageFile(`docs/${linked}`), 'utf8') : row;
  };
  const isListed = (key) => {
    const parts = key.split('.');
    const sections = parts.map((_, length) => parts.slice(0, length).join('.')).slice(1);
    return (
      reference.includes(`\`${key}\``) || sections.some((section) => pageOf(section).includes(parts.at(-1)))
    );
  };
  const leaves = SPEC_KEYS.filter((key) => !SPEC_KEYS.some((other) => other.startsWith(`${key}.`)));
  expect(leaves.filter((key) => !isListed(key))).toEqual([]);
});
