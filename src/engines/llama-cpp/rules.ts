import type { Args } from '../../spec/schema.js';
import type { Space } from '../../study/config.js';
import type { Layout, Setting } from '../adapter.js';
import { countOf, itemsOf, notCounts, setFlags, wordOf } from '../flags.js';
import { ladder, spaceOf } from '../space.js';
import { BATCH, canonical, CONTEXT, SLOTS, UBATCH, UNIFIED } from './flags.js';

const AUTO_SLOTS = 4;
const MAX_SLOTS = 256;
/** The engine rounds each slot's context up to a multiple of this. */
const CONTEXT_PADDING = 256;

export function slots(args: Args): number {
  return countOf(args[SLOTS]) ?? AUTO_SLOTS;
}

function hasAutoSlots(args: Args): boolean {
  return countOf(args[SLOTS]) === null;
}

export function defaults(args: Args, { model }: Setting): Args {
  return setFlags({
    [SLOTS]: AUTO_SLOTS,
    [UNIFIED]: hasAutoSlots(args),
    [CONTEXT]: model?.max_context ?? null,
    [BATCH]: 2048,
    [UBATCH]: 512,
    'cache-prompt': true,
    'cont-batching': true,
    'flash-attn': 'auto',
  });
}

/** Automatic slots share one cache. Naming any number of slots would, unasked, cut it into parts. */
export function pins(baseline: Args): Args {
  return hasAutoSlots(baseline) ? { [UNIFIED]: true } : {};
}

/** It spreads over every GPU that it sees, so it is shown only those that the user asked for. */
export function gpus(args: Args, { spec }: Setting): number {
  if (args['split-mode'] === 'none') return (countOf(args['main-gpu']) ?? 0) + 1;
  const named = Math.max(
    itemsOf(args.device).length,
    itemsOf(args['tensor-split']).join('/').split('/').length,
  );
  return args.device == null && args['tensor-split'] == null ? (spec?.hardware.gpus ?? 1) : named;
}

const KV_ELEMENT_BYTES: Record<string, number> = { f32: 4, q8_0: 34 / 32, q4_0: 18 / 32 };

export function layout(args: Args, setting: Setting): Layout {
  const all = { ...defaults(args, setting), ...setFlags(args) };
  const used = args['split-mode'] === 'none' ? 1 : gpus(args, setting);
  const tp = args['split-mode'] === 'row' || args['split-mode'] === 'tensor' ? used : 1;
  const bytes = (flag: string): number => KV_ELEMENT_BYTES[wordOf(all[flag] ?? '')] ?? 2;
  return {
    tp,
    dp: 1,
    pp: used / tp,
    expertGpus: tp,
    ep: 1,
    maxSequences: slots(args),
    maxBatchedTokens: countOf(all[BATCH]),
    memory: null,
    kvElementBytes: (bytes('cache-type-k') + bytes('cache-type-v')) / 2,
    prefixCache: all['cache-prompt'] === true,
  };
}

/** Into how many equal parts the context is cut. */
function contextParts(args: Args): number {
  return hasAutoSlots(args) || args[UNIFIED] === true ? 1 : slots(args);
}

function wholeContext(args: Args, { model }: Setting): number | null {
  return countOf(args[CONTEXT]) ?? model?.max_context ?? null;
}

export function contextTokens(args: Args, setting: Setting): number | null {
  const whole = wholeContext(args, setting);
  if (whole === null) return null;
  const perSlot = Math.ceil(Math.floor(whole / contextParts(args)) / CONTEXT_PADDING) * CONTEXT_PADDING;
  return Math.min(perSlot, setting.model?.max_context ?? Infinity);
}

export function illegal(args: Args, setting: Setting): string[] {
  const faults = notCounts(args, args[SLOTS] === -1 ? [BATCH] : [SLOTS, BATCH]);
  if (slots(args) > MAX_SLOTS)
    faults.push(`${SLOTS} ${slots(args)} is above the limit of ${MAX_SLOTS} slots`);
  if (/^i?q\d/.test(wordOf(args['cache-type-v'] ?? '')) && args['flash-attn'] === 'off') {
    faults.push('a quantized cache-type-v needs flash-attn');
  }
  return [...faults, ...splitFaults(args, setting)];
}

/** The engine would start, and then refuse long prompts and cut long replies short. */
function splitFaults(args: Args, setting: Setting): string[] {
  const parts = contextParts(args);
  if (parts === 1 || !setting.trace) return [];
  const longest = Math.max(...setting.trace.windows.map((window) => window.max_total_tokens));
  const perSlot = contextTokens(args, setting);
  const cure = `set ${UNIFIED}, or ${CONTEXT} ${longest * parts} or more`;
  if (perSlot === null) {
    return parts > baselineParts(setting)
      ? [`${SLOTS} ${parts} cuts a context of unknown size into smaller parts than the baseline: ${cure}`]
      : [];
  }
  const uncut = contextTokens({ ...args, [UNIFIED]: true }, setting) ?? perSlot;
  return perSlot < Math.min(longest, uncut)
    ? [
        `${SLOTS} ${parts} leaves each request ${perSlot} tokens of context, and the longest has ${longest}: ${cure}`,
      ]
    : [];
}

function baselineParts({ spec }: Setting): number {
  if (!spec) return Infinity;
  const typed = Object.entries(spec.engine.args);
  return contextParts(Object.fromEntries(typed.map(([flag, value]) => canonical(flag, value))));
}

export function defaultSpace(baseline: Args, setting: Setting): Space {
  const all = { ...defaults(baseline, setting), ...setFlags(baseline) };
  const [batch, ubatch] = [countOf(all[BATCH]) ?? 2048, countOf(all[UBATCH]) ?? 512];
  return spaceOf({
    [SLOTS]: ladder(
      slots(baseline),
      slots(baseline) / 4,
      Math.min(MAX_SLOTS, Math.max(32, 4 * slots(baseline))),
    ),
    [UNIFIED]: [false, true],
    [BATCH]: ladder(batch, Math.min(256, batch / 2), Math.max(4096, batch)),
    // The engine lowers it to the batch size, so larger values would measure one config twice.
    [UBATCH]: ladder(ubatch, Math.min(128, ubatch / 2), Math.min(batch, 4 * ubatch)),
  });
}
