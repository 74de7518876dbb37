import type { Args, Env, Spec } from '../spec/schema.js';
import { holdsSecret } from '../spec/secrets.js';
import { type Config, processesOf, type RoleName } from '../study/config.js';
import type { Endpoint, EngineAdapter, Invocation, LaunchContext, Router } from './adapter.js';
import { bind, fromHost, HOST_NAMESPACES, variables, withLinkedFiles } from './container.js';
import { exampleEndpoints } from './endpoints.js';
import { renderPlain, wordOf } from './flags.js';
import { adapterFor } from './index.js';
import { filledValues, filledWords, type Placeholders, placeholdersOf } from './placeholders.js';
import { nodeOf, type Seat } from './seats.js';
import { secretFlagVariable } from './secrets.js';

/** The lease decides which GPUs a process sees. */
export const GPU_VARIABLE = /^(CUDA|HIP|ROCR|NVIDIA)_VISIBLE_DEVICES$/;

export interface ProcessPlan {
  role: RoleName;
  /** From 0, within its role. */
  replica: number;
  /** Set, from 1, for each further host's share of a process that spans hosts. Such a share takes no requests. */
  follower?: number;
  /** The flags that `argv` was made from, without those that redline adds. */
  args: Args;
  argv: string[];
  /** What the spec and redline set, over the host's environment. */
  env: Env;
  /** A file that `argv` names, to be written first. */
  options?: Invocation['options'] & { path: string };
  readyWhen?: Router['readyWhen'];
  placeholders: Placeholders;
}

/** Where a config is launched. It is all that a process needs to know of the others, on whatever host they are. */
export interface Venue {
  /** One for each of `processesOf(config)`, or of `seats`. */
  endpoints: Endpoint[];
  /** Only on several hosts. There is then a plan for each. */
  seats?: Seat[];
  /** `{trial_dir}`. */
  folder: string;
}

/**
 * Each process of a config as it is started, secrets included. Without a venue, a lone server keeps the engine's
 * default port, and several processes get example ports.
 */
export function launchPlans(spec: Spec, config: Config, venue?: Venue): ProcessPlan[] {
  const adapter = adapterFor(spec.engine.kind);
  const seats = venue?.seats;
  const whole = processesOf(config);
  const processes = seats?.map(({ process }) => whole[process]!) ?? whole;
  const { endpoints, folder } = venue ?? { endpoints: exampleEndpoints(adapter, config), folder: '.' };
  const workers = processes.flatMap(({ role }, at) =>
    role === 'router' || seats?.[at]!.rank ? [] : { role, ...endpoints[at]! },
  );
  return processes.flatMap((process, at) => {
    const { host, port, side_port } = endpoints[at]!;
    const node = seats && nodeOf(seats[at]!, seats);
    return planOf(spec, process, {
      model: spec.model.id,
      modelConfig: spec.model.config ?? null,
      role: process.role,
      host,
      port: venue || processes.length > 1 ? port : null,
      sidePort: node?.head.sidePort ?? side_port,
      node,
      workers,
      folder,
      optionsPath: `${folder}/${process.role}-${process.replica}.yaml`,
      requestMode: spec.trace.request_mode,
      readyTimeoutS: spec.engine.ready_timeout,
    });
  });
}

/** None for a router that the engine does not have, which `illegalReasons` reports. */
function planOf(
  spec: Spec,
  process: ReturnType<typeof processesOf>[number],
  context: LaunchContext,
): ProcessPlan[] {
  const { role, replica } = process;
  const placeholders = placeholdersOf(context, replica);
  const args = filledValues(process.args, placeholders);
  const start = startOf(spec, args, context);
  if (!start) return [];
  const { program, argv, env, options, readyWhen } = start;
  const own = Object.entries(filledValues(process.env, placeholders)).filter(
    ([name]) => !GPU_VARIABLE.test(name),
  );
  return [
    {
      role,
      replica,
      ...(context.node?.rank ? { follower: context.node.rank } : {}),
      args,
      argv: [...filledWords(program, placeholders), ...argv],
      env: { ...env, ...Object.fromEntries(own) },
      ...(options && { options: { ...options, path: context.optionsPath } }),
      ...(readyWhen && { readyWhen }),
      placeholders,
    },
  ];
}

/** A router with a command of its own is a program that redline knows nothing of, so it gets only its own flags. */
function startOf({ engine }: Spec, args: Args, context: LaunchContext): Router | null {
  const adapter = adapterFor(engine.kind);
  const command = engine.roles?.[context.role]?.command;
  if (context.role !== 'router') {
    return { program: command ?? engine.command ?? adapter.program, ...adapter.launch(args, context) };
  }
  const standard = adapter.router(args, context);
  return command ? { program: command, argv: renderPlain(args), env: standard?.env ?? {} } : standard;
}

/** `launchPlans` as it may be shown and stored: each secret is replaced by a variable's name. */
export function processPlans(spec: Spec, config: Config, venue?: Venue): ProcessPlan[] {
  return launchPlans(spec, withoutSecrets(adapterFor(spec.engine.kind), config), venue);
}

/** The command to deploy, one line for each process. It reads its secrets from the shell's variables. */
export function shellCommand(spec: Spec, config: Config): string {
  const adapter = adapterFor(spec.engine.kind);
  // A deployed engine must compute its prompts, whatever stood in for that while decoding was measured.
  const deployed: Spec = { ...spec, trace: { ...spec.trace, request_mode: 'chat' } };
  return processPlans(deployed, config)
    .map((plan) => {
      const { args, argv, env, options } = plan;
      const secrets = Object.keys(args).flatMap((flag) => secretFlagVariable(adapter, flag) ?? []);
      const words = argv.map((word) =>
        secrets.some((name) => word === `$${name}`) ? `"${word}"` : quote(word),
      );
      const line = spec.engine.image ? inContainer(spec, plan, words) : [...shellEnv(env), ...words];
      return withOptions(line.join(' '), options);
    })
    .join('\n');
}

/** No file is looked at here, so one that a process reads is known by its name. */
const INPUT_FILE = /^\/.*\.(py|sh|jinja|json|ya?ml|gguf)$/;

/** `words` are the plan's, quoted for a shell. */
function inContainer(
  { engine, model }: Spec,
  plan: ProcessPlan,
  [program = '', ...rest]: string[],
): string[] {
  const { role, args, argv, env, options } = plan;
  const modelId = wordOf(args.model ?? args['model-path'] ?? model.id);
  const files = argv.slice(1).filter((word) => INPUT_FILE.test(word));
  // A GGUF file may have further parts beside it.
  const paths = [modelId, ...files].map((path) => withLinkedFiles(path.replace(/\/[^/]+\.gguf$/, '')));
  const mounts = [...new Set(paths)]
    .filter((path) => path.startsWith('/'))
    .flatMap((path) => bind(path, true));
  const gpus = role === 'router' ? [] : ['--gpus', 'all'];
  return [
    ...shellEnv(fromHost(env)),
    ...['docker', 'run', '--rm', '--init', ...HOST_NAMESPACES, ...gpus, ...mounts, ...variables(env)].map(
      quote,
    ),
    // Its options, and files that its processes share, are in the current folder.
    ...(options || adapterFor(engine.kind).sharesFiles ? ['--volume "$PWD:$PWD" --workdir "$PWD"'] : []),
    ...(engine.docker_args ?? []).map(quote),
    ...['--entrypoint', program, quote(engine.image!), ...rest],
  ];
}

/** JSON is YAML too. A shell cannot merge two files, so that is left to the reader. */
function withOptions(command: string, options: ProcessPlan['options']): string {
  if (!options) return command;
  const [path, json] = [quote(options.path), JSON.stringify(options.data)];
  if (options.base === null) return `printf %s ${quote(json)} > ${path} && ${command}`;
  return `${command} # ${path} is ${JSON.stringify(options.base)} with ${json} on top`;
}

function withoutSecrets(adapter: EngineAdapter, config: Config): Config {
  const hide = <T extends { args: Args; env: Env }>(owner: T): T => ({
    ...owner,
    args: mapValues(owner.args, (value, flag) => {
      const variable = secretFlagVariable(adapter, flag);
      return variable && value !== null && typeof value !== 'boolean' ? `$${variable}` : value;
    }),
    env: mapValues(owner.env, (value, name) =>
      typeof value === 'string' && holdsSecret(name, value) ? { from_env: name } : value,
    ),
  });
  return { ...hide(config), roles: mapValues(config.roles, hide) };
}

function mapValues<T>(record: Record<string, T>, change: (value: T, key: string) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** The words in front of a program that give it these variables. */
export function shellEnv(env: Env): string[] {
  const unset: string[] = [];
  const set: string[] = [];
  for (const [name, value] of Object.entries(env)) {
    if (typeof value !== 'object') set.push(`${name}=${quote(String(value))}`);
    else if ('unset' in value) unset.push('-u', name);
    else if ('from_env' in value) set.push(`${name}=${expansion(value.from_env)}`);
  }
  return unset.length > 0 ? ['env', ...unset, ...set] : set;
}

function expansion(variable: string): string {
  return /^[A-Za-z_]\w*$/.test(variable) ? `"$${variable}"` : `"$(printenv ${quote(variable)})"`;
}

/** One word for a POSIX shell. */
export function quote(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
