import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { withEntry } from '../../src/recipes/changelog.js';
import { differences, sideOfFile } from '../../src/recipes/drift.js';
import { masterDrift } from '../../src/recipes/master-drift.js';
import { expandMatrix } from '../../src/recipes/matrix.js';
import { loadRecipe } from '../../src/recipes/read.js';
import { loadSelection } from '../../src/recipes/select.js';
import { writeChanges } from '../../src/recipes/write.js';
import { dataFile, describeWithData, scratchFile, scratchFolder } from '../support/files.js';
import { patch, variantsOf } from './helpers.js';

const recipeFile = (name) => dataFile(`recipes/${name}`);
const textOf = (name) => readFileSync(recipeFile(name), 'utf8');
const agentx = (topology) => `dynamo-disagg-gb300-${topology}-mtp.yaml`;
const MASTER = 'inferencex/nvidia-master.excerpt.yaml';

function copyOfAgentx() {
  const folder = scratchFolder();
  cpSync(recipeFile('srt-slurm/dsv4-agentx'), folder, { recursive: true });
  return folder;
}

const GPUS = {
  'compose/aibrix-vllm.yaml': [1, 2],
  'compose/sglang.yaml': [1],
  'computility/baseline.after-fix.muh': [4],
  'computility/baseline.before-fix.muh': [4],
  'computility/computility-run.yaml': [4],
  'kubernetes/sglang-llama-8b.yaml': [1],
  'kubernetes/vllm-gemma-2-27b-tp4.yaml': [4],
  'kubernetes/vllm-llama3-405b-leaderworkerset.yaml': [16],
  'kubernetes/vllm-serve-command-list.yaml': [1],
  'kubernetes/vllm-tp4-on-one-gpu.yaml': [4],
  [`srt-slurm/dsv4-agentx/${agentx('1p1d-dep8-dep32-c388-b4')}`]: [40],
  [`srt-slurm/dsv4-agentx/${agentx('1p4d-dep4-tep8-c4-b1')}`]: [36],
  [`srt-slurm/dsv4-agentx/${agentx('1p6d-dep4-tep4-c24-b4')}`]: [28],
  [`srt-slurm/dsv4-agentx/${agentx('2p1d-dep8-dep32-c736-b8')}`]: [48],
  [`srt-slurm/dsv4-agentx/${agentx('3p1d-dep8-dep16-c1152-b32')}`]: [40],
  [`srt-slurm/dsv4-agentx/${agentx('5p1d-dep8-dep16-c2626-b96')}`]: [56],
  'srt-slurm/sglang-gb200-base-zip-override.yaml': [64, 64, 32],
  'srt-slurm/sglang-glm5.2-h200-2p2d-agentic.yaml': [32],
  'srt-slurm/sglang-h200-2p3d.yaml': [40],
  'srt-slurm/sglang-h200-agg.yaml': [8],
  'srt-slurm/sweep-example.yaml': [20, 20, 20, 20],
  'srt-slurm/vllm-deepseek-r1-h100-disagg.yaml': [32],
  'srt-slurm/vllm-qwen3-32b-6p2d-shared-nodes.yaml': [16],
  'srt-slurm/vllm-qwen3-32b-agg.yaml': [16],
  'vllm-config/GPT-OSS_EAGLE3_Hopper.yaml': [1],
  'vllm-config/Llama3.3_Blackwell.yaml': [1],
  'vllm-config/Llama3.3_Hopper.yaml': [1],
};

describeWithData('published deployment files', () => {
  test.each(Object.entries({ ...GPUS, [MASTER]: [8, 8, 8, 8, 8, 8, 36, 28, 40, 48, 40, 56] }))(
    '%s takes %j GPUs',
    (name, gpus) => {
      const variants = variantsOf(textOf(name));
      expect(variants.map((variant) => variant.gpus)).toEqual(gpus);
      expect(variants.flatMap(({ problems }) => problems)).toHaveLength(name.includes('on-one-gpu') ? 1 : 0);
    },
  );

  test('a changelog is refused', () => {
    expect(() => variantsOf(textOf('inferencex/perf-changelog.tail.yaml'))).toThrow('is a changelog');
  });

  test.each(Object.keys(GPUS))('%s gains a flag, and loses it again to the byte', async (name) => {
    const file = scratchFile('recipe.yaml', textOf(name));
    const added = await expandMatrix([file], { edit: { set: { 'args.seed': 7 } } });
    expect(
      added[0].variants.flatMap(({ roles }) => Object.values(roles)).filter(({ args }) => args.seed !== 7),
    ).toEqual([]);
    await writeChanges(added);
    expect((await expandMatrix([file], { edit: { unset: ['args.seed'] } }))[0].after).toBe(textOf(name));
  });

  test('workers that share nodes get the nodes that they need', () => {
    const { text, advice } = patch(textOf('srt-slurm/vllm-qwen3-32b-6p2d-shared-nodes.yaml'), {
      'decode.args.tp': 4,
    });
    expect(variantsOf(text)).toMatchObject([
      { gpus: 20, roles: { prefill: { gpus_granted: 2 }, decode: { gpus_granted: 4 } } },
    ]);
    expect([text.includes('prefill_nodes: 3'), advice]).toEqual([true, []]);
  });

  test('a master config takes parallel sizes only', () => {
    expect(patch(textOf(MASTER), { 'args.tp': 4 }, 2).text).toBe(
      textOf(MASTER).replace('{ tp: 8, conc-start', '{ tp: 4, conc-start'),
    );
    expect(() => patch(textOf(MASTER), { 'args.seed': 4 }, 2)).toThrow('holds only the parallel sizes');
  });

  test('the context and memory share that once crashed a service are drift', async () => {
    const driftOf = async (name) => {
      const recipes = await Promise.all(
        [name, 'computility-run.yaml'].map((one) => loadRecipe(recipeFile(`computility/${one}`))),
      );
      return differences(...recipes.map((recipe) => sideOfFile(recipe, recipe.deployments[0]))).map(
        ({ key, a, b }) => [key, a, b],
      );
    };
    expect(await driftOf('baseline.before-fix.muh')).toEqual([
      ['args.max-model-len', 256000, 100000],
      ['args.gpu-memory-utilization', 0.95, 0.9],
      ...(await driftOf('baseline.after-fix.muh')),
    ]);
  });

  test('a master config is checked against its recipes', async () => {
    const master = await loadSelection(recipeFile(MASTER));
    const clean = await masterDrift(master);
    expect(clean).toMatchObject({ checked: 6, differences: [], problems: [] });
    expect(clean.notes[0]).toContain('pins KV_OFFLOADING to none, where the master sets dram');

    const folder = copyOfAgentx();
    const file = join(folder, agentx('1p4d-dep4-tep8-c4-b1'));
    const edited = readFileSync(file, 'utf8')
      .replace('decode_workers: 4', 'decode_workers: 3')
      .replace('attention_dp: true', 'attention_dp: false');
    rmSync(file);
    writeFileSync(file, edited);
    rmSync(join(folder, agentx('1p6d-dep4-tep4-c24-b4')));
    const { differences: found, problems } = await masterDrift(master, folder);
    expect(found.map(({ key, a, b }) => [key, a, b])).toEqual([
      ['prefill.dp-attn', true, false],
      ['decode.num-worker', 4, 3],
    ]);
    expect(problems).toMatchObject([{ message: expect.stringMatching(/1p6d.* is not under/) }]);
  });

  test('one edit reaches six recipes and the changelog', async () => {
    const folder = copyOfAgentx();
    const edit = {
      set: { 'prefill.env.OMP_NUM_THREADS': 1, 'decode.env.OMP_NUM_THREADS': 1 },
      unset: ['frontend.env.KV_OFFLOADING', 'benchmark.env.KV_OFFLOADING'],
    };
    const files = await expandMatrix([folder], { edit });
    await writeChanges(files);
    expect(files).toHaveLength(6);
    for (const { file, before, variants } of files) {
      const added = before.replace(
        /^ {2}(decode_environment|trtllm_config):/gm,
        "    OMP_NUM_THREADS: '1'\n$&",
      );
      expect(readFileSync(file, 'utf8')).toBe(added.replaceAll('    KV_OFFLOADING: none\n', ''));
      expect(variants[0].config.roles.decode.env.OMP_NUM_THREADS).toBe('1');
      expect(variants[0].effects).toEqual([
        'frontend.env.KV_OFFLOADING: none -> (not set)',
        'benchmark.env.KV_OFFLOADING: none -> (not set)',
        'prefill.env.OMP_NUM_THREADS: (not set) -> 1',
        'decode.env.OMP_NUM_THREADS: (not set) -> 1',
      ]);
    }
    expect((await expandMatrix([folder], { edit })).flatMap(({ variants }) => variants[0].effects)).toEqual(
      [],
    );
    expect((await masterDrift(await loadSelection(recipeFile(MASTER)), folder)).notes).toEqual([]);

    const log = textOf('inferencex/perf-changelog.tail.yaml');
    const changelog = withEntry(log, 'perf-changelog.yaml', {
      config_keys: ['k'],
      description: ['One thread'],
      pr_link: 'https://example.com/pull/XXX',
    });
    expect(changelog).toBe(
      `${log}\n- config-keys:\n    - k\n  description:\n    - "One thread"\n  pr-link: https://example.com/pull/XXX\n`,
    );
  });
});
