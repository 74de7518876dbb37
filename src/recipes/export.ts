import { processPlans, shellCommand, shellEnv } from '../engines/command.js';
import { setFlags, wordOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import { filledWords } from '../engines/placeholders.js';
import type { FlagValue, Spec } from '../spec/schema.js';
import {
  changesBetween,
  knobsOf,
  parseKnob,
  rolesOf,
  workersOf,
  type Config,
  type Knob,
  type RoleName,
} from '../study/config.js';
import { InputError } from '../support/errors.js';
import type { Changes } from './changes.js';
import { flagWords, isInert, MODEL_FLAGS, modelWords } from './flags.js';
import { isPlacement, isSimulatorFlag, familyOf } from './meaning.js';
import { patchRecipe } from './patch.js';
import type { Patched } from './resize.js';
import { theOne, type Selection } from './select.js';
import { shellWord } from './shell/words.js';
import { asFileData } from './tables/flag-map.js';
import { blockLines } from './yaml/collections.js';

/** A config to deploy, with the study that found it. */
export interface Winner {
  spec: Spec;
  config: Config;
  baseline: Config;
  /** The knobs that the study searched. */
  searched: Knob[];
}

const OPTIONS_FILE = 'engine-options.yaml';

/** One server gets just its own flags. Several processes also get those that wire them together. */
export function asShell({ spec, config }: Winner): string {
  const adapter = adapterFor(spec.engine.kind);
  const [plan, other] = processPlans(spec, config);
  if (!plan || other)
    return `# One line for each process. Start each on GPUs of its own.\n${shellCommand(spec, config)}\n`;
  if (spec.engine.image) return `${shellCommand(spec, config)}\n`;
  const args = setFlags(plan.args);
  const wordsOf = ([flag, value]: [string, FlagValue]): string[] => flagWords(adapter, flag, value);
  const flags = Object.entries(args).filter(([flag]) => !MODEL_FLAGS.includes(flag));
  const options = plan.options
    ? flags.filter((flag) => wordsOf(flag).length === 0 && !isInert(adapter, ...flag))
    : [];
  if (options.length > 0 && plan.options?.base) return `${shellCommand(spec, config)}\n`;

  const model = wordOf(MODEL_FLAGS.map((flag) => args[flag]).find(Boolean) ?? spec.model.id);
  const program = filledWords(
    spec.engine.roles?.server?.command ?? spec.engine.command ?? adapter.program,
    plan.placeholders,
  );
  const env = Object.entries(plan.env).filter(([name]) => name in rolesOf(config)[0]!.env);
  const start = [
    ...shellEnv(Object.fromEntries(env)),
    ...[...program, ...modelWords(adapter, model)].map(shellWord),
  ];
  if (options.length > 0) flags.push([adapter.fileFlag!, OPTIONS_FILE]);
  const lines = [start, ...flags.map((flag) => wordsOf(flag).map(shellWord))]
    .map((words) => words.join(' '))
    .filter(Boolean);
  const file = shellWord(JSON.stringify(asFileData(adapter, Object.fromEntries(options))));
  return `${options.length > 0 ? `printf %s ${file} > ${OPTIONS_FILE}\n` : ''}${lines.join(' \\\n  ')}\n`;
}

/** What the engine's `--config` takes. It has no place for variables. */
export function asEngineConfig({ spec, config }: Winner, roleName?: RoleName): string {
  const adapter = adapterFor(familyOf(spec.engine.kind));
  if (!adapter.fileFlag)
    throw new InputError([{ message: `${adapter.kind} reads no config file; export a shell command` }]);
  const roles = workersOf(config);
  const [role, other] = roles.filter(({ name }) => (roleName ?? name) === name);
  if (!role || other) {
    throw new InputError([
      { message: `a config file is for one role: give --role ${roles.map(({ name }) => name).join(' or ')}` },
    ]);
  }
  if (role.args[adapter.fileFlag] != null) {
    throw new InputError([
      { message: 'the study ran with a config file already; patch that one with --patch' },
    ]);
  }
  const flags = Object.entries(setFlags(role.args)).filter(
    ([flag, value]) => !isSimulatorFlag(flag) && !(value === false && isInert(adapter, flag, value)),
  );
  return `${blockLines(asFileData(adapter, Object.fromEntries(flags))).join('\n') || '{}'}\n`;
}

/** The user's own file with the winner's tuned values in it. */
export function patchedWith(winner: Winner, selection: Selection): Patched {
  const deployment = theOne(selection);
  const refusal = (message: string): InputError => new InputError([{ file: selection.recipe.file, message }]);
  const [tuned, deployed] = [winner.spec.engine.kind, deployment.engine].map(familyOf);
  if (tuned !== deployed) throw refusal(`runs ${deployed}, but the study tuned ${tuned}`);
  const [measured, present] = [
    Object.keys(winner.config.roles),
    deployment.groups.map(({ name }) => name),
  ].map((names) =>
    [...new Set(names)]
      .filter((name) => name !== 'router')
      .sort()
      .join(' and '),
  );
  if (measured !== present) throw refusal(`runs ${present}, but the study tuned ${measured}`);
  return patchRecipe(selection.recipe, [deployment], tunedValues(winner));
}

/** What the search changed, and what it tried to change and kept: the file may hold neither. */
function tunedValues({ config, baseline, searched }: Winner): Changes {
  const [before, after] = [byRole(baseline), byRole(config)];
  const kept = Object.entries(knobsOf(after)).filter(
    ([knob]) => searched.includes(knob) || searched.includes(knob.replace(/^\w+\./, '')),
  );
  const changed = changesBetween(before, after).map(({ knob, to }) => [knob, to] as const);
  return Object.fromEntries(
    [...kept, ...changed].filter(([knob]) => {
      const { role, section, name } = parseKnob(knob);
      return (
        role !== 'router' &&
        (section === 'replicas' || !(isSimulatorFlag(name) || isPlacement(section, name)))
      );
    }),
  );
}

function byRole(config: Config): Config {
  return {
    args: {},
    env: {},
    roles: Object.fromEntries(rolesOf(config).map(({ name, ...role }) => [name, role])),
  };
}
