import { type Command, InvalidArgumentError } from 'commander';
import { figure, percent, table } from '../../report/text.js';
import { parseDuration } from '../../spec/duration.js';
import type { TraceSpec } from '../../spec/schema.js';
import type { WindowFacts } from '../../study/study.js';
import { maxBy } from '../../support/numbers.js';
import { seconds, spanS, tilesAround } from '../../trace/bounds.js';
import { describeOpened, type TraceDescription, usableWindows } from '../../trace/describe.js';
import { openTrace } from '../../trace/open.js';
import type { ReplaySettings } from '../../workload/settings.js';
import { printResult } from '../command.js';

const AS_RECORDED: ReplaySettings = { request_mode: 'chat', time_scale: 1, length_scale: 1 };

interface Lengths {
  total: number;
  mean: number;
  max: number;
}

interface TraceSummary extends TraceDescription {
  requests: number;
  skipped: number;
  duration_s: number;
  input_tokens: Lengths;
  output_tokens: Lengths;
  busiest: WindowFacts | null;
}

export function define(command: Command): void {
  command
    .argument('<file>', 'a trace, plain or gzipped')
    .option(
      '--window <window>',
      'START+DURATION, such as 10m+600s, or all (default: the first 10 minutes)',
      parseWindow,
    )
    .option('--json', 'print JSON')
    .action(async (file: string, options: { window?: TraceSpec['window']; json?: boolean }) => {
      const summary = await summarize(file, options.window);
      printResult(options, summary, () => render(summary));
    });
}

function parseWindow(text: string): TraceSpec['window'] {
  if (text.toLowerCase() === 'all') return 'all';
  const [start, duration, ...rest] = text.split('+').map(parseDuration);
  if (start === undefined || !duration || rest.length > 0) {
    throw new InvalidArgumentError('Expected START+DURATION, such as 0+90s or 1h+10m, or all.');
  }
  return { start, duration };
}

async function summarize(file: string, window: TraceSpec['window']): Promise<TraceSummary> {
  const trace = await openTrace(file);
  const { survey } = trace;
  const { format, ...description } = await describeOpened(trace, { ...AS_RECORDED, window });
  const busiest = maxBy(tilesAround(survey, description.windows[0]!), (tile) => tile.requests);
  return {
    format,
    requests: survey.requests,
    skipped: survey.skipped,
    duration_s: spanS(survey),
    input_tokens: { ...survey.input_tokens, mean: survey.input_tokens.total / survey.requests },
    output_tokens: { ...survey.output_tokens, mean: survey.output_tokens.total / survey.requests },
    ...description,
    busiest: (await usableWindows(trace, busiest ? [busiest] : [], AS_RECORDED))[0] ?? null,
  };
}

function render(summary: TraceSummary): string {
  const lengths = ({ total, mean, max }: Lengths): string =>
    `mean ${figure(mean)}, max ${figure(max)}, total ${figure(total)}`;
  const { windows, busiest, held_out } = summary;
  const rows = [
    ['', 'start', 'length', 'requests', 'req/s', 'mean in', 'mean out', 'longest', 'prefix reuse'],
    ...windows.map((facts) => windowRow('window', facts)),
    ...held_out.map((facts) => windowRow('held out', facts)),
    ...(busiest && held_out.length > 0 ? [windowRow('busiest', busiest)] : []),
  ];
  return [
    `${summary.format} trace: ${figure(summary.requests)} requests over ${seconds(summary.duration_s)}`,
    `input tokens:  ${lengths(summary.input_tokens)}`,
    `output tokens: ${lengths(summary.output_tokens)}`,
    '',
    ...table(rows),
    ...(summary.notes.length > 0 ? ['', ...summary.notes] : []),
  ].join('\n');
}

function windowRow(label: string, facts: WindowFacts): string[] {
  return [
    label,
    seconds(facts.start_s),
    seconds(facts.duration_s),
    figure(facts.requests),
    figure(facts.requests / facts.duration_s),
    figure(facts.mean_input_tokens),
    figure(facts.mean_output_tokens),
    figure(facts.max_total_tokens),
    percent(facts.prefix_reuse),
  ];
}
