import { existsSync, statSync } from 'node:fs';
import type { Command } from 'commander';
import { wordOf } from '../../engines/flags.js';
import { differences, sideOfConfig, sideOfFile, variantDifferences, type Side } from '../../recipes/drift.js';
import { imported } from '../../recipes/import.js';
import { masterDrift, type Findings } from '../../recipes/master-drift.js';
import { engineConfig } from '../../recipes/readers/flag-map.js';
import { inferencexMaster } from '../../recipes/readers/inferencex.js';
import { srtSlurm } from '../../recipes/readers/srt-slurm.js';
import { loadSelection, splitReference, theOne, type Selection } from '../../recipes/select.js';
import { counted, plainLines, table } from '../../report/text.js';
import { studyName, type EngineKind, type FlagValue } from '../../spec/schema.js';
import { describeProblem, InputError, type Problem } from '../../support/errors.js';
import { EXIT, printResult, repeated } from '../command.js';
import { addEngineOption } from '../deployment-source.js';
import { addExamples, addResultOptions, type StoreOptions } from '../options.js';

interface DriftOptions extends StoreOptions {
  engine?: EngineKind;
  ignore?: string[];
}

/** A file, or else a study's winner. */
type Subject = { selection: Selection } | { side: Side; label: string[] };

export function define(command: Command): void {
  addEngineOption(addResultOptions(command))
    .argument('<a>', "a deployment file (FILE#NAME picks a variant), or a study's name for its winner")
    .argument(
      '[b]',
      "another, or the folder of a master config's recipes; without it, A is checked by itself",
    )
    .option(
      '--ignore <key>',
      'a difference that is meant, such as model or env.HF_HOME (repeatable)',
      repeated,
    )
    .action(async (a: string, b: string | undefined, options: DriftOptions) => {
      const all = await findingsOf(a, b, options);
      const findings = {
        ...all,
        differences: all.differences.filter(({ key }) => !options.ignore?.includes(key)),
      };
      const drift = findings.differences.length + findings.problems.length > 0;
      printResult(options, { drift, ...findings }, () => plainLines(render(findings).join('\n')));
      if (drift) process.exitCode = EXIT.no;
    });
  addExamples(
    command,
    'drift staging.yaml production.yaml',
    'drift chat-8b deployment.yaml',
    'drift deployment.yaml',
    'drift master.yaml recipes/',
  );
}

async function findingsOf(a: string, b: string | undefined, options: DriftOptions): Promise<Findings> {
  const first = await subjectOf(a, options);
  const isMaster = (subject: Subject): subject is { selection: Selection } =>
    kindOf(subject) === inferencexMaster.kind;
  if (isMaster(first) && (b === undefined || statSync(b, { throwIfNoEntry: false })?.isDirectory()))
    return masterDrift(first.selection, b);
  if (b === undefined) return checkedAlone(a, first);
  const second = await subjectOf(b, options);
  if (isMaster(first) && kindOf(second) === srtSlurm.kind)
    return masterDrift(first.selection, splitReference(b)[0]);
  if (isMaster(second) && kindOf(first) === srtSlurm.kind)
    return masterDrift(second.selection, splitReference(a)[0]);
  // A plain map of flags is read as the other side's engine would read it.
  const aligned = async (reference: string, subject: Subject, other: Subject): Promise<Subject> =>
    kindOf(subject) === engineConfig.kind && kindOf(other) !== engineConfig.kind
      ? subjectOf(reference, { ...options, engine: options.engine ?? sideOf(other).engine })
      : subject;
  return compared([await aligned(a, first, second), await aligned(b, second, first)]);
}

async function subjectOf(reference: string, { engine, store }: DriftOptions): Promise<Subject> {
  const isFile = existsSync(reference) && !statSync(reference).isDirectory();
  if (isFile || !studyName.safeParse(reference).success || /\.(ya?ml|json|sh)$/.test(reference)) {
    return { selection: await loadSelection(reference, { engine }) };
  }
  // Temporal's client takes long to load, and two files need none of it.
  const { winner, label } = await (await import('../winner.js')).findWinner(reference, store);
  if (!winner) throw new InputError([{ message: label.join(' ') }]);
  return {
    side: sideOfConfig(reference, winner.spec.engine.kind, winner.spec.model.id, winner.config),
    label,
  };
}

function kindOf(subject: Subject): string | undefined {
  return 'selection' in subject ? subject.selection.recipe.kind : undefined;
}

function sideOf(subject: Subject): Side {
  return 'side' in subject ? subject.side : sideOfFile(subject.selection.recipe, theOne(subject.selection));
}

function problemsOf({ recipe, deployments }: Selection): Problem[] {
  return deployments.flatMap((deployment) => imported(recipe, deployment).problems);
}

function checkedAlone(reference: string, subject: Subject): Findings {
  if ('side' in subject)
    throw new InputError([{ message: `name a file to compare the winner of ${reference} with` }]);
  return {
    checked: subject.selection.deployments.length,
    differences: [],
    problems: problemsOf(subject.selection),
    notes: [],
  };
}

function compared(subjects: [Subject, Subject]): Findings {
  const files = subjects.flatMap((subject) => ('selection' in subject ? subject.selection : []));
  const notes = subjects.flatMap((subject) => ('label' in subject ? subject.label : []));
  if (files.length === 2 && files.every(({ deployments }) => deployments.length > 1)) {
    const checked = files.flatMap(({ deployments }) => deployments).length;
    return {
      checked,
      differences: variantDifferences(files[0]!, files[1]!),
      problems: files.flatMap(problemsOf),
      notes,
    };
  }
  const problems = files.flatMap((selection) =>
    problemsOf({ ...selection, deployments: [theOne(selection)] }),
  );
  return { checked: 2, differences: differences(sideOf(subjects[0]), sideOf(subjects[1])), problems, notes };
}

function render({ checked, differences: found, problems, notes }: Findings): string[] {
  const shown = (value: FlagValue): string => (value === null ? '(not set)' : wordOf(value));
  const counts = [
    found.length > 0 && counted(found.length, 'difference'),
    problems.length > 0 && counted(problems.length, 'problem'),
  ].filter(Boolean);
  return [
    ...found.flatMap(({ variant, key, a, b, a_place, b_place }) => [
      variant ? `${variant}: ${key}` : key,
      ...table([
        [`  ${a_place}`, shown(a)],
        [`  ${b_place}`, shown(b)],
      ]),
    ]),
    ...problems.map(describeProblem),
    ...notes.map((note) => `note: ${note}`),
    `${counts.length > 0 ? `Drift: ${counts.join(' and ')}` : 'No drift'} in ${counted(checked, 'deployment')}.`,
  ];
}
