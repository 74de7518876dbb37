import type { Setting } from '../../engines/adapter.js';
import { contextOf } from '../../engines/config.js';
import { adapterFor } from '../../engines/index.js';
import type { Spec } from '../../spec/schema.js';
import type { Config } from '../../study/config.js';
import type { Study, WindowFacts } from '../../study/study.js';
import type { Problem } from '../../support/errors.js';
import { readWindow } from '../../trace/window.js';
import { replayedLengths } from '../../workload/settings.js';

type Lengths = ReturnType<typeof replayedLengths>;

/** Prompts above a closed last step would have no TTFT limit, and pass however late they were served. */
export async function uncoveredPrompts(spec: Spec, windows: WindowFacts[]): Promise<Problem[]> {
  const steps = Array.isArray(spec.slo.ttft_ms) ? spec.slo.ttft_ms : [];
  const bound = steps.at(-1)?.max_input_tokens;
  if (bound === undefined) return [];
  const longer = await requestsOver(spec, windows, bound, (request) => request.inputTokens);
  if (longer.length === 0) return [];
  const message =
    `the trace has prompts of up to ${longer.at(-1)} tokens, and no step covers those above ${bound}; ` +
    'end with a step that has only a limit';
  return [{ key: `slo.ttft_ms.${steps.length - 1}`, message }];
}

export async function contextNotes(study: Study): Promise<string[]> {
  const { spec, baseline, trace } = study;
  return [
    await overlongNote(spec, baseline, study, trace.windows, trace.windows.length > 1 ? 'windows' : 'window'),
    await overlongNote(spec, baseline, study, trace.held_out, 'held-out windows'),
  ].filter((note) => note !== null);
}

/** The engine would start, refuse these requests, and so lose them at every load. */
export async function overlongNote(
  spec: Spec,
  config: Config,
  setting: Setting,
  windows: WindowFacts[],
  where: string,
): Promise<string | null> {
  const adapter = adapterFor(spec.engine.kind);
  const context = contextOf(spec.engine.kind, config, setting);
  const longer = await requestsOver(spec, windows, context, (one) => one.inputTokens + one.outputTokens);
  if (longer.length === 0) return null;
  const all = windows.reduce((count, window) => count + window.requests, 0);
  return (
    `${longer.length} of ${all} requests in the ${where} are longer than the baseline's context of ${context} ` +
    `tokens (the longest has ${longer.at(-1)}), and will count as misses. ` +
    `Raise ${adapter.flags.max_context ?? 'the context'}, or lower trace.length_scale.`
  );
}

/** The lengths above the bound, ascending. Only windows that can hold one are read again. */
async function requestsOver(
  spec: Spec,
  windows: readonly WindowFacts[],
  bound: number,
  lengthOf: (request: Lengths) => number,
): Promise<number[]> {
  const found: number[][] = [];
  for (const bounds of windows.filter((window) => window.max_total_tokens > bound)) {
    const { requests } = await readWindow(spec.trace, bounds);
    found.push(
      requests.map((request) => lengthOf(replayedLengths(request, spec.trace))).filter((n) => n > bound),
    );
  }
  return found.flat().sort((a, b) => a - b);
}
