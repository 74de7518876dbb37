import { adapterFor } from '../engines/index.js';
import { SIM_PROGRAM } from '../engines/sim.js';
import type { EngineKind } from '../spec/schema.js';
import type { Entry, Table } from './deployment.js';
import { commandsOf, type ShellCommand } from './shell/script.js';
import type { Word } from './shell/words.js';
import { withWrittenOptions, writtenText } from './written-options.js';
import { wordFlags, type CommandFlags } from './tables/flag-words.js';
import { unknownValue } from './text/references.js';
import type { Splice, Text } from './text/text.js';

// Finding an engine's launch among the words of a command.

/** Each is matched against two words, of which the first may be a path. */
const PROGRAMS: [first: RegExp, second: RegExp | null, engine: EngineKind][] = [
  [/(^|\/)vllm$/, /^serve$/, 'vllm'],
  [/^-m$/, /^(vllm\.entrypoints\.openai\.api_server|dynamo\.vllm)$/, 'vllm'],
  [/(^|\/)sglang$/, /^serve$/, 'sglang'],
  [/^-m$/, /^(sglang\.launch_server|dynamo\.sglang)$/, 'sglang'],
  [/(^|\/)trtllm-serve$/, /^serve$/, 'trtllm'],
  [/(^|\/)trtllm-serve$/, null, 'trtllm'],
  [/^-m$/, /^dynamo\.trtllm$/, 'trtllm-dynamo'],
  [/(^|\/)llama-server$/, null, 'llama.cpp'],
  [new RegExp(`^${SIM_PROGRAM}$`), null, 'sim'],
];

/** Images that start an engine by themselves, and take only its flags. */
const IMAGES: [RegExp, EngineKind][] = [
  [/^[^=\s]*vllm-openai[\w-]*([:@][^\s/]*)?$/, 'vllm'],
  [/^[^=\s]*llama\.cpp:server[^\s/]*$/, 'llama.cpp'],
];

/** Commands that may name an engine's program, and do not run it. */
const ONLY_NAMES =
  /^(sudo )?(echo|printf|which|type|hash|command -[vV]|test|\[|pkill|pgrep|killall|grep|ls|cp|mv|ln|rm|chmod|install|make|cmake) /;

const MAX_NESTED_SHELLS = 3;

export interface Launch {
  engine: EngineKind;
  args: CommandFlags;
  /** What the command itself sets. */
  env: Entry[];
  /** Missing where no shell reads the command. */
  assign?: (name: string, value: string) => Splice;
  /** What stands in front of the flags: wrappers, their options and the program. */
  lead: Word[];
  /** Where in `lead` the program starts. */
  programAt: number;
  /** The programs that the script runs besides engines. */
  others: string[];
}

export function scriptLaunches(text: Text, variables: ReadonlyMap<string, string>, depth = 0): Launch[] {
  const commands = commandsOf(text, variables);
  const found = commands.map((command) =>
    launchesIn(command.words, variables, depth).map((launch) =>
      withWrittenOptions(inShell(launch, command), commands),
    ),
  );
  const others = commands
    .filter((_, index) => found[index]!.length === 0 && !writtenText(commands[index]!))
    .flatMap(({ words }) => words[0]?.value ?? []);
  return found.flat().map((launch) => ({ ...launch, others: [...launch.others, ...others] }));
}

/** The launches in a container's words: its own program's, or else its image's. */
export function containerLaunches(words: Word[], env: Table, image: string | undefined): Launch[] {
  const variables = new Map(
    env.entries.map(({ name, value }) => [name, typeof value === 'string' ? value : unknownValue(name)]),
  );
  const launches = launchesIn(words, variables, 0);
  const engine = engineOfImage(image ?? '');
  return launches.length === 0 && engine && words.length > 0 ? [launchAt(engine, words, 0, 0)] : launches;
}

function launchesIn(words: Word[], variables: ReadonlyMap<string, string>, depth: number): Launch[] {
  const values = words.map(({ value }) => value);
  if (ONLY_NAMES.test(values.slice(0, 3).join(' '))) return [];
  // The last match, as a container may be named after the program that it runs.
  for (let at = values.length - 1; at >= 0; at--) {
    const program = PROGRAMS.find(
      ([first, second]) => first.test(values[at]!) && (second?.test(values[at + 1] ?? '') ?? true),
    );
    const isValue = program?.[1] === null && /^--(name|alias|served.model.name)$/.test(values[at - 1] ?? '');
    if (!program || isValue || values[at + 1] === 'disaggregated') continue;
    return [launchAt(program[2], words, at, at + (program[1] ? 2 : 1))];
  }
  const scriptAt = scriptIndex(values);
  if (scriptAt > 0 && depth < MAX_NESTED_SHELLS) {
    const lead = words.slice(0, scriptAt);
    const env = leadVariables(lead);
    const known = new Map([...variables, ...env.map(({ name, value }) => [name, value as string] as const)]);
    return scriptLaunches(words[scriptAt]!.inner(), known, depth + 1).map((launch) => ({
      ...launch,
      env: [...env, ...launch.env],
      lead: [...lead, ...launch.lead],
      programAt: lead.length + launch.programAt,
    }));
  }
  const imageAt = isContainerRun(words) ? values.findLastIndex((value) => engineOfImage(value)) : -1;
  return imageAt < 0 ? [] : [launchAt(engineOfImage(values[imageAt]!)!, words, imageAt, imageAt + 1)];
}

/** Where the script of a `sh -c` stands, or 0. */
function scriptIndex(values: string[]): number {
  const shellAt = values.findIndex((value) => /(^|\/)(ba|da|a|z)?sh$/.test(value));
  const optionAt =
    shellAt < 0 ? -1 : values.findIndex((value, at) => at > shellAt && /^-[a-z]*c[a-z]*$/.test(value));
  const scriptAt = optionAt + (values[optionAt + 1] === '--' ? 2 : 1);
  return optionAt >= 0 && scriptAt < values.length ? scriptAt : 0;
}

function launchAt(engine: EngineKind, words: Word[], programAt: number, flagsAt: number): Launch {
  const lead = words.slice(0, flagsAt);
  const args = wordFlags(adapterFor(engine), lead.at(-1), words.slice(flagsAt));
  return { engine, args, env: leadVariables(lead), lead, programAt, others: [] };
}

function engineOfImage(image: string): EngineKind | undefined {
  return IMAGES.find(([pattern]) => pattern.test(image))?.[1];
}

export function isContainerRun(words: Word[]): boolean {
  return words.some(
    ({ value }, at) => /(^|\/)(docker|podman|nerdctl)$/.test(value) && words[at + 1]?.value === 'run',
  );
}

/** The shell's variables reach a program, but not a container. */
function inShell(launch: Launch, command: ShellCommand): Launch {
  if (!isContainerRun(command.words)) {
    const assign = launch.assign ?? ((name: string, value: string) => command.assign(name, value));
    return { ...launch, env: [...command.env, ...launch.env], assign };
  }
  const run = command.words.find(({ value }) => value === 'run')!;
  return { ...launch, assign: (name, value) => run.append(['-e', `${name}=${value}`]) };
}

/** What `env` and `docker run` are told to set, pass on or unset. */
function leadVariables(lead: Word[]): Entry[] {
  const isContainer = isContainerRun(lead);
  const envAt = lead.findIndex(({ value }) => /(^|\/)env$/.test(value));
  return lead.flatMap((word, at): Entry[] => {
    const [, option = '', name, value] = /^(--env=)?([A-Za-z_]\w*)(?:=(.*))?$/s.exec(word.value) ?? [];
    const before = lead[at - 1];
    const isAfterEnv = envAt >= 0 && at > envAt;
    const isUnset = isAfterEnv && before?.value === '-u';
    const hasOption = isUnset || (isContainer && /^(-e|--env)$/.test(before?.value ?? ''));
    if (name === undefined || !(hasOption || option || (isAfterEnv && value !== undefined))) return [];
    const remove: Entry['remove'] = () => (hasOption ? before! : word).remove(word);
    const head = `${option}${name}=`;
    return [
      {
        name,
        value: value ?? (isUnset ? { unset: true } : { inherit: true }),
        offset: word.offset,
        replace: (next) =>
          value === undefined ? remove() : word.replace(head + (next as string), head.length),
        remove,
      },
    ];
  });
}
