import type { Command } from 'commander';
import { addRunOptions, type RunOptions } from '../attend.js';
import { addExamples, seedSource } from '../options.js';
import { runStudy } from '../run-study.js';
import { loadSpec } from '../spec-file.js';

export function define(command: Command): void {
  addRunOptions(command.argument('<spec>', 'a YAML or JSON spec'))
    .option('--fresh', 'measure the baseline even if an earlier study has')
    .option('--seed-from <study>', 'import the measured trials of a study or a results folder', seedSource)
    .action(async (path: string, options: RunOptions & { seedFrom?: string }) => {
      const { spec, locate } = await loadSpec(path, { set: options.set });
      await runStudy({ spec: { ...spec, seed_from: options.seedFrom ?? spec.seed_from }, locate }, options);
    });
  addExamples(command, 'run study.yaml', 'run study.yaml --set name=tighter --set slo.tpot_ms=30 --detach');
}
