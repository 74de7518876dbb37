import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { loadSpec } from '../../src/cli/spec-file.js';
import { processPlans } from '../../src/engines/command.js';
import { baselineOf } from '../../src/engines/config.js';
import { describeProblem } from '../../src/support/errors.js';
import { problemsFrom, TRACE, written } from '../spec/specs.js';
import { scratchFile } from '../support/files.js';

const HEAD = `name: study
model: { id: org/model }
trace: { path: day.jsonl }
slo: { tpot_ms: 40 }
engine:
  kind: vllm
`;

const load = async (text, set = []) => (await loadSpec(scratchFile('spec.yaml', text), { set })).spec;

async function messages(text, set = []) {
  const path = scratchFile('spec.yaml', text);
  writeFileSync(join(dirname(path), 'day.jsonl'), TRACE);
  const problems = await problemsFrom(() => loadSpec(path, { set }));
  return problems.map((problem) => describeProblem(problem).replace(path, 'spec.yaml'));
}

test('JSON with tabs, and YAML as Windows saves it, read like the clean file', async () => {
  const clean = await load(HEAD.replace('day', '/traces/day'));
  expect(await load(JSON.stringify(written(), null, '\t'))).toEqual(clean);
  expect(await load(`\uFEFF${HEAD.replace('day', '/traces/day').replaceAll('\n', ' \r\n')}`)).toEqual(clean);
});

test('old line ends and quoted numbers change nothing', async () => {
  const spec = await load(HEAD.replace('40', '"40"').replaceAll('\n', '\r'));
  expect(spec.slo.tpot_ms).toBe(40);
});

test('each problem has its line, duplicates and blank flags too', async () => {
  const text = `${HEAD}  args:
    a.b: 1
    enforce-eager:
    a.b: 2
    api-key: opensesame
search:
  max_trails: 3
load: { sampling_u: 0 }
`;
  expect(await messages(text)).toEqual([
    expect.stringMatching(/^spec.yaml:9: engine.args.enforce-eager: has no value/),
    'spec.yaml:10: engine.args.a.b: already set on line 8',
    expect.stringMatching(/^spec.yaml:11: engine.args.api-key: looks like a secret/),
    'spec.yaml:13: search.max_trails: unknown key; did you mean max_trials?',
    expect.stringMatching(/^spec.yaml:14: load.sampling_u: /),
  ]);
});

test.each([
  [`${HEAD}\targs: {}\n`, /^spec.yaml:7: .*not tabs/],
  [HEAD.replace('name: ', 'name:\u00a0'), /^spec.yaml:1: a no-break space/],
  [`\`\`\`yaml\n${HEAD}\`\`\`\n`, /^spec.yaml:1: a Markdown fence/],
  [`${HEAD.replace('day', 'night')}oops: 1\n`, /^spec.yaml:3: trace.path: .*night.jsonl: no such file/],
  [`${HEAD}  env: { HF_TOKEN: "opensesame }\n`, /^spec.yaml:\d: not valid YAML or JSON: (?!.*opensesame)/],
  [`${HEAD}  args: { allowed: *all }\n`, /^spec.yaml:7: no anchor/],
  [`${HEAD}  args: { x: !important }\n`, /^spec.yaml:7: unknown YAML tag/],
  [`${HEAD}  args: { x: {{ y }} }\n`, /^spec.yaml:7: a key must be text/],
  [
    `${HEAD}  args: { x: { seed: 12345678901234567890 } }\n`,
    /^spec.yaml:7: engine.args.x.seed: JSON would change/,
  ],
  [`${HEAD}  args: &a { x: *a }\n`, /levels deep/],
  [`${HEAD}---\n${HEAD}`, /^spec.yaml:7: a second YAML document/],
  ['', /^spec.yaml: a spec is a map/],
  ['# x\n'.repeat(100_000), /larger than 256 KiB/],
  ['['.repeat(100_000), /^spec.yaml/],
  [Buffer.from(`\uFEFF${HEAD}`, 'utf16le'), /save it as UTF-8/],
])('broken file %# is refused', async (text, expected) => {
  expect((await messages(text))[0]).toMatch(expected);
});

test('a missing file is bad input', async () => {
  expect(await problemsFrom(() => loadSpec('/no/spec.yaml'))).toEqual([
    { file: '/no/spec.yaml', message: 'no such file' },
  ]);
});

test('values reach the engine as typed', async () => {
  const spec = await load(
    `${HEAD}  revision: 1234e56
  command: [run, 1.10, 8]
  args: { revision: 1.10, seed: 12345678901234567890, sizes: [010, 2], config: { top_p: 1.0 }, slots: 8 }
  env: { MASK: 0755, DEBUG: True, THREADS: 1 }
search: { space: { revision: [1.10, 1.2] } }
`,
    ['engine.env.VERSION=2.50'],
  );
  const [{ argv, env }] = processPlans(spec, baselineOf(spec));
  expect(argv.join(' ')).toContain(
    'run 1.10 8 org/model --revision 1.10 --seed 12345678901234567890 --sizes 010 2 --config {"top_p":1} --slots 8',
  );
  expect(env).toMatchObject({ MASK: '0755', DEBUG: 'True', THREADS: 1, VERSION: '2.50' });
  expect(spec.engine.revision).toBe('1234e56');
  expect(spec.search.space).toEqual({ revision: ['1.10', 1.2] });
});

test('anchors and merge keys work', async () => {
  const spec = await load(`${HEAD}  env: &shared { A: 1.0 }\n  args: { <<: *shared, b: 2 }\n`, [
    'engine.env.C=3',
  ]);
  expect(spec.engine).toMatchObject({ env: { A: '1.0', C: 3 } });
  expect(spec.engine.args).toEqual({ A: '1.0', b: 2 });
});

test('paths start from the file, and other words are left alone', async () => {
  const path = scratchFile(
    'spec.yaml',
    `name: study
model: { id: weights, config: ~/config.json }
engine:
  kind: vllm
  command: [bin/python, main.py, serve, ../up, org/image]
  args: { chat-template: ./chat.jinja, tokenizer: org/tokenizer, served-model-name: main.py }
trace: { path: day.jsonl }
slo: { tpot_ms: 40 }
seed_from: serve
`,
  );
  const at = (name) => resolve(dirname(path), name);
  for (const folder of ['weights', 'serve']) mkdirSync(at(folder));
  writeFileSync(at('main.py'), '');
  const { spec } = await loadSpec(path);
  expect(spec.model).toEqual({ id: at('weights'), config: join(homedir(), 'config.json') });
  expect(spec.engine.command).toEqual([at('bin/python'), at('main.py'), 'serve', at('../up'), 'org/image']);
  expect(spec.engine.args).toEqual({
    'chat-template': at('chat.jinja'),
    tokenizer: 'org/tokenizer',
    'served-model-name': 'main.py',
  });
  expect(spec.trace.path).toBe(at('day.jsonl'));
  expect(spec.seed_from).toBe('serve');
  writeFileSync(at('serve/summary.json'), '{}');
  expect((await loadSpec(path)).spec.seed_from).toBe(at('serve'));
});

describe('--set', () => {
  test('sets, replaces and removes keys', async () => {
    const spec = await load(`${HEAD}  args: { max_num_seqs: 8, gone: 1, spec: { n: 1, m: 2 } }\n`, [
      'name=2024',
      'trace.window.start=5m',
      'engine.args.max-num-seqs=16',
      'engine.args.gone=null',
      'engine.args.spec.n=3',
      'engine.args.config.level=3',
      'engine.args.prompt=a=b: c #d',
      'engine.env.HF_TOKEN.from_env=TOKEN',
      'search.space.env.THREADS=[1, 2]',
      'slo.tpot_ms=null',
      'slo.ttft_ms=[{ limit: 5 }]',
      'slo.ttft_ms.0.limit=7',
    ]);
    expect(spec).toMatchObject({ name: '2024', trace: { window: { start: 300 } } });
    expect(spec.engine.args).toEqual({
      'max-num-seqs': 16,
      spec: { n: 3, m: 2 },
      'config.level': 3,
      prompt: 'a=b: c #d',
    });
    expect(spec.engine.env).toEqual({ HF_TOKEN: { from_env: 'TOKEN' } });
    expect(spec.search.space).toEqual({ 'env.THREADS': [1, 2] });
    expect(spec.slo).toEqual({ pass_rate: 0.95, ttft_ms: [{ limit: 7 }] });
  });

  test('problems name the --set and not its value', async () => {
    const set = [
      'oops',
      'slo.tpot_ms=-1',
      'serch.seed=1',
      'engine.env.HF_TOKEN=opensesame',
      'search.sampling_u=[0,',
    ];
    const found = await messages(HEAD, set);
    expect(found.map((message) => message.split(':')[0]).sort()).toEqual([
      '--set',
      '--set engine.env.HF_TOKEN',
      '--set search.sampling_u',
      '--set serch.seed',
      '--set slo.tpot_ms',
    ]);
    expect(found.join()).not.toContain('opensesame');
  });

  test('cannot reach a prototype', async () => {
    expect(await messages(HEAD, ['__proto__.polluted=1'])).toEqual([expect.stringContaining('reserved')]);
    expect({}.polluted).toBeUndefined();
  });

  test('a path may start from the current folder, unless that is ambiguous', async () => {
    const path = scratchFile('spec.yaml', HEAD);
    const loading = () => loadSpec(path, { set: ['trace.path=package.json'] });
    expect((await loading()).spec.trace.path).toBe(resolve('package.json'));
    writeFileSync(join(dirname(path), 'package.json'), '');
    await expect(loading()).rejects.toThrow(/could be .* or /);
  });
});

test('locate places later problems, and leaves those of other files', async () => {
  const path = scratchFile('spec.yaml', HEAD);
  const { locate } = await loadSpec(path);
  const ofTrace = { file: 'day.jsonl', line: 2, message: 'bad row' };
  expect(locate([ofTrace, { key: 'trace.window', message: 'empty' }])).toEqual([
    { file: path, line: 3, key: 'trace.window', message: 'empty' },
    ofTrace,
  ]);
});
