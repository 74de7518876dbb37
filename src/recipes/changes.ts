import { wordOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import type { FlagValue } from '../spec/schema.js';
import { isKnob, parseKnob } from '../study/config.js';
import { InputError } from '../support/errors.js';
import { isMap } from '../support/plain-data.js';
import { BLOCKS, partsOf, type Deployment } from './deployment.js';
import { canonicalFlags, plainName } from './flags.js';

/**
 * New values by knob, where `null` removes. A knob is `args.X` or `env.Y` for every engine role, either of those
 * after a role or a block (`decode.env.Y`, `frontend.args.X`), or a role's `replicas`.
 */
export type Changes = Record<string, FlagValue>;

/** One value to write, in the part at an index of `partsOf`. */
export interface Step {
  part: number;
  section: 'args' | 'env';
  name: string;
  value: FlagValue;
}

/** Like `parseKnob`, with blocks beside roles. Throws an InputError for what is no knob. */
export function parseChange(knob: string): {
  owner?: string;
  section: 'args' | 'env' | 'replicas';
  name: string;
} {
  const block = BLOCKS.find((one) => knob.startsWith(`${one}.`));
  const rest = block ? knob.slice(block.length + 1) : knob;
  const { role, section, name } = parseKnob(rest);
  if (!isKnob(rest) || (block && role) || (section === 'env' && !/^[A-Za-z_]\w*$/.test(name))) {
    const message =
      'expected args.FLAG or env.NAME, perhaps after a role, frontend or benchmark; or ROLE.replicas';
    throw new InputError([{ key: knob.split('=')[0], message }]);
  }
  return { owner: block ?? role, section, name };
}

/** A role's own value wins over one for all roles. */
export function stepsFor(deployment: Deployment, changes: Changes): Step[] {
  const parsed = Object.entries(changes).map(([knob, value]) => ({ ...parseChange(knob), value }));
  const steps = new Map<string, Step>();
  for (const { owner, section, ...change } of parsed.toSorted(
    (a, b) => Number(!!a.owner) - Number(!!b.owner),
  )) {
    for (const [part, { name: partName }] of partsOf(deployment).entries()) {
      const isEngine = part < deployment.groups.length;
      if (section === 'replicas' || !(owner ? owner === partName : isEngine)) continue;
      const flags = isEngine
        ? canonicalFlags(adapterFor(deployment.engine), change.name, change.value)
        : [plainName(change.name, change.value)];
      for (const [name, value] of section === 'args'
        ? flags
        : [[change.name, variableValue(change.value)] as const]) {
        // An adapter may read a null as a value; here it always removes.
        steps.set(`${part}.${section}.${name}`, {
          part,
          section,
          name,
          value: change.value === null ? null : value,
        });
      }
    }
  }
  return [...steps.values()];
}

/** A file leaves a variable to the host by not naming it. */
function variableValue(value: FlagValue): FlagValue {
  if (isMap(value)) return 'from_env' in value ? value : null;
  return value === null ? null : wordOf(value);
}
