import type { EngineAdapter } from '../engines/adapter.js';
import { GPU_VARIABLE } from '../engines/command.js';
import { canonicalKnobs } from '../engines/config.js';
import { countOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import { parseKnob } from '../study/config.js';
import type { Problem } from '../support/errors.js';
import { childrenOf, isMap, valueAt } from '../support/plain-data.js';
import { gpuProblems } from './gpu-rules.js';
import { counterProblems, roleProblems, rolesIn } from './role-rules.js';
import { env, ENGINE_KINDS, MAX_REPLICAS, type FlagValue } from './schema.js';
import { holdsSecret, isWrittenOut, settingsIn } from './secrets.js';

/** The adapter that unparsed input names, if it names one. */
export function adapterNamedBy(input: unknown): EngineAdapter | undefined {
  const kind = ENGINE_KINDS.find((known) => known === valueAt(input, 'engine.kind'));
  return kind && adapterFor(kind);
}

/** A flag or a variable, with every value that the spec gives it at `key`. */
interface Setting {
  key: string;
  knob: string;
  values: FlagValue[];
}

/** Problems with the flags, the variables and the space. No message repeats a value, which may be a secret. */
export function* engineProblems(input: unknown): Iterable<Problem> {
  const adapter = adapterNamedBy(input);
  const read = (map: string, prefix: string, isSpace = false): Setting[] => {
    const entries = valueAt(input, map);
    return childrenOf(isMap(entries) ? entries : {}).map(([name, value]) => {
      const values = (isSpace && Array.isArray(value) ? value : [value]) as FlagValue[];
      return { key: `${map}.${name}`, knob: knobOf(prefix + name, values[0] ?? null, adapter), values };
    });
  };
  const owners = [
    { key: 'engine', knob: '' },
    ...rolesIn(input).map((role) => ({ key: `engine.roles.${role}`, knob: `${role}.` })),
  ];
  const flags = owners.flatMap(({ key, knob }) => read(`${key}.args`, `${knob}args.`));
  const variables = owners.flatMap(({ key, knob }) => read(`${key}.env`, `${knob}env.`));
  const evaluations = childrenOf(valueAt(input, 'quality')).map(([index]) => `quality.${index}`);
  variables.push(...evaluations.flatMap((key) => read(`${key}.env`, 'env.')));
  const space = read('search.space', '', true);
  yield* doubles(flags);
  yield* doubles(space);
  for (const setting of [...flags, ...variables, ...space]) {
    const message = secretMessage(setting, adapter) ?? nameMessage(setting);
    if (message) yield { key: setting.key, message };
  }
  for (const setting of space) {
    const message = spaceMessage(setting, input);
    if (message) yield { key: setting.key, message };
  }
  const commands = [...owners.map(({ key }) => key), ...evaluations].map((key) => `${key}.command`);
  for (const key of [...commands, 'engine.docker_args']) {
    yield* commandSecrets(key, valueAt(input, key), adapter);
  }
  yield* roleProblems(input, adapter);
  yield* counterProblems(input);
  yield* gpuProblems(input, adapter);
  if (holdsSecret('', valueAt(input, 'model.id'))) yield { key: 'model.id', message: refusal('NAME') };
}

function knobOf(name: string, value: FlagValue, adapter?: EngineAdapter): string {
  return (adapter && Object.keys(canonicalKnobs(adapter.kind, { [name]: value }))[0]) ?? name;
}

function* doubles(settings: Setting[]): Iterable<Problem> {
  const firstKeys = new Map<string, string>();
  for (const { key, knob } of settings) {
    const first = firstKeys.get(knob);
    if (first) yield { key, message: `the same flag as ${first}, spelled another way; keep one` };
    else firstKeys.set(knob, key);
  }
}

function secretMessage({ knob, values }: Setting, adapter?: EngineAdapter): string | undefined {
  const { section, name } = parseKnob(knob);
  if (section === 'env') return holdsSecret(name, values) ? refusal(name) : undefined;
  const variable = variableFor(name, adapter);
  if (values.some((value) => isMap(value) && 'from_env' in value)) {
    return `from_env works only for variables; ${useVariable(variable)}`;
  }
  return isSecretFlag(name || knob, values, adapter) ? refusal(variable) : undefined;
}

function isSecretFlag(flag: string, values: FlagValue[], adapter?: EngineAdapter): boolean {
  return holdsSecret(flag, values) || (!!adapter?.secretFlags.includes(flag) && values.some(isWrittenOut));
}

function* commandSecrets(key: string, command: unknown, adapter?: EngineAdapter): Iterable<Problem> {
  const words = Array.isArray(command) ? command.map((word) => (isWrittenOut(word) ? String(word) : '')) : [];
  const problems = new Map<number, Problem>();
  for (const { index, name, value } of settingsIn(words)) {
    const isFlag = name.startsWith('-');
    const flag = isFlag && adapter ? adapter.canonical(name, value)[0] : name;
    if (!isSecretFlag(flag, [value], adapter)) continue;
    const message = refusal(isFlag ? variableFor(flag, adapter) : name || 'NAME');
    problems.set(index, { key: `${key}.${index}`, message });
  }
  yield* problems.values();
}

function variableFor(flag: string, adapter?: EngineAdapter): string {
  if (flag === adapter?.secretFlags[0]) return adapter.apiKeyVariable;
  return flag === 'hf-token' ? 'HF_TOKEN' : 'NAME';
}

function refusal(variable: string): string {
  return `looks like a secret, which Temporal would keep in its history; ${useVariable(variable)}`;
}

function useVariable(variable: string): string {
  return `set it on the host, and write ${variable}: { from_env: ${variable} } under engine.env`;
}

function nameMessage({ key, knob }: Setting): string | undefined {
  if (parseKnob(knob).section !== 'args' || !/[\s=]|\.-*$/.test(key)) return undefined;
  return 'a key is the name of one flag; put its value after the colon';
}

function spaceMessage({ knob, values }: Setting, input: unknown): string | undefined {
  const { role, section, name } = parseKnob(knob);
  const written = rolesIn(input);
  const roles = written.includes('prefill') ? ['prefill', 'decode', 'router'] : ['server', ...written];
  if (role && !roles.includes(role)) return `the engine has no ${role} role`;
  if (section === 'replicas' && role === 'router') return 'there is one router';
  if (
    section === 'replicas' &&
    role &&
    !values.every((value) => (countOf(value) ?? Infinity) <= MAX_REPLICAS)
  ) {
    return `expected whole numbers from 1 to ${MAX_REPLICAS}`;
  }
  if (section === 'env' && GPU_VARIABLE.test(name))
    return 'each process sees the GPUs that are leased for it';
  if (section === 'env' && values.some((value) => !env.safeParse({ [name]: value ?? '' }).success)) {
    return 'expected a variable name after "env.", and values as under engine.env';
  }
  return undefined;
}
