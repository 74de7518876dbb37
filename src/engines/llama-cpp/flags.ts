import type { Args, FlagValue } from '../../spec/schema.js';
import { aliasMap, asBoolean, asNumber, dashed, itemsOf, plainFlag, wordOf, wordSet } from '../flags.js';

export const SLOTS = 'parallel';
export const CONTEXT = 'ctx-size';
export const UNIFIED = 'kv-unified';
export const BATCH = 'batch-size';
export const UBATCH = 'ubatch-size';

const ALIASES = aliasMap({
  [SLOTS]: 'np',
  [CONTEXT]: 'c',
  [UNIFIED]: 'kvu',
  [`no-${UNIFIED}`]: 'no-kvu',
  [BATCH]: 'b',
  [UBATCH]: 'ub',
  model: 'm',
  'model-url': 'mu',
  'model-draft': 'md',
  'docker-repo': 'dr',
  'hf-repo': 'hf hfr',
  'hf-file': 'hff',
  'hf-token': 'hft',
  alias: 'a',
  threads: 't',
  'threads-batch': 'tb',
  'n-predict': 'n predict',
  'n-gpu-layers': 'ngl gpu-layers',
  'flash-attn': 'fa',
  'cache-type-k': 'ctk',
  'cache-type-v': 'ctv',
  'cache-ram': 'cram',
  device: 'dev',
  'split-mode': 'sm',
  'tensor-split': 'ts',
  'main-gpu': 'mg',
  'override-tensor': 'ot',
  'cpu-moe': 'cmoe',
  'n-cpu-moe': 'ncmoe',
  'cont-batching': 'cb',
  'no-cont-batching': 'nocb',
  'kv-offload': 'kvo',
  'no-kv-offload': 'nkvo',
  timeout: 'to',
  seed: 's',
  verbose: 'v',
  fit: 'fit',
});

const NUMBERS = new Set([SLOTS, CONTEXT, BATCH, UBATCH, 'port']);

/** Listed, as not every `--no-x` is the opposite of an `--x`: `--no-host` has nothing to do with `--host`. */
const NEGATABLE = wordSet(`${UNIFIED} cont-batching cache-prompt cache-idle-slots context-shift kv-offload
  op-offload mmap direct-io repack warmup jinja slots webui ui perf escape prefill-assistant mmproj-offload`);
const WITHOUT_OPPOSITE = wordSet(
  'metrics props mlock offline swa-full cpu-moe verbose reuse-port log-disable',
);
const ON_OR_OFF = wordSet('flash-attn fit reasoning log-colors');

export function canonical(key: string, typed: FlagValue): [string, FlagValue] {
  const [flag, value] = plainFlag(key, typed, ALIASES);
  const asSwitch = asBoolean(value);
  const opposite = /^no-(.+)/.exec(flag)?.[1] ?? '';
  if (NEGATABLE.has(opposite)) return [opposite, asSwitch === null ? null : !asSwitch];
  if (NEGATABLE.has(flag) || WITHOUT_OPPOSITE.has(flag)) return [flag, asSwitch];
  if (ON_OR_OFF.has(flag) && typeof asSwitch === 'boolean') return [flag, asSwitch ? 'on' : 'off'];
  return [flag, NUMBERS.has(flag) ? asNumber(value) : value];
}

export function render(args: Args): string[] {
  return Object.entries(args).flatMap(([flag, value]) => {
    if (value === true) return [dashed(flag)];
    // Older builds refuse `--no-kv-unified`, and it changes nothing: only automatic slots turn that on, and always do.
    if (value === false && flag === UNIFIED) return [];
    if (value === false) return WITHOUT_OPPOSITE.has(flag) || /^(no)?-/.test(flag) ? [] : [`--no-${flag}`];
    if (!Array.isArray(value)) return [dashed(flag), wordOf(value)];
    return value.length > 0 ? [dashed(flag), itemsOf(value).join(',')] : [];
  });
}
