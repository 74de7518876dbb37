import { describe, expect, test } from '@jest/globals';
import { readRecipe } from '../../src/recipes/read.js';
import { everything, selected, theOne } from '../../src/recipes/select.js';
import { example, LEADER_AND_WORKERS, pod, read, service, variantsOf } from './helpers.js';

describe('a launch command', () => {
  test.each([
    'vllm serve org/m -tp 2 --max_model_len=8k --no-enable-prefix-caching',
    '$ vllm serve org/m \\  \r\n  -tp 2 \\\r\n  --max-model-len 8000 --no-enable-prefix-caching\r\n',
    '\ufeff```bash\nvllm serve --tensor-parallel-size 2 --max-model-len 8000 --no-enable-prefix-caching org/m\n```',
    'TP=2\nnohup python3 -m vllm.entrypoints.openai.api_server --model org/m -tp "$TP" --max-model-len ${LEN:-8000} --no-enable-prefix-caching > log 2>&1 &',
    'docker run --gpus 2 --name vllm vllm/vllm-openai:v0.11.0 --model org/m -tp 2 --max-model-len 8000 --no-enable-prefix-caching',
    `ARGS='-tp 2 --max-model-len 8000'; bash -lc "cd /srv && vllm serve org/m $ARGS --no-enable-prefix-caching"`,
  ])('%j', (command) => {
    const { engine, model, gpus, config } = read(command);
    expect([engine, model, gpus]).toEqual(['vllm', 'org/m', 2]);
    expect(config.args).toEqual({
      'tensor-parallel-size': 2,
      'max-model-len': 8000,
      'enable-prefix-caching': false,
    });
  });

  test.each([
    ['vllm serve m -tp 4 -dp 2 -ep', 8],
    ['sglang serve --model-path m --tp 8 --dp 8 --enable-dp-attention', 8],
    ['python -m sglang.launch_server --model m --tp 2 --dp 4', 8],
    ['trtllm-serve m --tp_size 4 --pp_size 2', 8],
    ['llama-server -m m.gguf -ngl 99', 1],
    ['vllm serve m -tp 2 --port 1 & vllm serve m -tp 2 --port 2 & wait', 4],
    ['vllm serve m -tp 16 --nnodes 2\nvllm serve m -tp 16 --nnodes 2 --node-rank 1 --headless', 16],
    ['vllm serve m -tp $GPUS', null],
    ['vllm serve m --config more.yaml', null],
  ])('%j takes %j GPUs', (command, gpus) => expect(read(command).gpus).toBe(gpus));

  test('carries the variables that reach the engine', () => {
    const { config } = read('LOCAL=1\nexport A=1\nB="x y" env -u C D=$E vllm serve m\nexport LATER=1');
    expect(config.env).toEqual({ A: '1', B: 'x y', C: { unset: true }, D: { from_env: 'E' } });
    expect(read('A=1 docker run -e B=2 --env=C=3 -e D vllm/vllm-openai m').config.env).toEqual({
      B: '2',
      C: '3',
      D: { inherit: true },
    });
  });

  test('shows no secret', () => {
    const found = read(
      'HF_TOKEN=hunter2a DB=pg://u:hunter2b@db vllm serve m --api-key hunter2c --x https://u:hunter2d@h',
    );
    expect(JSON.stringify(found)).not.toContain('hunter2');
    expect(found.config.env).toEqual({
      HF_TOKEN: { from_env: 'HF_TOKEN' },
      DB: { from_env: 'DB' },
      VLLM_API_KEY: { from_env: 'VLLM_API_KEY' },
    });
  });

  test('says what it leaves out', () => {
    const { not_carried, unresolved } = read(
      'pip install x; numactl -N0 vllm serve m $MORE --port 1 --seed $(date +%s)',
    );
    expect(unresolved).toEqual(['args.seed']);
    for (const word of ['pip', 'numactl', '$MORE', 'port', 'args.seed'])
      expect(not_carried.join()).toContain(word);
  });
});

describe('containers', () => {
  test('Kubernetes fills in $(NAME), also in a script, and counts replicas', () => {
    expect(read(example('kubernetes.yaml'))).toMatchObject({
      model: 'Qwen/Qwen3-8B',
      gpus: 12,
      problems: [],
    });
    const script = pod(
      `command: [sh, -c]\nargs:\n- vllm serve $M -tp $(N) --xx '$$(N)'\nenv: [{name: M, value: m}, {name: N, value: '2'}]`,
    );
    expect(read(script)).toMatchObject({ model: 'm', gpus: 2, config: { args: { xx: '$(N)' } } });
  });

  test('an engine over several pods is one replica', () => {
    expect(variantsOf(LEADER_AND_WORKERS)).toMatchObject([
      { gpus: 16, roles: { server: { replicas: 1, gpus_granted: 16 } }, problems: [] },
    ]);
    const set = example('kubernetes.yaml')
      .replace('replicas: 3', 'replicas: 2')
      .replace('size=4', 'size=8')
      .replace('port=8000', 'nnodes=2');
    expect(read(set)).toMatchObject({ gpus: 8, problems: [] });
  });

  test('flags that need more GPUs than the pod asks for are a problem', () => {
    const { problems } = read(
      pod('command: [vllm, serve, m, -tp, "4"]\nresources: {limits: {nvidia.com/gpu: 1}}'),
    );
    expect(problems).toEqual([
      { file: 'file', line: 7, message: expect.stringMatching(/need 4 GPUs.*gives it 1/) },
    ]);
  });

  test('Compose takes defaults, and reads a string with no shell', () => {
    const { config, unresolved } = read(
      service(
        'command: |\n  m --aa ${A:-${B:-1}}\n  --bb "$$x; y" --dd ${C}/z\nenvironment: [D, E=$F, G=a=b]',
      ),
    );
    expect(config.args).toEqual({ aa: 1, bb: '$x; y', dd: '${C}/z' });
    expect(config.env).toEqual({ D: { inherit: true }, E: { from_env: 'F' }, G: 'a=b' });
    expect(unresolved).toEqual(['args.dd']);
  });
});

describe('srt-slurm variants', () => {
  test('overrides merge, null deletes, and a list of one serves every position', () => {
    const rows = variantsOf(example('srt-slurm.yaml')).map(({ name, gpus, roles, concurrencies }) => [
      name,
      gpus,
      roles.decode.args,
      concurrencies,
    ]);
    const wide = { 'tp-size': 4, 'max-running-requests': 32, 'disable-radix-cache': true };
    expect(rows).toEqual([
      ['split_cached', 16, { 'tp-size': 4, 'max-running-requests': 64 }, [16, 64]],
      ['split_wide_0', 24, wide, [16, 64]],
      ['split_wide_1', 32, wide, [16, 64]],
    ]);
  });

  test('are selected by exact key', () => {
    const recipe = readRecipe(example('srt-slurm.yaml'), 'file');
    expect(theOne(selected(recipe, 'zip_override_wide[1]')).name).toBe('split_wide_1');
    expect(() => selected(recipe, 'split_wide')).toThrow('has no variant split_wide');
    expect(() => theOne(everything(recipe))).toThrow('holds 3 variants');
  });
});

test.each([
  ['max-num-seqs: 4\ntensor-parallel-size: 2', 'vllm'],
  ['tensor-parallel-size: 2\nmem-fraction-static: 0.8', 'sglang'],
  ['tensor_parallel_size: 2\nkv_cache_config: { enable_block_reuse: false }', 'trtllm'],
  ['{"sglang": {"tp": 2}}', 'sglang'],
])('the flags in %j are those of %s', (text, engine) =>
  expect(read(text)).toMatchObject({ engine, gpus: 2 }),
);

const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join(
  '\n',
);
const doubling = Array.from({ length: 40 }, () => 'A=$A$A').join('\n');
const sweep = `model: {path: m}\nresources: {}\nsweep: {${[...'abcdefghij'].map((name) => `${name}: [1, 2, 3]`)}}`;

test.each([
  ['vllm serve m\n  -tp 2', /^file:2: -tp starts a command of its own/],
  ['vllm serve m \u2013tp 2', /^file:1: a typographic/],
  ['vllm serve m --x "a', /not a valid shell command/],
  ['echo hello', /nothing in it starts/],
  ['max-num-seqs: 1\nmax-num-seqs: 2', /^file:2: max-num-seqs is set twice/],
  ['max-num-seqs: 1\n---\nmax-num-seqs: 2', /several YAML documents/],
  ['kind: Pod\nmetadata:\n  name: {{ .Release.Name }}-x', /^file:3: this is a template/],
  ['name: x\nengine: { kind: vllm }', /is a redline spec/],
  ['title: { a: 1 }', /of no kind that redline reads/],
  [
    example('kubernetes.yaml').replace('replicas: 3', 'replicas: many'),
    /^file:7: replicas must be a whole number/,
  ],
  [example('srt-slurm.yaml').replace('[4, 6]', '[4, 6, 8]'), /needs lists of one length/],
  [sweep, /more than 256 variants/],
  [`a0: &a0 x\n${bomb}`, /alias/],
  [Array.from({ length: 1001 }, (_, n) => `flag-${n}: 1\n`).join(''), /more than 1000 flags/],
  ['a: &a [*a]', /aliases expand too far/],
  [`a: ${'['.repeat(200)}${']'.repeat(200)}`, /nested more than 64/],
  [`A=x\n${doubling}\nvllm serve m`, /grows past/],
])('refusal %#', (text, message) => {
  expect(() => read(text)).toThrow(
    expect.objectContaining({ name: 'InputError', message: expect.stringMatching(message) }),
  );
});
