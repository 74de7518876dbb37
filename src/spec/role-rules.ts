import type { EngineAdapter } from '../engines/adapter.js';
import { launchPlans } from '../engines/command.js';
import { baselineOf } from '../engines/config.js';
import type { RoleName } from '../study/config.js';
import { messageOf, type Problem } from '../support/errors.js';
import { childrenOf, isMap, valueAt } from '../support/plain-data.js';
import { ROLE_NAMES, specSchema } from './schema.js';

// Like the other rules, these read the input as it was written.

export function rolesIn(input: unknown): RoleName[] {
  return ROLE_NAMES.filter((name) => valueAt(input, `engine.roles.${name}`) !== undefined);
}

export function* roleProblems(input: unknown, adapter?: EngineAdapter): Iterable<Problem> {
  const message = splitMessage(input, adapter);
  if (message) yield { key: 'engine.roles', message };
  else yield* routerProblems(input);
  for (const role of rolesIn(input)) {
    const program = childrenOf(valueAt(input, `engine.roles.${role}.command`))[0]?.[1];
    if (typeof program === 'string' && /^$|^[^/{].*\//.test(program)) {
      yield {
        key: `engine.roles.${role}.command.0`,
        message: 'must name a program on the PATH, or by its absolute path',
      };
    }
  }
  if (valueAt(input, 'engine.docker_args') !== undefined && valueAt(input, 'engine.image') === undefined) {
    yield { key: 'engine.docker_args', message: 'has no effect without engine.image' };
  }
}

function splitMessage(input: unknown, adapter?: EngineAdapter): string | undefined {
  const has = (role: RoleName): boolean => rolesIn(input).includes(role);
  if (!has('prefill') && !has('decode')) return undefined;
  if (has('server')) return 'has either a server role, or prefill and decode';
  if (valueAt(input, 'trace.request_mode') === 'decode_only') {
    return 'decode_only computes no prompt, so it has no split: give the flags of the decoders in engine.args';
  }
  if (has('prefill') !== has('decode'))
    return 'needs both prefill and decode; write {} for a role with no settings';
  return adapter && !adapter.splits ? `${adapter.kind} cannot split prefill and decode` : undefined;
}

function* routerProblems(input: unknown): Iterable<Problem> {
  const spec = specSchema.safeParse(input).data;
  const baseline = spec && baselineOf(spec);
  if (!baseline?.roles.router) return;
  const [key, router] = ['engine.roles.router', spec!.engine.roles?.router];
  if (baseline.roles.router.replicas > 1) yield { key: `${key}.replicas`, message: 'there is one router' };
  if (launchPlans(spec!, baseline).at(-1)?.role !== 'router') {
    yield {
      key: `${key}.command`,
      message: `is required: ${spec!.engine.kind} has no router for whole servers`,
    };
  }
  if (
    router?.command &&
    baseline.roles.router.args.port == null &&
    !JSON.stringify(router).includes('{port}')
  ) {
    yield {
      key: `${key}.command`,
      message: 'must be told where to listen: put {port} in it, or in its args or env',
    };
  }
}

export function* counterProblems(input: unknown): Iterable<Problem> {
  const names = new Set<unknown>();
  const counters = valueAt(input, 'engine.counters');
  for (const [index, counter] of childrenOf(Array.isArray(counters) ? counters : [])) {
    if (!isMap(counter)) continue;
    const message = names.has(counter.name)
      ? 'another counter has this name'
      : counterMessage(counter, input);
    if (message) yield { key: `engine.counters.${index}`, message };
    names.add(counter.name);
  }
}

function counterMessage(counter: Record<string, unknown>, input: unknown): string | undefined {
  const { role, log, file, metric, where, sum, at_least, at_most, never } = counter;
  const spec = specSchema.safeParse(input).data;
  if ([log, file, metric].filter((source) => source !== undefined).length !== 1)
    return 'needs exactly one of log, file and metric';
  if (spec && typeof role === 'string' && !(role in baselineOf(spec).roles))
    return `the engine has no ${role} role`;
  if (where !== undefined && log !== undefined)
    return '`where` picks rows of a file or series of a metric, not log lines';
  if (sum !== undefined && file === undefined) return '`sum` names a field of the rows of a file';
  if (Number(at_least) > Number(never ? 0 : at_most)) return 'no count can meet these expectations';
  if (typeof file === 'string' && !/^(\/|\{trial_dir\})/.test(file))
    return 'its file must be an absolute path, or start with {trial_dir}';
  try {
    if (typeof log === 'string') new RegExp(log);
  } catch (error) {
    return `its log pattern is a regular expression: ${messageOf(error)}`;
  }
  return undefined;
}
