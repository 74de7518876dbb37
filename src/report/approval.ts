import { processPlans, quote } from '../engines/command.js';
import { programsOf } from '../engines/roles.js';
import type { Spec } from '../spec/schema.js';
import type { Config } from '../study/config.js';
import { spelledOut } from './text.js';

/** All that an approval allows. Nothing is dropped from it: control characters are spelled out. */
export function renderApproval(spec: Spec, configs: Config[]): string {
  const processes = configs.flatMap((config) => processPlans(spec, config));
  const launches = processes.flatMap(({ argv, env, options }) => [
    `command  ${argv.map(quote).join(' ')}`,
    ...(options ? [`  file   ${JSON.stringify(options)}`] : []),
    ...Object.entries(env).map(([name, value]) => `  env    ${name}=${JSON.stringify(value)}`),
  ]);
  const space = spec.search.space
    ? Object.entries(spec.search.space).map(([knob, values]) => `search   ${knob}: ${JSON.stringify(values)}`)
    : [`search   the flags of redline's default space for ${spec.engine.kind}`];
  const rest = Object.entries(programsOf(spec)).map(
    ([key, value]) => `with     ${key}: ${JSON.stringify(value)}`,
  );
  return [...launches, ...rest, ...space].map(spelledOut).join('\n');
}
