import { PAGE_TOKENS } from '../twin/rank.js';
import type { Sequence } from '../twin/sequence.js';
import { Simulator } from '../twin/simulator.js';
import type { SimulatedEngine, SimulatedRequest } from '../twin/types.js';
import type { Faults } from './faults.js';
import { die } from './log.js';

/** Where a request's tokens go. */
export interface Reply {
  /** `count` more tokens are ready. The last call has `usage`. */
  send(count: number, usage?: { cachedTokens: number }): void;
}

interface Stream {
  reply: Reply;
  sentTokens: number;
}

/** The simulator on the wall clock. Step times come from the simulator's own clock, so late timers never add up. */
export class LiveEngine {
  readonly simulator: Simulator<Stream>;
  /** Output tokens sent, by rank. */
  readonly generatedTokens: number[];
  private readonly open = new Set<Sequence<Stream>>();
  private readonly startMs = performance.now();
  private timer: NodeJS.Timeout | undefined;
  private requests = 0;

  constructor(
    readonly engine: SimulatedEngine,
    private readonly speedup: number,
    private readonly faults: Faults,
  ) {
    // Each tick reads every stream's progress, which shows both events.
    this.simulator = new Simulator(engine, PAGE_TOKENS, { firstToken() {}, finished() {} });
    this.generatedTokens = this.simulator.ranks.map(() => 0);
  }

  /** Returns the function that aborts the request, which must be no longer than the simulator's `maxContext`. */
  submit(request: SimulatedRequest, reply: Reply): () => void {
    this.advance();
    const sequence = this.simulator.submit(request, { reply, sentTokens: 0 })!;
    this.open.add(sequence);
    this.requests++;
    this.tick();
    return () => {
      if (!this.open.delete(sequence)) return;
      this.advance();
      this.simulator.abort(sequence);
      this.tickAfter(0);
    };
  }

  private get nowMs(): number {
    return (performance.now() - this.startMs) * this.speedup;
  }

  private advance(): void {
    const { simulator, faults, requests } = this;
    if (!faults.hangs(requests)) simulator.advanceTo(this.nowMs);
    for (const [index, { totals }] of simulator.ranks.entries()) {
      const peakKvTokens = Math.max(totals.peakKvTokens, simulator.usedKvTokens(index));
      const death = faults.death(requests, peakKvTokens, totals.peakRunning);
      if (death) die(death);
    }
  }

  private tick(): void {
    this.advance();
    const nextMs = this.simulator.nextStepEndMs();
    for (const sequence of this.open) this.flush(sequence);
    this.tickAfter((nextMs - this.nowMs) / this.speedup);
  }

  private tickAfter(delayMs: number): void {
    clearTimeout(this.timer);
    if (delayMs === Infinity || this.faults.hangs(this.requests)) return;
    this.timer = setTimeout(() => this.tick(), Math.max(1, Math.ceil(delayMs)));
  }

  private flush(sequence: Sequence<Stream>): void {
    const stream = sequence.owner;
    const count = this.simulator.madeTokens(sequence) - stream.sentTokens;
    if (count <= 0) return;
    stream.sentTokens += count;
    this.generatedTokens[sequence.rank]! += count;
    const isLast = stream.sentTokens === sequence.request.outputTokens;
    if (isLast) this.open.delete(sequence);
    stream.reply.send(count, isLast ? { cachedTokens: sequence.cachedTokens } : undefined);
  }
}
