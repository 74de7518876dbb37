import { once } from 'node:events';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import type { AnyResult } from '../../matrix/result.js';
import { costSection, costsOf } from '../../report/cost.js';
import { renderSections } from '../../report/matrix.js';
import { readPricing, savePricing, wholeTrials } from '../../store/report-inputs.js';
import { requestRows, type RowFormat, rowsText } from '../../store/request-rows.js';
import type { Store } from '../../store/store.js';
import { InputError, messageOf, RedlineError } from '../../support/errors.js';
import { positiveNumber, printResult, wholeNumber } from '../command.js';
import { findAny } from '../observe.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';
import { say } from '../say.js';
import { Session } from '../session.js';
import { printSummary } from '../summary.js';

interface Options extends StoreOptions {
  rate?: number;
  price?: number;
  rows?: RowFormat;
  trial?: number[];
}

export function define(command: Command): void {
  addStudyArgument(command)
    .option('--rate <req/s>', 'state the GPUs needed to carry this many requests a second', positiveNumber)
    .option('--price <amount>', 'with --rate, state the cost at this price per GPU-hour', positiveNumber)
    .addOption(
      new Option('--rows <format>', 'print a row for each request, and nothing else')
        .choices(['csv', 'jsonl'])
        .conflicts(['json', 'rate', 'price']),
    )
    .option(
      '--trial <id>',
      'also plot this trial, or with --rows print only its rows; may be repeated',
      (text, earlier: number[] = []) => [...earlier, wholeNumber(text)],
    )
    .action(report);
  addExamples(
    command,
    'report chat-8b',
    'report chat-8b --rate 400 --price 2.50',
    'report chat-8b --rows csv --trial 3 > trial-3.csv',
  );
}

async function report(name: string, options: Options): Promise<void> {
  if (options.price && !options.rate) {
    throw new InputError([{ key: '--price', message: 'needs --rate, the requests a second to carry' }]);
  }
  await Session.with(options.store, async (session) => {
    const { result } = await findAny(session, name);
    if (!result) throw new RedlineError(`${name} has no results yet`, `See \`redline status ${name}\`.`);
    const unknown = options.trial?.find((id) => !result.trials.some((trial) => trial.id === id));
    if (unknown !== undefined) {
      throw new InputError([{ key: '--trial', message: `${name} has no trial ${unknown}` }]);
    }
    if (options.rows) await printRows(session.store, result, options.rows, options.trial);
    else await printAndDraw(session.store, result, options);
  });
}

async function printAndDraw(store: Store, result: AnyResult, options: Options): Promise<void> {
  const folder = store.folder(result.name);
  const asked = options.rate
    ? { request_rate: options.rate, price_per_gpu_hour: options.price ?? null }
    : null;
  const pricing = asked ?? (await readPricing(folder));
  if (!options.json) printSummary(result, store, options);
  if (pricing) {
    const priced = { ...result, costs: costsOf(result, pricing) };
    printResult(options, priced, () => renderSections([], [costSection(result, pricing)]).slice(1));
  } else if (options.json) printSummary(result, store, options);

  try {
    if (asked) await savePricing(folder, asked);
    const { drawReports } = await import('../../store/draw-reports.js');
    await drawReports(store, result, options.trial);
    say(`Wrote ${join(folder, 'report.html')} and report.md.`);
  } catch (error) {
    // Another account's store can be read all the same.
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    say(`warning: the report's files were not rewritten: ${messageOf(error)}`);
  }
}

async function printRows(store: Store, result: AnyResult, format: RowFormat, ids?: number[]): Promise<void> {
  const folder = store.folder(result.name);
  const trials = (await wholeTrials(folder, result)).filter(({ id }) => ids?.includes(id) ?? true);
  const lacking = new Set<number>();
  const rows = requestRows(folder, trials, result.simulated, (trial) => lacking.add(trial));
  let hasRows = false;
  for await (const text of rowsText(rows, format)) {
    hasRows = true;
    // An error means that the reader has left, as `head` does.
    if (!process.stdout.write(text) && !(await once(process.stdout, 'drain').catch(() => null))) return;
  }
  const hint = "A trial's rows reach the store of the worker that owns it once the trial has ended.";
  if (!hasRows) throw new RedlineError(`found no requests in ${folder}`, hint);
  if (lacking.size > 0) say(`warning: rows are missing for trial ${[...lacking].join(', ')}. ${hint}`);
}
