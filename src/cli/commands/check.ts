import { realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import type { Command } from 'commander';
import writeFileAtomic from 'write-file-atomic';
import { approve } from '../../host/approval.js';
import { draftStudy } from '../../host/resolve/resolve.js';
import { shortageNotes, thisMachine } from '../../host/resolve/this-machine.js';
import { renderCheck } from '../../report/check.js';
import { type Estimate, estimateOf, renderEstimate } from '../../report/estimate.js';
import { previewOf, type Preview, sampleSpace } from '../../report/preview.js';
import { renderRuledOut } from '../../report/ruled-out.js';
import type { Spec } from '../../spec/schema.js';
import { InputError, messageOf } from '../../support/errors.js';
import { readWindow } from '../../trace/window.js';
import { sketchOf } from '../../twin/sketch.js';
import { EXIT, printResult } from '../command.js';
import { addExamples, workerOptions } from '../options.js';
import { say } from '../say.js';
import { addSpecOptions, loadSpec, type SpecFile, type SpecOptions } from '../spec-file.js';

interface CheckOptions extends SpecOptions {
  json?: boolean;
  emit?: string | true;
}

type Checked = Preview & { estimate: Estimate | null };

export function define(command: Command): void {
  addSpecOptions(command.argument('<spec>', 'a YAML or JSON spec'))
    .option('--json', 'print the result as JSON')
    .option('--emit [file]', 'approve the spec, and print or write it as input for `temporal workflow start`')
    .action(check);
  addExamples(command, 'check study.yaml --set trace.time_scale=10', 'check study.yaml --emit study.json');
}

async function check(path: string, options: CheckOptions): Promise<void> {
  const file = await loadSpec(path, options);
  const preview = await previewHere(file);
  if (options.emit !== undefined) await emit(file.spec, options.emit, path);
  if (options.emit === true) say(render(preview));
  else printResult(options, preview, () => render(preview));
  if (preview.illegal.length > 0) process.exitCode = EXIT.no;
}

/** Runs nothing that the spec names, so it is safe on a spec from anyone. */
async function previewHere({ spec, locate }: SpecFile): Promise<Checked> {
  const machine = await thisMachine(spec, { ...workerOptions({}).hosts, dir: tmpdir() });
  const study = await draftStudy(spec, machine.hardware).catch((error: unknown) => {
    throw error instanceof InputError ? new InputError(locate(error.problems), error.hint) : error;
  });
  const notes = [...study.notes, ...machine.notes, ...shortageNotes(machine, study.hardware.gpus)];
  const sample = sampleSpace(study);
  const preview = previewOf({ ...study, notes }, sample);
  if (preview.illegal.length > 0 || !study.model) return { ...preview, estimate: null };
  const traffic = sketchOf(await readWindow(spec.trace, study.trace.windows[0]!));
  return { ...preview, estimate: estimateOf(study, traffic, sample.fitting, preview.cost) };
}

function render(checked: Checked): string {
  const { configs, examples } = checked.space.ruled_out;
  const sections = [
    renderCheck(checked),
    examples.length > 0 && renderRuledOut(configs, examples),
    checked.estimate && renderEstimate(checked.estimate),
  ];
  return sections.filter(Boolean).join('\n\n');
}

async function emit(spec: Spec, target: string | true, specPath: string): Promise<void> {
  const text = `${JSON.stringify(spec, null, 2)}\n`;
  if (target === true) process.stdout.write(text);
  else await writeNew(target, text, [specPath, spec.trace.path, spec.model.config ?? specPath]);
  await approve(spec);
}

async function writeNew(file: string, text: string, inputs: string[]): Promise<void> {
  const [written, ...read] = await Promise.all(
    [file, ...inputs].map((path) => realpath(path).catch(() => path)),
  );
  if (read.includes(written!)) {
    throw new InputError([
      { file, message: '--emit would overwrite an input of the study; name another file' },
    ]);
  }
  await writeFileAtomic(file, text).catch((error: unknown) => {
    throw new InputError([{ file, message: `cannot be written: ${messageOf(error)}` }]);
  });
}
