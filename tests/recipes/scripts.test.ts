import { expect, test } from '@jest/globals';
import { patch, pod, read, variantsOf } from './helpers.js';

const ARRAY = `ARGS=(
  --tensor-parallel-size 2 # one node
  --enforce-eager
)
ARGS+=(--seed 1)
vllm serve org/m "\${ARGS[@]}"
`;

test.each([
  ARRAY,
  'readonly TP=2\ndeclare M=org/m\nvllm serve $M -tp $TP',
  ': "${TP:=2}"\nvllm serve org/m -tp $TP',
  'ARGS=-tp\nARGS+=" 2"\nvllm serve org/m $ARGS',
  'if [ "$GO" ]; then TP=2; vllm serve org/m -tp $TP; fi',
  'cd /srv && TP=2\nvllm serve org/m -tp $TP',
  'echo vllm serve it\nwhich llama-server\ncommand -v llama-server\nvllm serve org/m -tp 2',
  'me@box:~/srv$ vllm serve org/m \\\n> -tp 2',
  'vllm serve -tp 2 org/m "$@"',
  'vllm serve org/m -tp 2 $EXTRA',
])('%j runs org/m on 2 GPUs', (script) => {
  expect(variantsOf(script)).toMatchObject([{ model: 'org/m', gpus: 2, unresolved: [] }]);
});

test.each([
  'TP=2\nif [ "$BIG" ]; then TP=8; fi',
  'case $SIZE in big) TP=8;; *) TP=2;; esac',
  'TP=2\n[ "$BIG" ] && TP=8',
  'TP=2\n[[ -n $BIG ]] && TP=8',
  'TP=2\nunset TP',
])('after %j the value is not known', (lines) => {
  expect(read(`${lines}\nvllm serve m -tp $TP`)).toMatchObject({
    gpus: null,
    unresolved: ['args.tensor-parallel-size'],
  });
});

test('an array keeps its words when a branch adds more', () => {
  const { config, not_carried } = read('A=(-tp 2)\nif x; then A+=(--seed 1); fi\nvllm serve m "${A[@]}"');
  expect(config.args).toEqual({ 'tensor-parallel-size': 2 });
  expect(not_carried.join()).toContain('$A');
});

test('declare -x exports, and unset takes back', () => {
  expect(read('declare -x A=1\nexport B=2\nunset B\nvllm serve m').config.env).toEqual({ A: '1' });
});

test('an array is patched where it is written', () => {
  expect(patch(ARRAY, { 'args.tp': 4, 'args.enforce-eager': null, 'args.max-num-seqs': 8 }).text).toBe(
    ARRAY.replace('size 2', 'size 4')
      .replace('--enforce-eager', '')
      .replace('seed 1', 'seed 1 --max-num-seqs 8'),
  );
});

test.each(['$EXTRA', '"$@"', '${EXTRA:-}'])('a patch keeps %s', (extra) => {
  const script = `vllm serve m --max-num-seqs 8 ${extra} --seed 1`;
  expect(patch(script, { 'args.max-num-seqs': 9, 'args.seed': null }).text.trim()).toBe(
    `vllm serve m --max-num-seqs 9 ${extra}`,
  );
});

test('a model with no slash may follow a number', () => {
  expect(read('vllm serve --max-model-len 4096 gpt2').model).toBe('gpt2');
});

test('a flag and its value in one item of a list are refused', () => {
  expect(() => read(pod('command: [vllm, serve, --model, m, --tensor-parallel-size 2]'))).toThrow(
    '--tensor-parallel-size and its value are one word',
  );
});
