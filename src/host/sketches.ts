import type { Study } from '../study/study.js';
import { readWindow } from '../trace/window.js';
import { sketchOf, type TrafficSketch } from '../twin/sketch.js';

/** All sketches travel in one payload, beside the study's state. */
const MAX_CHARS = 600_000;

/** A sketch of each tuning window; none if they are too many to carry, and the search then goes by diagnosis. */
export async function sketchesOf({ spec, trace }: Study): Promise<TrafficSketch[]> {
  const sketches: TrafficSketch[] = [];
  for (const window of trace.windows) sketches.push(sketchOf(await readWindow(spec.trace, window)));
  return JSON.stringify(sketches).length <= MAX_CHARS ? sketches : [];
}
