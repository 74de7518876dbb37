import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { redline } from '../support/cli.js';
import { dataFile, describeWithData, scratchFolder } from '../support/files.js';
import { shortTrace, specFile } from '../support/studies.js';

const sweep = (...args) => redline(['sweep', ...args, '--store', scratchFolder(), '--json']);

test('the example of recipe files takes their keys and concurrencies, and shows its edit', async () => {
  const { code, stdout } = await sweep('examples/sweep-recipes.yaml', '--dry-run');
  expect([code, JSON.parse(stdout).rows]).toMatchObject([
    0,
    [
      { name: 'chat_small', gpus: 1, to_measure: ['concurrency 4', 'concurrency 32'] },
      { name: 'chat_wide', gpus: 2, edits: ['server.args.max-num-seqs: 16 -> 64'] },
    ],
  ]);
});

describeWithData('one edit over six TensorRT-LLM recipes', () => {
  test('is shown for each, then written back with a changelog entry', async () => {
    const [source, folder] = [dataFile('recipes/srt-slurm/dsv4-agentx'), scratchFolder()];
    const read = (from) => readdirSync(source).map((name) => readFileSync(join(from, name), 'utf8'));
    const before = read(source);
    readdirSync(source).forEach((name, at) => writeFileSync(join(folder, name), before[at]));
    const [changelog, history] = [join(scratchFolder(), 'perf-changelog.yaml'), '- config-keys:  [a] \n'];
    writeFileSync(changelog, history);
    const edit = {
      'prefill.env.OMP_NUM_THREADS': 1,
      'decode.env.OMP_NUM_THREADS': 1,
      'frontend.env.KV_OFFLOADING': null,
      'benchmark.env.KV_OFFLOADING': null,
    };
    const trace = { path: shortTrace() };
    const spec = specFile({
      name: 'agentx',
      trace,
      loads: { concurrency: [4] },
      matrix: { recipes: [folder], edit },
    });

    const { rows } = JSON.parse((await sweep(spec, '--dry-run')).stdout);
    expect(rows.map(({ gpus }) => gpus)).toEqual([40, 36, 28, 48, 40, 56]);
    for (const { edits } of rows)
      expect(edits.map((line) => line.split(':')[0]).sort()).toEqual(Object.keys(edit).sort());
    expect((await sweep(spec, '--write', '--changelog', changelog)).stderr).toContain('needs config keys');
    expect(read(folder)).toEqual(before);

    const { stdout } = await sweep(spec, '--write', '--changelog', changelog, '--config-key', 'dsv4');
    expect(JSON.parse(stdout).written).toHaveLength(7);
    read(folder).forEach((text, at) => {
      const { prefill_environment: prefill, decode_environment: decode } = parse(text).backend;
      expect([prefill.OMP_NUM_THREADS, decode.OMP_NUM_THREADS]).toEqual(['1', '1']);
      expect(text.replace(/.*OMP_NUM_THREADS.*\n/g, '')).toBe(before[at].replace(/.*KV_OFFLOADING.*\n/g, ''));
    });
    expect(readFileSync(changelog, 'utf8').startsWith(`${history}\n- config-keys:\n`)).toBe(true);
  });
});
