import { execFileSync } from 'node:child_process';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { example, LEADER_AND_WORKERS, patch, pod, read, service, variantsOf } from './helpers.js';

const EDIT = { 'args.max-num-seqs': 8, 'args.enforce-eager': null, 'args.block-size': 32 };

describe('only the changed values are touched', () => {
  test.each([
    [
      'vllm serve m \\\r\n  --max_num_seqs "4" \\\r\n  --enforce-eager \\\r\n  --seed 1 # why\r\n',
      'vllm serve m \\\r\n  --max_num_seqs "8" \\\r\n  --seed 1 \\\r\n  --block-size 32 # why\r\n',
    ],
    [
      '\ufeff# top\nmax_num_seqs: 4   # why\nenforce_eager: true\nseed: 0x1',
      '\ufeff# top\nmax_num_seqs: 8   # why\nseed: 0x1\nblock_size: 32',
    ],
    ['{"max-num-seqs": 4, "enforce-eager": true}', '{"max-num-seqs": 8, "block-size":32}'],
    [
      pod('command: [vllm, serve, m, --enforce-eager, --max-num-seqs, "4"]'),
      pod('command: [vllm, serve, m, --max-num-seqs, "8", "--block-size","32"]'),
    ],
    [
      pod("command:\n- vllm\n- serve\n- m\n# why\n- --max-num-seqs\n- '4' # four\n- --enforce-eager"),
      pod("command:\n- vllm\n- serve\n- m\n# why\n- --max-num-seqs\n- '8' # four\n- --block-size\n- '32'"),
    ],
    [
      pod(
        'command:\n- sh\n- -c\n- "ray start --x=$(Y);\n  vllm serve m --enforce-eager\n  --max-num-seqs=4; echo \\"done\\""',
      ),
      pod(
        'command:\n- sh\n- -c\n- "ray start --x=$(Y);\n  vllm serve m\n  --max-num-seqs=8\n  --block-size=32; echo \\"done\\""',
      ),
    ],
    [
      pod(
        'command: [bash, -c]\nargs:\n- |\n  vllm serve m \\\n    --enforce-eager \\\n    --max-num-seqs 4\n  echo bye',
      ),
      pod(
        'command: [bash, -c]\nargs:\n- |\n  vllm serve m \\\n    --max-num-seqs 8 \\\n    --block-size 32\n  echo bye',
      ),
    ],
    [
      service('command: >\n  m\n  --max-num-seqs ${N:-4}\n  --enforce-eager'),
      service('command: >\n  m\n  --max-num-seqs ${N:-8}\n  --block-size 32'),
    ],
    [
      service(`entrypoint: sh -c "vllm serve m --max-num-seqs 4 --enforce-eager --x \\"$$Y\\""`),
      service(`entrypoint: sh -c "vllm serve m --max-num-seqs 8 --x \\"$$Y\\" --block-size 32"`),
    ],
  ])('%j', (before, after) => expect(patch(before, EDIT).text).toBe(after));

  test('a value that means the same is left as it is written', () => {
    const text = "gpu_memory_utilization: '0.90'\n";
    expect(patch(text, { 'args.gpu-memory-utilization': 0.9, 'args.dp': 1, 'args.ep': false }).text).toBe(
      text,
    );
  });

  test('a switch is turned off in the way that every engine version reads', () => {
    const off = { 'args.enable-prefix-caching': false };
    expect(patch('enable-prefix-caching: true\n', off).text).toBe('no-enable-prefix-caching: true\n');
    expect(patch('vllm serve m --enable-prefix-caching -tp 1', off).text).toBe(
      'vllm serve m --no-enable-prefix-caching -tp 1',
    );
  });

  test('a value that a merge brings in is overridden where it is used', () => {
    const text = `x-env: &env\n  A: one\n${service('command: m\nenvironment:\n  <<: *env')}`;
    expect(patch(text, { 'env.A': 'two' }).text).toBe(`${text}      A: two\n`);
  });

  test('nested options stay nested', () => {
    const changes = {
      'args.free_gpu_memory_fraction': 0.7,
      'args.moe_config': { backend: 'X' },
      'args.cuda_graph_config': false,
    };
    expect(patch('max_batch_size: 4\nkv_cache_config:\n  dtype: fp8 # why\n', changes).text).toBe(
      'max_batch_size: 4\nkv_cache_config:\n  dtype: fp8 # why\n  free_gpu_memory_fraction: 0.7\nmoe_config:\n  backend: X\ncuda_graph_config: null\n',
    );
  });

  test('variables of a script', () => {
    const changes = { 'env.A': null, 'env.B': 2, 'env.C': null, 'env.D': 'x y' };
    expect(patch('export A=1 && export B=1\nC=1 vllm serve m', changes).text).toBe(
      "true && export B=2\nD='x y' vllm serve m",
    );
    expect(patch('docker run -e A=1 -e B=1 vllm/vllm-openai m', changes).text).toBe(
      "docker run -e 'D=x y' -e B=2 vllm/vllm-openai m",
    );
  });
});

describe('a new GPU count', () => {
  test('is written beside the flags', () => {
    const { text, advice } = patch(example('kubernetes.yaml'), { 'args.tp': 2 });
    expect(text).toBe(example('kubernetes.yaml').replace('size=4', 'size=2').replace('gpu: 4', 'gpu: 2'));
    expect(advice).toEqual([]);
    expect(patch(example('compose.yaml'), { 'args.tp': 8 }).text).toBe(
      example('compose.yaml').replace('-tp 4', '-tp 8').replace('count: 4', 'count: 8'),
    );
  });

  test('reaches every pod of a replica', () => {
    expect(patch(LEADER_AND_WORKERS, { 'args.tp': 8 }).text).toBe(
      LEADER_AND_WORKERS.replaceAll('tp 16', 'tp 8').replaceAll('gpu: 8', 'gpu: 4'),
    );
  });

  test('is left to the user where it takes a choice of devices or nodes', () => {
    expect(patch('CUDA_VISIBLE_DEVICES=3 vllm serve m', { 'args.tp': 2 }).advice).toEqual([
      expect.stringMatching(/^file:1: .*needs 2 GPUs, but CUDA_VISIBLE_DEVICES gives it 1/),
    ]);
    expect(patch(LEADER_AND_WORKERS, { 'args.tp': 32 }).advice).toEqual([
      expect.stringContaining('times size gives it 16'),
    ]);
  });

  test('changes the nodes of one zipped variant alone', () => {
    const { text, advice } = patch(
      example('srt-slurm.yaml'),
      { 'decode.args.tp': 8, 'decode.replicas': 5, 'decode.args.disable-radix-cache': null },
      2,
    );
    expect(parse(text).zip_override_wide).toEqual({
      resources: { decode_nodes: [2, 5], decode_workers: [4, 5] },
      backend: {
        sglang_config: {
          decode: { 'max-running-requests': [32], 'tp-size': [4, 8], 'disable-radix-cache': [true, null] },
        },
      },
    });
    expect([variantsOf(text).map(({ gpus }) => gpus), advice]).toEqual([[16, 24, 48], []]);
  });
});

test.each([
  [
    'services:\n  a: {image: vllm-openai, command: &c [m, --seed, "1"]}\n  b: {image: vllm-openai, command: *c}',
    { 'args.seed': 2 },
    /also change server.args.seed of b/,
  ],
  ['F="--seed 1 -tp 2"; vllm serve m $F', { 'args.seed': 2 }, /part of the value of a variable/],
  ['max-num-seqs: 1', { 'env.A': 1 }, /holds no variables/],
  ['trtllm-serve m', { 'args.kv_cache_config.enable_block_reuse': false }, /from its config file/],
  ['max-num-seqs: 1 # \ufffd', { 'args.seed': 1 }, /not UTF-8/],
])('an edit that %j cannot take is refused', (text, changes, message) =>
  expect(() => patch(text, changes)).toThrow(message),
);

describe('values stay data', () => {
  const pieces = [
    '$(HOME)',
    '${X:-y}',
    '$$',
    '$',
    '`id`',
    "'",
    '"',
    '\\',
    '\n',
    '\t',
    ' ',
    ' #',
    ': ',
    '--x',
    '-',
    '{',
    ']',
    ',',
    '*',
    '~',
    ';',
    'no',
    'é',
    '😀',
    '\u0085',
    'a',
  ];
  const awkward = fc.array(fc.constantFrom(...pieces), { maxLength: 5 }).map((parts) => parts.join(''));
  const changesFor = (value) => ({
    'args.old': value,
    'args.new': value,
    'env.OLD': value,
    'env.NEW': value,
  });
  const pairs = 'env:\n- name: OLD\n  value: a';

  test.each([
    'export OLD=a\nvllm serve m --old a',
    `bash -c 'OLD=a vllm serve m --old a'`,
    'vllm:\n  old: a\nenv:\n  OLD: a',
    `command: vllm serve m --old a\n${pairs}`,
    pod(`command: [vllm, serve, m, --old, a]\n${pairs}`),
    pod(`command:\n- vllm\n- serve\n- m\n- --old=a\n${pairs}`),
    pod(`command:\n- sh\n- -c\n- |\n  vllm serve m \\\n    --old a\n${pairs}`),
    service("command: 'm --old ${A:-a}'\nenvironment:\n- OLD=a"),
    service('entrypoint: sh -c "vllm serve m --old a"\nenvironment:\n  OLD: a'),
  ])('in %j', (source) => {
    const holds = (value) => {
      const { config, unresolved } = read(patch(source, changesFor(value)).text);
      expect([config.args, config.env, unresolved]).toEqual([
        { old: value, new: value },
        { OLD: value, NEW: value },
        [],
      ]);
    };
    fc.assert(fc.property(awkward, holds), { seed: 1, numRuns: 40 });
  });

  test('for a real shell behind Kubernetes, which reads $$ as $', () => {
    const value = `$(HOME) "$x" 'y' \`id\` \\`;
    const { text } = patch(pod('command: [sh, -c, "vllm serve m"]'), { 'args.new': value });
    const script = parse(text).spec.containers[0].command[2].replace(/\$\$|\$\(\w+\)/g, (found) =>
      found === '$$' ? '$' : 'expanded',
    );
    expect(execFileSync('sh', ['-c', `vllm() { printf %s "$4"; }; ${script}`], { encoding: 'utf8' })).toBe(
      value,
    );
  });
});
