import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { wordOf } from '../engines/flags.js';
import type { FlagValue } from '../spec/schema.js';
import { InputError, type Problem } from '../support/errors.js';
import { valuesOf, type Deployment } from './deployment.js';
import type { Difference } from './drift.js';
import { imported } from './import.js';
import { meaningOf } from './meaning.js';
import { loadRecipe, type Recipe } from './read.js';
import { everything, selected, theOne, type Selection } from './select.js';
import { lineAt } from './text/text.js';
import { topologyOf } from './topology.js';

const MAX_FOLDERS_SEARCHED = 5000;

export interface Findings {
  /** How many deployments were looked at. */
  checked: number;
  differences: Difference[];
  problems: Problem[];
  notes: string[];
}

/**
 * Checks each point of a master config against the recipe that it names. `where` is the folder under which the
 * recipes lie, by default the one above the master's; or one recipe, to check only the points that name it.
 */
export async function masterDrift(
  { recipe: master, deployments }: Selection,
  where?: string,
): Promise<Findings> {
  const root = where ?? join(dirname(master.file), '..');
  const isFolder = (await stat(root).catch(() => null))?.isDirectory();
  const files = isFolder ? await yamlFilesUnder(root) : [root];
  const findings: Findings = { checked: 0, differences: [], problems: [], notes: [] };
  for (const point of deployments) {
    if (!point.recipe) continue;
    const [path = '', key] = point.recipe.path.split(':');
    const [line, matches] = [lineAt(master.source, point.recipe.offset), bestMatches(path, files)];
    if (matches.length === 1) {
      const recipe = await loadRecipe(matches[0]!);
      check(
        findings,
        point,
        `${master.file}:${line}`,
        recipe,
        theOne(key ? selected(recipe, key) : everything(recipe)),
      );
    } else if (isFolder) {
      const found = matches.length === 0 ? `is not under ${root}` : `could be ${matches.join(' or ')}`;
      findings.problems.push({ file: master.file, line, message: `the recipe ${path} ${found}` });
    }
  }
  if (!isFolder && findings.checked === 0)
    throw new InputError([{ file: master.file, message: `names no recipe ${basename(root)}` }]);
  return findings;
}

function check(
  findings: Findings,
  point: Deployment,
  place: string,
  recipe: Recipe,
  named: Deployment,
): void {
  findings.checked++;
  const [stated, found] = [factsOf(point), factsOf(named)];
  for (const key of Object.keys(stated).filter((one) => one in found)) {
    const [a, b] = [stated[key]!, found[key]!];
    if (meaningOf(a) !== meaningOf(b))
      findings.differences.push({ key, a, b, a_place: place, b_place: recipe.file });
  }
  findings.problems.push(...imported(recipe, named).problems);
  for (const [name, value] of Object.entries(point.recipe!.handsDown)) {
    const pins = (named.blocks ?? []).flatMap(({ env }) =>
      env.entries.filter((entry) => entry.name === name && entry.value !== value),
    );
    if (value === undefined || !pins[0]) continue;
    const line = lineAt(recipe.source, pins[0].offset);
    findings.notes.push(
      `${recipe.file}:${line} pins ${name} to ${wordOf(pins[0].value)}, where the master sets ${value}`,
    );
  }
}

/** What both a master and a recipe may state. A model's path and an image may be a cluster's alias, with no slash. */
function factsOf({
  engine,
  model,
  image,
  groups,
  concurrencies = [],
}: Deployment): Record<string, FlagValue> {
  const facts: Record<string, FlagValue> = { engine, roles: groups.map(({ name }) => name).join(', ') };
  if (model && /^[^/]+\/[^/]+$/.test(model)) facts.model = model;
  if (image && /^[^/].*\//.test(image)) facts.image = image.replace('#', '/');
  if (concurrencies.length > 0) facts.concurrencies = concurrencies.toSorted((a, b) => a - b);
  for (const { name, replicas, args } of groups) {
    facts[`${name}.num-worker`] = replicas;
    for (const [term, value] of Object.entries(topologyOf(engine, valuesOf(args))))
      facts[`${name}.${term}`] = value as FlagValue;
  }
  return facts;
}

/** The files whose paths end most like the wanted one, as recipes are copied to other roots before they run. */
function bestMatches(wanted: string, files: string[]): string[] {
  const tail = wanted.split('/').reverse();
  const likeness = (file: string): number => {
    const own = resolve(file).split(sep).reverse();
    const differs = tail.findIndex((part, at) => part !== own[at]);
    return differs < 0 ? tail.length : differs;
  };
  const named = files.filter((file) => basename(file) === tail[0]);
  const best = Math.max(...named.map(likeness));
  return named.filter((file) => likeness(file) === best);
}

async function yamlFilesUnder(root: string): Promise<string[]> {
  const [folders, files] = [[root], [] as string[]];
  for (const folder of folders) {
    if (folders.length > MAX_FOLDERS_SEARCHED) {
      throw new InputError([
        {
          file: root,
          message: `holds more than ${MAX_FOLDERS_SEARCHED} folders; name the folder of the recipes`,
        },
      ]);
    }
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      if (entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name))
        folders.push(join(folder, entry.name));
      else if (/\.ya?ml$/.test(entry.name)) files.push(join(folder, entry.name));
    }
  }
  return files;
}
