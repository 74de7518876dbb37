import { constants } from 'node:fs';
import { access, stat } from 'node:fs/promises';
import { delimiter, resolve } from 'node:path';
import { SIM_PROGRAM, SIM_ROUTER } from '../../engines/sim.js';
import type { EngineAdapter } from '../../engines/adapter.js';
import type { ProcessPlan } from '../../engines/command.js';
import { itemsOf } from '../../engines/flags.js';
import { secretFlagVariable } from '../../engines/secrets.js';
import type { Env } from '../../spec/schema.js';
import { holdsSecret } from '../../spec/secrets.js';
import { builtFile } from '../../system/paths.js';

const BUILT_IN = new Map([
  [SIM_PROGRAM, 'sim/main.js'],
  [SIM_ROUTER, 'sim/router-main.js'],
]);

/** A plan's command on this host. */
export function hostArgv(argv: string[]): string[] {
  const script = BUILT_IN.get(argv[0] ?? '');
  return script ? [process.execPath, builtFile(script), ...argv.slice(1)] : argv;
}

/** The file that would be started under this name, in this environment. */
export async function findProgram(name: string, env: NodeJS.ProcessEnv): Promise<string | null> {
  const folders = name.includes('/') ? ['.'] : (env.PATH ?? '').split(delimiter);
  for (const file of folders.map((folder) => resolve(folder, name))) {
    const isProgram = await access(file, constants.X_OK).then(
      async () => (await stat(file)).isFile(),
      () => false,
    );
    if (isProgram) return file;
  }
  return null;
}

/** A process's whole environment: the plan's variables over the host's. */
export function hostEnvironment(env: Env): NodeJS.ProcessEnv {
  const result = { ...process.env };
  for (const [name, value] of Object.entries(env)) {
    if (typeof value !== 'object') result[name] = String(value);
    else if ('from_env' in value) result[name] = process.env[value.from_env];
    else if ('unset' in value) delete result[name];
  }
  return result;
}

/** The variables that `from_env` names and this host lacks. */
export function missingVariables(env: Env): string[] {
  return [...sources(env).values()].filter((source) => process.env[source] === undefined);
}

/** What a plan sets, as it may be stored: a value from the host's environment appears by its name. */
export function shownEnvironment(env: Env): Record<string, string> {
  const shown: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (typeof value !== 'object') shown[name] = String(value);
    else if ('from_env' in value) shown[name] = `$${value.from_env}`;
  }
  return shown;
}

/** The key that requests must carry, if the engine asks for one. */
export function apiKeyOf(adapter: EngineAdapter, plan: ProcessPlan): string | null {
  const byFlag = [plan.args[adapter.secretFlags[0] ?? '']].flat()[0];
  const keys = byFlag ?? hostEnvironment(plan.env)[adapter.apiKeyVariable];
  return itemsOf(keys)[0] || null;
}

/** Every value that must stay out of this process's log. */
export function secretsOf(adapter: EngineAdapter, plan: ProcessPlan): string[] {
  const fromHost = sources(plan.env);
  const inVariables = Object.entries(hostEnvironment(plan.env))
    .filter(([name, value]) => fromHost.has(name) || holdsSecret(name, value))
    .flatMap(([name, value = '']) => (name === adapter.apiKeyVariable ? itemsOf(value) : value));
  const inFlags = Object.entries(plan.args)
    .filter(([flag]) => secretFlagVariable(adapter, flag))
    .flatMap(([, value]) => itemsOf(value));
  // Hiding every `1` or `true` would garble the log, and give the value away.
  return [...inVariables, ...inFlags].filter((value) => !/^(.{0,3}|true|false|\d{4,5})$/i.test(value));
}

export function redact(text: string, secrets: string[]): string {
  return secrets
    .toSorted((a, b) => b.length - a.length)
    .reduce((hidden, secret) => hidden.replaceAll(secret, '[redacted]'), text);
}

/** Each `from_env` variable, with the host's variable that it is read from. */
function sources(env: Env): Map<string, string> {
  return new Map(
    Object.entries(env).flatMap(([name, value]) =>
      typeof value === 'object' && 'from_env' in value ? [[name, value.from_env]] : [],
    ),
  );
}
