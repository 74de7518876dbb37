import { fork } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Command } from 'commander';
import type { Job } from './job.js';
import type { Outcome } from './outcome.js';
import { SCENARIOS } from './scenarios.js';
import { tablesOf } from './table.js';

const command = new Command('bench:search')
  .description('Runs redline and its peers on simulated engines, in virtual time')
  .option('--data <folder>', 'holds traces/ and models/', process.env.REDLINE_TEST_DATA)
  .option('--scenarios <names>', 'a list with commas, or tuning, held-out or all', 'all')
  .option('--seeds <count>', 'runs of each strategy on each scenario', Number, 10)
  .option('--redline-only', 'leave out the peers')
  .option('--explain', "print every trial of redline's studies")
  .option('--stale', 'keep cached truths and peers, although their code has changed')
  .option('--plot <file>', 'write an SVG of quality against GPU-hours')
  .parse();
const { scenarios, plot, ...options } = command.opts<
  Omit<Job, 'scenario'> & { scenarios: string; plot?: string }
>();

const chosen = scenarios.split(',').flatMap((word) => {
  const named = SCENARIOS.filter(({ name, heldOut }) =>
    [name, 'all', heldOut ? 'held-out' : 'tuning'].includes(word),
  );
  if (named.length === 0)
    command.error(
      `There is no scenario ${word}. Choose from ${SCENARIOS.map(({ name }) => name).join(', ')}.`,
    );
  return named.map(({ name }) => name);
});
if (!options.data)
  command.error('Set --data to a folder with the traces and models that docs/benchmarks/search.md lists.');
if (!(Number.isInteger(options.seeds) && options.seeds > 0))
  command.error('--seeds must be a whole number above 0.');

const waiting = [...new Set(chosen)];
const outcomes: Outcome[] = [];
await Promise.all(Array.from({ length: Math.min(availableParallelism(), waiting.length) }, work));
console.log(tablesOf(outcomes));
if (plot) writeFileSync(plot, (await import('./plot.js')).plotOf(outcomes));

async function work(): Promise<void> {
  const child = fork(new URL('job.ts', import.meta.url));
  for (let scenario; (scenario = waiting.shift());) {
    child.send({ ...options, scenario });
    const done = await new Promise<Outcome[]>((resolve, reject) => {
      child.once('message', resolve).once('exit', () => reject(new Error(`${scenario} did not finish`)));
    });
    child.removeAllListeners('exit');
    outcomes.push(...done);
  }
  child.disconnect();
}
