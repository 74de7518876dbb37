import { wordOf } from '../engines/flags.js';
import type { CounterSpec, Spec } from '../spec/schema.js';
import { totalCount, unmet } from '../study/counters.js';
import type { Alteration, LaunchedProcess, Trial } from '../study/trial.js';
import { figure, plain } from './text.js';

type Launched = Pick<Trial, 'launch' | 'probes'>;

/** Whether a trial ran as it was meant to: each process's GPUs, the settings that changed, and the counters. */
export function findingLines({ engine }: Pick<Spec, 'engine'>, trial: Launched): string[] {
  if (!trial.launch) return [];
  return [
    ...trial.launch.processes.filter(({ gpus }) => gpus.length > 0).map(gpuLine),
    ...(trial.launch.altered ?? []).map(alterationLine),
    ...(engine.counters ?? []).map((counter) => counterLine(counter, trial)),
  ].map(plain);
}

function gpuLine({ role, gpus, free_memory_mib: free = [] }: LaunchedProcess): string {
  const where = `${role} on GPU${gpus.length > 1 ? 's' : ''} ${gpus.join(', ')}`;
  if (free.every((mib) => mib === null)) return where;
  return `${where}: ${free.map((mib) => (mib === null ? '?' : figure(mib / 1024))).join(', ')} GiB free once ready`;
}

function alterationLine(change: Alteration): string {
  if ('log_line' in change) return `${change.role} changed a setting: ${change.log_line}`;
  const { role, flag, asked, effective } = change;
  if (effective === null) return `${role} dropped ${flag} ${wordOf(asked)}`;
  return `${role} runs with ${flag} ${wordOf(effective)}, not ${wordOf(asked)}`;
}

function counterLine(counter: CounterSpec, trial: Launched): string {
  const { name } = counter;
  const total = totalCount(name, trial);
  const expected = unmet(counter, total);
  const verdict = expected ? `; MISSED: expected ${expected}` : '';
  if (total === null) return `${name}: its ${counter.file ? 'file' : 'metric'} was never found${verdict}`;
  const parts = [
    `start-up ${trial.launch?.counters?.[name] ?? '-'}`,
    ...trial.probes.map(({ number, counters }) => `probe ${number}: ${counters?.[name] ?? '-'}`),
  ];
  return `${name}: ${total} (${parts.join(', ')})${verdict}`;
}
