import type { Args, Env, Spec } from '../spec/schema.js';
import { type Config, type RoleName, rolesOf } from '../study/config.js';
import type { EngineAdapter } from './adapter.js';
import { adapterFor } from './index.js';
import { looksSecret, secretFlagVariable } from './secrets.js';

export interface ProcessPlan {
  role: RoleName;
  /** The flags that `argv` was made from, without those that redline adds. */
  args: Args;
  argv: string[];
  /** What the spec and redline set, over the host's environment. */
  env: Env;
}

/** Each process of a config as it is started, secrets included. Without `ports`, engines take their default. */
export function launchPlans(spec: Spec, config: Config, ports: number[] = []): ProcessPlan[] {
  const adapter = adapterFor(spec.engine.kind);
  const processes = rolesOf(config).flatMap((role) => Array.from({ length: role.replicas }, () => role));
  return processes.map(({ name, args, env }, index) => {
    const launch = adapter.launch(args, {
      model: spec.model.id,
      modelConfig: spec.model.config ?? null,
      port: ports[index] ?? null,
      requestMode: spec.trace.request_mode,
      readyTimeoutS: spec.engine.ready_timeout,
    });
    const argv = [...(spec.engine.command ?? adapter.program), ...launch.argv];
    return { role: name, args, argv, env: { ...launch.env, ...env } };
  });
}

/** `launchPlans` as it may be shown and stored: each secret is replaced by a variable's name. */
export function processPlans(spec: Spec, config: Config, ports: number[] = []): ProcessPlan[] {
  return launchPlans(spec, withoutSecrets(adapterFor(spec.engine.kind), config), ports);
}

/** The command to deploy, one line for each process. It reads its secrets from the shell's variables. */
export function shellCommand(spec: Spec, config: Config): string {
  const adapter = adapterFor(spec.engine.kind);
  // A deployed engine must compute its prompts, whatever stood in for that while decoding was measured.
  const deployed: Spec = { ...spec, trace: { ...spec.trace, request_mode: 'chat' } };
  return processPlans(deployed, config)
    .map(({ args, argv, env }) => {
      const secrets = Object.keys(args).flatMap((flag) => secretFlagVariable(adapter, flag) ?? []);
      const words = argv.map((word) =>
        secrets.some((name) => word === `$${name}`) ? `"${word}"` : quote(word),
      );
      return [...shellEnv(env), ...words].join(' ');
    })
    .join('\n');
}

function withoutSecrets(adapter: EngineAdapter, config: Config): Config {
  const hide = <T extends { args: Args; env: Env }>(owner: T): T => ({
    ...owner,
    args: mapValues(owner.args, (value, flag) => {
      const variable = secretFlagVariable(adapter, flag);
      return variable && value !== null && typeof value !== 'boolean' ? `$${variable}` : value;
    }),
    env: mapValues(owner.env, (value, name) =>
      looksSecret(name) && typeof value === 'string' && value !== '' ? { from_env: name } : value,
    ),
  });
  return { ...hide(config), roles: mapValues(config.roles, hide) };
}

function mapValues<T>(record: Record<string, T>, change: (value: T, key: string) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

function shellEnv(env: Env): string[] {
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
