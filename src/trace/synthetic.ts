import type { TraceSpec } from '../spec/schema.js';
import { InputError } from '../support/errors.js';
import { clamp } from '../support/numbers.js';
import { seededRandom } from '../support/random.js';
import type { StatedRow } from './formats/format.js';
import type { RowVisitor, Source } from './source.js';
import { DEFAULT_ARRIVAL_RATE, type Pacing, Timeline } from './timeline.js';

type Synthetic = NonNullable<TraceSpec['synthetic']>;
type Distribution = Synthetic['input_tokens'];

const MAX_REQUESTS = 5_000_000;
/** Small, as the shared prefix is cut to whole blocks. */
const BLOCK_TOKENS = 16;

/** Traffic drawn from distributions. The same keys always give the same requests. */
export function syntheticSource(synthetic: Synthetic, pacing: Pacing): Source {
  const { turns, duration, shared_prefix_tokens } = synthetic;
  const meanTurns =
    typeof turns === 'number' ? turns : 'mean' in turns ? turns.mean : (turns.min + turns.max) / 2;
  if (duration * (pacing.arrival_rate ?? DEFAULT_ARRIVAL_RATE) * meanTurns > MAX_REQUESTS) {
    const message = `makes more than ${MAX_REQUESTS.toLocaleString('en-US')} requests; shorten it, or lower trace.arrival_rate`;
    throw new InputError([{ key: 'trace.synthetic.duration', message }]);
  }
  const shared = Array.from({ length: shared_prefix_tokens / BLOCK_TOKENS }, (_, k) => k);
  const visit = (visitor: RowVisitor): void => {
    const timeline = new Timeline(pacing, false, false);
    const random = seededRandom('lengths');
    for (let record = 1; record <= (visitor.lastRecord ?? Infinity); record++) {
      const rows = timeline.placeConversation({ turns: drawTurns(synthetic, shared, random) });
      if (rows[0]!.timeS >= duration) return;
      for (const row of rows) if (row.timeS < duration) visitor.row(row, record);
    }
  };
  return {
    format: 'synthetic',
    blockTokens: BLOCK_TOKENS,
    timed: false,
    files: [],
    visit(visitor) {
      visit(visitor);
      return Promise.resolve({ sequential: true });
    },
  };
}

/** Each prompt is the last one, its reply and a new message. */
function drawTurns(synthetic: Synthetic, shared: number[], random: () => number): StatedRow[] {
  let context = synthetic.shared_prefix_tokens;
  return Array.from({ length: draw(synthetic.turns, random) }, () => {
    const inputTokens = context + draw(synthetic.input_tokens, random);
    const outputTokens = draw(synthetic.output_tokens, random);
    context = inputTokens + outputTokens;
    return { inputTokens, outputTokens, opening: shared };
  });
}

function draw(distribution: Distribution, random: () => number): number {
  if (typeof distribution === 'number') return distribution;
  if ('min' in distribution)
    return distribution.min + Math.floor(random() * (distribution.max - distribution.min + 1));
  const variance = Math.log(1 + (distribution.stddev / distribution.mean) ** 2);
  const normal = Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const value = distribution.mean * Math.exp(Math.sqrt(variance) * normal - variance / 2);
  return clamp(Math.round(value), 1, distribution.max);
}
