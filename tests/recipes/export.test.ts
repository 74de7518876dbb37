import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baselineOf } from '../../src/engines/config.js';
import { differences, sideOfConfig, sideOfFile } from '../../src/recipes/drift.js';
import { asEngineConfig, asShell, patchedWith } from '../../src/recipes/export.js';
import { readRecipe } from '../../src/recipes/read.js';
import { everything } from '../../src/recipes/select.js';
import { parseSpec } from '../../src/spec/parse.js';
import { withKnobs } from '../../src/study/config.js';
import { example, read } from './helpers.js';

function winnerOf(engine, changes = {}, searched = []) {
  const spec = parseSpec({
    name: 'a',
    model: { id: 'org/m' },
    engine,
    trace: { path: '/t' },
    slo: { tpot_ms: 1 },
  });
  const baseline = baselineOf(spec);
  return { spec, baseline, config: withKnobs(baseline, changes), searched };
}

const text = fc.oneof(
  fc.string({ unit: 'grapheme', maxLength: 6 }),
  fc.stringMatching(/^[-$'"`\\\n #(){}a]{0,6}$/),
);
const size = fc.integer({ min: 1, max: 64 });
const json = fc.record({ depth: size, label: text });
const FLAGS = {
  vllm: {
    tp: size,
    ep: fc.boolean(),
    enable_prefix_caching: fc.boolean(),
    'chat-template': text,
    cc: json,
    sizes: fc.array(size, { minLength: 1 }),
  },
  sglang: {
    tp: size,
    'disable-radix-cache': fc.boolean(),
    'mem-frac': fc.constantFrom(0.85, '0.90'),
    'chat-template': text,
    'cuda-graph-config': json,
  },
  trtllm: {
    tp_size: size,
    enable_attention_dp: fc.boolean(),
    kv_cache_config: json,
    cuda_graph_config: fc.constant(null),
    chat_template: text,
  },
  'llama.cpp': { np: size, fa: fc.boolean(), jinja: fc.boolean(), 'chat-template': text },
};
const variable = fc.oneof(
  text,
  size,
  fc.constantFrom({ from_env: 'OTHER' }, { unset: true }, { inherit: true }),
);

test.each(Object.keys(FLAGS))('export then import gives the same %s config', (kind) => {
  const engines = fc.record({
    args: fc.record(FLAGS[kind], { requiredKeys: [] }),
    env: fc.record({ A: variable, B: variable }, { requiredKeys: [] }),
  });
  const holds = (engine) => {
    const winner = winnerOf({ kind, ...engine });
    for (const exported of kind === 'llama.cpp'
      ? [asShell(winner)]
      : [asShell(winner), asEngineConfig(winner)]) {
      const recipe = readRecipe(exported, 'exported', { engine: kind });
      expect(
        differences(
          sideOfConfig('', kind, 'org/m', winner.config),
          sideOfFile(recipe, recipe.deployments[0]),
        ),
      ).toEqual([]);
    }
  };
  fc.assert(fc.property(engines, holds), { seed: 1, numRuns: 100 });
});

test('what looks like damage from pasting is kept inside a value', () => {
  const value = 'a\\ \n$ b\r\n```\u00a0 \u2013c';
  expect(read(asShell(winnerOf({ kind: 'vllm', args: { text: value } }))).config.args).toEqual({
    text: value,
  });
});

test('a shell hands the engine each value as it is', () => {
  const value = `$(id) "$HOME" 'a'\n\`id\` \\ *`;
  const command = asShell(winnerOf({ kind: 'vllm', args: { text: value }, env: { A: value } }));
  const printed = execFileSync('bash', ['-c', `vllm() { printf '%s|' "$A" "$@"; }\n${command}`], {
    encoding: 'utf8',
  });
  expect(printed).toBe(`${value}|serve|org/m|--text|${value}|`);
});

test('split roles come back with their replicas and flags', () => {
  const winner = winnerOf({
    kind: 'sglang',
    roles: { prefill: { args: { tp: 2 } }, decode: { replicas: 3, args: { tp: 4 } } },
  });
  expect(read(asShell(winner))).toMatchObject({
    gpus: 14,
    roles: { prefill: { replicas: 1 }, decode: { replicas: 3, args: { 'tp-size': 4 } } },
  });
  expect(asEngineConfig(winner, 'decode')).toBe('tp-size: 4\n');
  expect(() => asEngineConfig(winner)).toThrow('--role prefill or decode');
});

test('a patch holds what was tuned, and nothing else of the spec', () => {
  const engine = { kind: 'sim', args: { tp: 4, 'max-num-seqs': 32, 'max-model-len': 999, 'sim-speed': 2 } };
  const winner = winnerOf(engine, { 'args.tensor-parallel-size': 1 }, ['args.max-num-seqs']);
  const source = example('kubernetes.yaml');
  expect(patchedWith(winner, everything(readRecipe(source, 'file'))).recipe.source).toBe(
    source.replace('size=4', 'size=1').replace('seqs=64', 'seqs=32').replace('gpu: 4', 'gpu: 1'),
  );
  expect(() => patchedWith(winner, everything(readRecipe(example('serve.sh'), 'file')))).toThrow(
    'runs sglang, but the study tuned vllm',
  );
});
