import type { TraceSpec } from '../spec/schema.js';
import type { TraceRequest } from './types.js';

/** What a spec changes about the trace's requests as they are replayed. */
export type ReplaySettings = Pick<TraceSpec, 'request_mode' | 'time_scale' | 'length_scale'>;

export function lengthScales({ length_scale }: ReplaySettings): { input: number; output: number } {
  return typeof length_scale === 'number' ? { input: length_scale, output: length_scale } : length_scale;
}

export function replayedLengths(
  request: TraceRequest,
  settings: ReplaySettings,
): { inputTokens: number; outputTokens: number } {
  const scales = lengthScales(settings);
  return {
    inputTokens: scaled(request.inputTokens, scales.input),
    outputTokens: settings.request_mode === 'prefill_only' ? 1 : scaled(request.outputTokens, scales.output),
  };
}

function scaled(tokens: number, scale: number): number {
  return Math.max(1, Math.round(tokens * scale));
}
