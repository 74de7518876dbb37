import type { WindowBounds, WindowFacts } from '../study/study.js';
import { mean, sum } from '../support/numbers.js';
import { replayedLengths, type ReplaySettings } from './settings.js';
import type { TraceWindow } from './types.js';

/** Describes a window, which must hold a request, as it is replayed at `sampling_u` 1. */
export function windowFacts(
  window: TraceWindow,
  bounds: WindowBounds,
  settings: ReplaySettings,
): WindowFacts {
  const lengths = window.requests.map((request) => replayedLengths(request, settings));
  return {
    start_s: bounds.start_s,
    duration_s: bounds.duration_s,
    replay_s: window.durationS / settings.time_scale,
    requests: lengths.length,
    conversations: new Set(window.requests.map((request) => request.conversation)).size,
    mean_input_tokens: mean(lengths.map((length) => length.inputTokens)),
    mean_output_tokens: mean(lengths.map((length) => length.outputTokens)),
    max_total_tokens: lengths.reduce((most, one) => Math.max(most, one.inputTokens + one.outputTokens), 0),
    prefix_reuse: prefixReuse(window),
  };
}

/**
 * Whatever their order of arrival, prompts reuse all but the distinct prefixes among them.
 * Sorted by their blocks, that is what each shares with its neighbour, so no prefix tree is needed.
 */
function prefixReuse({ requests, blockTokens }: TraceWindow): number {
  const prompts = requests
    .flatMap(({ blocks, inputTokens }) => (blocks ? [{ blocks, inputTokens }] : []))
    .sort((a, b) => compareBlocks(a.blocks, b.blocks) || a.inputTokens - b.inputTokens);
  const reused = prompts.slice(1).map((prompt, i) => {
    const other = prompts[i]!;
    return Math.min(
      commonRun(prompt.blocks, other.blocks) * blockTokens,
      prompt.inputTokens,
      other.inputTokens,
    );
  });
  return sum(reused) / sum(requests.map((request) => request.inputTokens));
}

export function compareBlocks(a: readonly number[] = [], b: readonly number[] = []): number {
  const run = commonRun(a, b);
  return run < a.length && run < b.length ? a[run]! - b[run]! : a.length - b.length;
}

function commonRun(a: readonly number[], b: readonly number[]): number {
  let run = 0;
  while (run < a.length && a[run] === b[run]) run++;
  return run;
}
