import type { EngineAdapter } from '../engines/adapter.js';
import { baselineOf } from '../engines/config.js';
import { sameValue, workersOf } from '../study/config.js';
import type { Problem } from '../support/errors.js';
import { childrenOf, valueAt } from '../support/plain-data.js';
import { rolesIn } from './role-rules.js';
import { type Args, type FlagValue, specSchema } from './schema.js';
import { settingsIn } from './secrets.js';

const PIN = /\b(CUDA|HIP|ROCR|NVIDIA)_VISIBLE_DEVICES=(?!["']?\$)/;

/** Words of a command that would take GPUs outside the lease, or more of them than the score is divided by. */
export function* gpuProblems(input: unknown, adapter?: EngineAdapter): Iterable<Problem> {
  const commands = ['engine', ...rolesIn(input).map((role) => `engine.roles.${role}`)].map(
    (key) => `${key}.command`,
  );
  for (const key of [...commands, 'engine.docker_args']) {
    for (const [index, word] of childrenOf(valueAt(input, key))) {
      if (!PIN.test(String(word)) && !(key === 'engine.docker_args' && /^--gpus(=|$)/.test(String(word))))
        continue;
      yield {
        key: `${key}.${index}`,
        message: 'chooses GPUs, which the lease does; to keep a worker to some, give it --gpus',
      };
    }
  }
  const spec = specSchema.safeParse(input).data;
  if (!spec || !adapter) return;
  const problems = new Map<string, Problem>();
  for (const { name, args } of workersOf(baselineOf(spec))) {
    const own = spec.engine.roles?.[name]?.command;
    for (const { index, flag, value } of flagsIn(own ?? spec.engine.command ?? [], adapter)) {
      const key = `${own ? `engine.roles.${name}` : 'engine'}.command.${index}`;
      if (isHidden(adapter, flag, value, args)) problems.set(key, { key, message: hiddenFlag(flag) });
    }
  }
  yield* problems.values();
}

function flagsIn(
  command: string[],
  adapter: EngineAdapter,
): { index: number; flag: string; value: FlagValue }[] {
  // What comes before the engine's own name belongs to a wrapper, such as docker's `--device`.
  const start = command.findLastIndex((word) => word.includes(adapter.program[0]!) && !word.startsWith('-'));
  const isEngineWord = (index: number): boolean =>
    index >= start || !/(^|\/)(docker|podman|srun)$/.test(command[0]!);
  return settingsIn([...command, 'true'])
    .filter(({ index, name }) => name.startsWith('-') && isEngineWord(index))
    .map(({ index, name, value }) => {
      const [flag, meaning] = adapter.canonical(name, value);
      return { index: Math.min(index, command.length - 1), flag, value: meaning };
    });
}

function isHidden(
  { gpuFlags, fileFlag }: EngineAdapter,
  flag: string,
  value: FlagValue,
  args: Args,
): boolean {
  const isFile = flag === fileFlag && typeof value === 'string' && /\.ya?ml$/.test(value);
  return (isFile || gpuFlags.includes(flag)) && !sameValue(args[flag], value);
}

export function hiddenFlag(flag: string): string {
  return `sets ${flag}, which redline must see to count the GPUs; give it in engine.args, or in a role's args`;
}
