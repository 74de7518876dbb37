import { type Command, Option } from 'commander';
import type { Verdict } from '../../study/probe.js';
import type { Goal } from '../../study/trial.js';
import { InputError } from '../../support/errors.js';
import { stopSignal } from '../../system/stop-signal.js';
import { EXIT, positiveNumber, printResult, wholeNumber } from '../command.js';
import { addExamples } from '../options.js';
import { probeEndpoint } from '../probe/endpoint.js';
import { renderProbeResult } from '../probe/render.js';
import { say } from '../say.js';
import { addSpecOptions, loadSpec } from '../spec-file.js';

interface ProbeOptions {
  url: string;
  samplingU?: number;
  concurrency?: number;
  findMax?: boolean;
  json?: boolean;
  set?: string[];
}

const EXIT_OF: Record<Verdict, number> = { pass: EXIT.done, fail: EXIT.no, void: EXIT.broke };

export function define(command: Command): void {
  addSpecOptions(command)
    .argument('<spec>', 'the trace, the SLO and the model')
    .requiredOption('--url <url>', 'the endpoint, such as http://localhost:8000')
    .option(
      '--sampling-u <load>',
      "the share of conversations to replay (default: the spec's load, else 1); with --find-max, where to start",
      positiveNumber,
    )
    .addOption(
      new Option(
        '--concurrency <conversations>',
        'keep this many going at once, in place of the recorded arrivals',
      )
        .argParser(atLeastOne)
        .conflicts(['samplingU', 'findMax']),
    )
    .option('--find-max', 'search for the highest load that passes')
    .option('--json', 'print the result as JSON')
    .action(probe);
  addExamples(
    command,
    'probe study.yaml --url http://localhost:8000 --sampling-u 0.25',
    'probe study.yaml --url http://localhost:8000 --concurrency 32',
    'probe study.yaml --url http://localhost:8000 --find-max',
  );
}

function atLeastOne(text: string): number {
  positiveNumber(text);
  return wholeNumber(text);
}

async function probe(path: string, options: ProbeOptions): Promise<void> {
  const { samplingU, concurrency, findMax } = options;
  const { spec, locate } = await loadSpec(path, { set: options.set, sloOptional: !findMax });
  const load = (samplingU ?? concurrency) ? { sampling_u: samplingU ?? 1, concurrency } : spec.load;
  const goal: Goal = findMax
    ? { kind: 'find_max', start_u: samplingU }
    : { kind: 'fixed', sampling_u: 1, ...load };
  const signal = stopSignal();
  try {
    const result = await probeEndpoint(spec, options.url, goal, signal);
    printResult(options, result, () => renderProbeResult(result));
    process.exitCode = EXIT_OF[result.verdict];
  } catch (error) {
    if (error instanceof InputError) throw new InputError(locate(error.problems), error.hint);
    if (!signal.aborted) throw error;
    say('Interrupted.');
    process.exitCode = EXIT.interrupted;
  }
}
