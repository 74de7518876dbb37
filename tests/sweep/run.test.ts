import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from '@jest/globals';
import { builtFile } from '../../src/system/paths.js';
import { newProject, processesOf } from '../cli/project.js';
import { eventually } from '../support/cli.js';
import { temporalAt } from '../support/cluster.js';
import { shortTrace, specFile } from '../support/studies.js';

test('a sweep waits for approval, and each later run measures only what failed or changed', async () => {
  const project = newProject();
  const program = join(project.cwd, 'installed-later.mjs');
  const spec = specFile({
    name: 'grid',
    model: { id: 'sim-8b' },
    engine: { kind: 'sim' },
    trace: { path: shortTrace(0.5) },
    matrix: {
      variants: [{ name: 'one' }, { name: 'late', engine: { command: [process.execPath, program] } }],
    },
    loads: { concurrency: [1, 8] },
  });
  const cells = (result) => result.cells.map(({ state, reused }) => (reused ? 'reused' : state));
  await project.run('up');
  const { address } = JSON.parse(readFileSync(project.stackFile, 'utf8')).serving;
  const start = ['--type', 'sweep', '--task-queue', 'redline', '--workflow-id', 'grid', '--input-file', spec];
  await temporalAt(address, 'workflow', 'start', ...start);
  await eventually(async () => (await project.json('status', 'grid')).waiting_for?.includes('approval'));
  expect((await project.run('approve', 'grid')).stdout).toContain(program);
  await eventually(async () => (await project.json('status', 'grid')).cells);

  const first = await project.run('sweep', spec, '--json');
  const result = JSON.parse(first.stdout);
  expect([first.code, cells(result)]).toEqual([3, ['measured', 'measured', 'missing', 'missing']]);
  const [alone, crowded] = result.cells.map(({ figures }) => figures);
  expect(crowded.tokens_per_s_per_gpu).toBeGreaterThan(2 * alone.tokens_per_s_per_gpu);
  expect(result.frontier.at(-1)).toMatchObject({ row: 'one', column: 'concurrency 8' });
  expect((await project.run('logs', 'grid', '--trial', '2')).stdout).toContain('Cannot find module');

  writeFileSync(program, `import '${pathToFileURL(builtFile('sim/main.js'))}';`);
  const second = await project.json('sweep', spec, '--set', 'loads.concurrency=[8]');
  expect(cells(second)).toEqual(['reused', 'measured']);

  // The point that the second run left out is still known.
  const wider = ['--set', 'matrix.variants.1={name: late, engine: {args: {tp: 2}}}'];
  const third = await project.json('sweep', spec, ...wider);
  expect(cells(third)).toEqual(['reused', 'reused', 'measured', 'measured']);
  expect(third.difference.ratios.map(({ row, tokens_per_s_per_gpu: ratio }) => [row, ratio === 1])).toEqual([
    ['one', true],
    ['late', false],
  ]);
  expect((await project.run('report', 'grid')).stdout).toMatch(
    /changed: late: .*tensor-parallel-size: not set -> 2/,
  );
  const { rows } = await project.json(
    'sweep',
    spec,
    '--dry-run',
    '--set',
    'loads.concurrency=[8, 9]',
    ...wider,
  );
  expect(rows[1]).toMatchObject({ reused: ['concurrency 8'], to_measure: ['concurrency 9'] });

  await project.json('sweep', spec, '--detach', '--set', 'engine.args.sim-load-seconds=600');
  expect((await project.run('pause', 'grid')).stderr).toContain('"grid" is a sweep, not a study');
  await project.json('cancel', 'grid');
  expect(await project.json('list')).toMatchObject([{ name: 'grid', kind: 'sweep', status: 'canceled' }]);
  expect(processesOf(project, '--sim-load-seconds')).toEqual([]);
}, 180_000);
