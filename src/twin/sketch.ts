import { seededRandom, unitHash } from '../support/random.js';
import { sampleRequests } from '../workload/sample.js';
import type { TraceRequest, TraceWindow } from '../workload/types.js';
import { packPrefixes, type PackedPrefixes, unpackPrefixes } from './prefixes.js';

const MAX_BYTES = 150_000;
/** No more than these fit, however short their numbers are. */
const MOST_REQUESTS = 8000;
const ARRIVAL_BINS = 4000;
/** A shortened window is made of this many slices, spread over the whole. */
const SLICES = 12;
/** Copies of a request lie up to this share of the window apart: not in one volley, yet in the same mix of traffic. */
const COPY_SPREAD = 0.05;

/** A trace window, small enough to travel in a workflow's history. The arrays are columns, one entry a request. */
export interface TrafficSketch {
  duration_s: number;
  block_tokens: number;
  /** In the whole window. */
  requests: number;
  /** The whole window's requests in equal stretches of time, if only some conversations are kept. Else null. */
  arrivals: number[] | null;
  /** Since the request before. */
  gap_us: number[];
  input_tokens: number[];
  output_tokens: number[];
  conversation: number[];
  prefixes: PackedPrefixes | null;
  /** How many requests back the turn is that each waits for (0: none), and its pause (-1: not stated). */
  turns: { after: number[]; think_ms: number[] } | null;
}

/** The whole window if it fits in 150 kB. Otherwise a sample of its conversations, and the arrivals of all. */
export function sketchOf(window: TraceWindow): TrafficSketch {
  for (let count = Math.min(MOST_REQUESTS, window.requests.length); ;) {
    const sketch = pack(window, thinned(window.requests, count));
    const bytes = JSON.stringify(sketch).length;
    if (bytes <= MAX_BYTES) return sketch;
    count = Math.floor((0.95 * count * MAX_BYTES) / bytes);
  }
}

/** One conversation may be longer than the whole allowance. */
function thinned(requests: TraceRequest[], count: number): TraceRequest[] {
  return sampleRequests(requests, count / requests.length, 0).slice(0, count);
}

function pack(window: TraceWindow, kept: TraceRequest[]): TrafficSketch {
  const atUs = kept.map((request) => Math.floor(request.atS * 1e6));
  return {
    duration_s: window.durationS,
    block_tokens: window.blockTokens,
    requests: window.requests.length,
    arrivals: kept.length < window.requests.length ? countArrivals(window) : null,
    gap_us: atUs.map((us, i) => us - (atUs[i - 1] ?? 0)),
    input_tokens: kept.map((request) => request.inputTokens),
    output_tokens: kept.map((request) => request.outputTokens),
    conversation: kept.map((request) => request.conversation),
    prefixes: packPrefixes(kept.map((request) => request.blocks)),
    turns: kept.some(({ after }) => after) ? packTurns(kept) : null,
  };
}

function packTurns(kept: TraceRequest[]): TrafficSketch['turns'] {
  const places = new Map<TraceRequest | undefined, number>(kept.map((request, i) => [request, i]));
  return {
    after: kept.map(({ after }, i) => i - (places.get(after) ?? i)),
    think_ms: kept.map(({ thinkS }) => (thinkS === undefined ? -1 : Math.round(thinkS * 1000))),
  };
}

function countArrivals({ requests, durationS }: TraceWindow): number[] {
  const counts = new Array<number>(ARRIVAL_BINS).fill(0);
  for (const { atS } of requests) {
    counts[Math.min(ARRIVAL_BINS - 1, Math.floor((atS / durationS) * ARRIVAL_BINS))]!++;
  }
  return counts;
}

/**
 * A window like the sketched one, with `density` of its request rate and `length` of its duration. A whole sketch at 1
 * and 1 gives back the window itself. Otherwise whole conversations, in their order, take the window's own arrival times.
 */
export function windowOf(sketch: TrafficSketch, density = 1, length = 1): TraceWindow {
  const frame = { durationS: sketch.duration_s * length, blockTokens: sketch.block_tokens };
  if (!sketch.arrivals && density === 1 && length === 1) return { ...frame, requests: unpack(sketch, 0) };
  const count = Math.max(1, Math.round(sketch.requests * density * length));
  const requests = resized(sketch, count);
  const times = sliced(arrivalTimes(sketch, density), sketch.duration_s, length);
  // Slices hold a few more or fewer arrivals than their share, and the mean rate must stay the window's.
  const timeAt = (i: number): number => {
    const place = (i * times.length) / requests.length;
    const [before = 0, after = frame.durationS] = times.slice(Math.floor(place), Math.floor(place) + 2);
    return before + (place % 1) * (after - before);
  };
  requests.forEach((request, i) => {
    request.atS = timeAt(i);
    // A conversation cannot be squeezed as its window is, so in a shortened one its turns keep the clock.
    if (length < 1) request.after = undefined;
  });
  return { ...frame, requests };
}

/** Copy 0 is the sketch's own requests. Any other shares no conversation and no prefix with them. */
function unpack(sketch: TrafficSketch, copy: number): TraceRequest[] {
  const blocks = sketch.prefixes && unpackPrefixes(sketch.prefixes, copy);
  const shiftS = copy === 0 ? 0 : (unitHash(copy) - 0.5) * COPY_SPREAD * sketch.duration_s;
  let atUs = 0;
  const requests: TraceRequest[] = sketch.gap_us.map((gap, i) => ({
    atS: (atUs += gap) / 1e6 + shiftS,
    inputTokens: sketch.input_tokens[i]!,
    outputTokens: sketch.output_tokens[i]!,
    conversation: sketch.conversation[i]! + copy / 1024,
    blocks: blocks?.[i],
  }));
  sketch.turns?.after.forEach((back, i) => {
    const thinkMs = sketch.turns!.think_ms[i]!;
    if (back > 0) requests[i]!.after = requests[i - back];
    if (thinkMs >= 0) requests[i]!.thinkS = thinkMs / 1000;
  });
  return requests;
}

function resized(sketch: TrafficSketch, count: number): TraceRequest[] {
  const kept = sketch.gap_us.length;
  return Array.from({ length: Math.ceil(count / kept) }, (_, copy) =>
    thinned(unpack(sketch, copy), Math.min(kept, count - copy * kept)),
  )
    .flat()
    .sort((a, b) => a.atS - b.atS);
}

/** Ascending. Each arrival is kept with the chance `density`. */
function arrivalTimes({ arrivals, gap_us, duration_s }: TrafficSketch, density: number): number[] {
  const random = seededRandom(0);
  let atUs = 0;
  if (!arrivals) return gap_us.map((gap) => (atUs += gap) / 1e6).filter(() => random() < density);
  const times: number[] = [];
  arrivals.forEach((count, bin) => {
    for (let i = 0; i < count; i++) {
      if (random() < density) times.push(((bin + random()) * duration_s) / arrivals.length);
    }
  });
  return Array.from(Float64Array.from(times).sort());
}

/** The first `length` of each slice, put end to end. */
function sliced(times: number[], durationS: number, length: number): number[] {
  const sliceS = durationS / SLICES;
  return times
    .filter((atS) => atS % sliceS < length * sliceS)
    .map((atS) => Math.floor(atS / sliceS) * length * sliceS + (atS % sliceS));
}
