import { type Command, InvalidArgumentError } from 'commander';
import { figure, percent, table } from '../../report/text.js';
import { parseDuration } from '../../spec/duration.js';
import { trace as traceSchema, type TraceSpec } from '../../spec/schema.js';
import { inPlainWords, problemsOf } from '../../spec/wording.js';
import type { WindowFacts } from '../../study/study.js';
import { InputError } from '../../support/errors.js';
import { maxBy } from '../../support/numbers.js';
import { seconds, spanS, tilesAround } from '../../trace/bounds.js';
import { describeOpened, type TraceDescription, usableWindows } from '../../trace/describe.js';
import { openTrace } from '../../trace/open.js';
import { positiveNumber, printResult } from '../command.js';

interface TraceOptions {
  window?: 'all' | { start: string; duration: string };
  column?: Record<string, string>;
  timeUnit?: string;
  arrivalRate?: number;
  json?: boolean;
}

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
    .argument('<file>', 'a trace, plain or gzipped, or a folder of conversations')
    .option(
      '--window <window>',
      'START+DURATION, such as 10m+600s or 2023-11-16T18:20:00Z+5m, or all (default: the first 10 minutes)',
      parseWindow,
    )
    .option(
      '--column <key=name>',
      'for another format: time, input_tokens, output_tokens, messages or conversation',
      parseColumn,
    )
    .option('--time-unit <unit>', 'what its times count: s, ms, us or ns')
    .option('--arrival-rate <rate>', 'conversations a second, for a trace with no times', positiveNumber)
    .option('--json', 'print JSON')
    .action(async (file: string, options: TraceOptions) => {
      const summary = await summarize(specOf(file, options));
      printResult(options, summary, () => render(summary));
    });
}

function parseWindow(text: string): TraceOptions['window'] {
  if (text.toLowerCase() === 'all') return 'all';
  // The last plus, as a date may have one of its own.
  const [, start, duration] = /^(.+)\+([^+:]+)$/.exec(text) ?? [];
  if (!start || !duration || !parseDuration(duration)) {
    throw new InvalidArgumentError('Expected START+DURATION, such as 0+90s or 1h+10m, or all.');
  }
  return { start, duration };
}

function parseColumn(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, name] = /^(\w+)=(.+)$/.exec(text) ?? [];
  if (!key || !name) throw new InvalidArgumentError('Expected KEY=NAME, such as input_tokens=prompt_len.');
  return { ...earlier, [key]: name };
}

function specOf(path: string, { window, column, timeUnit, arrivalRate }: TraceOptions): TraceSpec {
  const keys = { path, window, columns: column, time_unit: timeUnit, arrival_rate: arrivalRate };
  const { data, error } = traceSchema.safeParse(keys, { error: inPlainWords });
  if (error) throw new InputError(problemsOf(error.issues, ['trace']));
  return data;
}

async function summarize(spec: TraceSpec): Promise<TraceSummary> {
  const trace = await openTrace(spec);
  const { survey } = trace;
  const { format, ...description } = await describeOpened(trace, spec);
  const busiest = maxBy(tilesAround(survey, description.windows[0]!), (tile) => tile.requests);
  return {
    format,
    requests: survey.requests,
    skipped: survey.skipped,
    duration_s: spanS(survey),
    input_tokens: { ...survey.input_tokens, mean: survey.input_tokens.total / survey.requests },
    output_tokens: { ...survey.output_tokens, mean: survey.output_tokens.total / survey.requests },
    ...description,
    busiest: (await usableWindows(trace, busiest ? [busiest] : [], spec))[0] ?? null,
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
