import type { Command } from 'commander';
import { baselineOf } from '../engines/config.js';
import type { Part } from '../matrix/matrix.js';
import type { MatrixPreview } from '../matrix/preview.js';
import { withEntry } from '../recipes/changelog.js';
import type { MatrixFile as RecipeFile } from '../recipes/matrix.js';
import { type FileChange, writeChanges } from '../recipes/write.js';
import { renderSections } from '../report/matrix.js';
import { counted } from '../report/text.js';
import { valueText } from '../report/trial-text.js';
import type { FlagValue } from '../spec/schema.js';
import { changesBetween } from '../study/config.js';
import { describeProblem, InputError } from '../support/errors.js';
import { childrenOf, valueAt } from '../support/plain-data.js';
import { parseSweep } from '../sweep/spec.js';
import { readSmallFile } from '../system/small-file.js';
import { printResult, repeated } from './command.js';
import type { MatrixFile } from './matrix-file.js';

const MAX_CHANGELOG_BYTES = 8 * 1024 * 1024;

export interface EditOptions {
  json?: boolean;
  write?: boolean;
  changelog?: string;
  configKey?: string[];
  description?: string[];
  scenarioType?: string[];
  prLink: string;
}

export function addEditOptions(command: Command): Command {
  return command
    .option('--write', 'write matrix.edit back to the recipe files, and measure nothing')
    .option('--changelog <file>', 'with --write, append an entry to this perf-changelog.yaml')
    .option('--config-key <key>', "one of the entry's config keys (repeatable)", repeated)
    .option(
      '--description <text>',
      "a line of the entry's description (repeatable; default: the edit)",
      repeated,
    )
    .option('--scenario-type <type>', "one of the entry's scenario types (repeatable)", repeated)
    .option('--pr-link <url>', "the entry's pull request", 'XXX');
}

/** What a reader should know of the recipe files before relying on them. */
export function fileNotes(files: RecipeFile[]): string[] {
  const variants = files.flatMap((file) => file.variants);
  return [
    ...files.flatMap(({ file, advice }) => advice.map((line) => `${file}: ${line}`)),
    ...variants.flatMap(({ problems }) => problems.map(describeProblem)),
    ...new Set(
      variants.flatMap(({ not_carried }) =>
        not_carried.map((line) => `Not carried over from the files: ${line}`),
      ),
    ),
  ];
}

/** The preview, with what the edit does to each recipe. */
export function withEffects(
  preview: MatrixPreview,
  { input, matrix }: MatrixFile,
  files: RecipeFile[],
): MatrixPreview {
  const variants = files.flatMap((file) => file.variants);
  const axes = valueAt(input, 'matrix') as object;
  const unedited = valueAt(axes, 'edit')
    ? parseSweep({ ...(input as object), matrix: { ...axes, edit: null } }).parts
    : [];
  const rows = preview.rows.map((row, index) => {
    const variant = variants.find(({ name }) => `${row.name}/`.startsWith(`${name}/`));
    return { ...row, edits: variant?.effects ?? changesOf(unedited[index], matrix.parts[index]!) };
  });
  return { ...preview, rows, notes: [...preview.notes, ...fileNotes(files)] };
}

function changesOf(before: Part | undefined, after: Part): string[] {
  const changes = before ? changesBetween(baselineOf(before.spec), baselineOf(after.spec)) : [];
  return changes.map(({ knob, from, to }) => `${knob}: ${valueText(from)} -> ${valueText(to)}`);
}

/** Writes the edited recipes and the changelog's entry, or nothing if one of them is refused. */
export async function writeBack(data: unknown, files: RecipeFile[], options: EditOptions): Promise<void> {
  const edit = childrenOf(valueAt(data, 'matrix.edit')) as [string, FlagValue][];
  if (files.length === 0 || edit.length === 0) {
    throw new InputError([
      { file: '--write', message: 'needs an edit under matrix.edit, and files under matrix.recipes' },
    ]);
  }
  const changes: FileChange[] = [...files];
  if (options.changelog) {
    const before = await readSmallFile(options.changelog, MAX_CHANGELOG_BYTES, 'changelog');
    const inWords = edit.map(([knob, value]) =>
      value === null ? `Remove ${knob}` : `Set ${knob} to ${valueText(value)}`,
    );
    const after = withEntry(before, options.changelog, {
      config_keys: options.configKey ?? [],
      description: options.description ?? inWords,
      scenario_type: options.scenarioType,
      pr_link: options.prLink,
    });
    changes.push({ file: options.changelog, before, after });
  }
  await writeChanges(changes);

  const written = changes.filter(({ before, after }) => before !== after).map(({ file }) => file);
  const recipes = files.flatMap(({ variants }) =>
    variants.map(({ name, file, effects }) => ({ name, file, edits: effects })),
  );
  const advice = files.flatMap((file) => file.advice);
  printResult(options, { written, recipes, advice }, () =>
    renderSections(
      [`Wrote ${counted(written.length, 'file')}.`],
      [
        ...recipes.map(({ name, edits }) => ({ title: name, lines: edits })),
        { title: 'Files', lines: written },
        { title: 'To change by hand', lines: advice },
      ],
    ),
  );
}
