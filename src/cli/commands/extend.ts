import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../../spec/duration.js';
import { positiveNumber, wholeNumber } from '../command.js';
import { operate, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';

type Options = StoreOptions & { trials?: number; gpuHours?: number; duration?: number };

export function define(command: Command): void {
  addStudyArgument(command)
    .option('--trials <count>', 'allow this many more trials', wholeNumber)
    .option('--gpu-hours <hours>', 'allow this many more GPU-hours', positiveNumber)
    .option('--duration <time>', 'allow this much more time, such as 2h', seconds)
    .action((name: string, options: Options) => {
      const { trials, gpuHours, duration } = options;
      if (!(trials ?? gpuHours ?? duration)) command.error('error: give --trials, --gpu-hours or --duration');
      return operate(name, options, (session, study) =>
        send(session, study, 'extend', { trials, gpu_hours: gpuHours, duration }),
      );
    });
  addExamples(command, 'extend chat-8b --trials 4 --duration 2h');
}

function seconds(text: string): number {
  const value = parseDuration(text);
  if (!value) throw new InvalidArgumentError('Expected a duration such as 600s, 10m or 2h.');
  return value;
}
