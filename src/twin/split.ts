import type { Listener, Sequence } from './sequence.js';
import { Simulator } from './simulator.js';
import type { SimulatedRequest, SplitEngine } from './types.js';

interface Handover<Owner> {
  request: SimulatedRequest;
  owner: Owner;
  cachedTokens: number;
  arrivesMs: number;
}

/** A prefill engine that feeds a decode engine. The first never waits for the second, so it can run ahead. */
export class SplitSimulator<Owner> {
  readonly prefill: Simulator<Handover<Owner>>;
  readonly decode: Simulator<Owner>;
  readonly maxContext: number;
  /** The next to arrive is first. */
  private readonly inTransit: Handover<Owner>[] = [];

  constructor(engine: SplitEngine, blockTokens: number, listener: Listener<Owner>) {
    this.decode = new Simulator(engine.decode, blockTokens, listener);
    this.prefill = new Simulator(engine.prefill, blockTokens, {
      firstToken: () => {},
      finished: ({ owner: handover, cachedTokens }: Sequence<Handover<Owner>>, atMs) => {
        handover.cachedTokens = cachedTokens;
        handover.arrivesMs = atMs + engine.transferMs(handover.request.inputTokens);
        const before = this.inTransit.findLastIndex((other) => other.arrivesMs <= handover.arrivesMs);
        this.inTransit.splice(before + 1, 0, handover);
      },
    });
    this.maxContext = Math.min(this.prefill.maxContext, this.decode.maxContext);
  }

  advanceTo(nowMs: number): void {
    this.prefill.advanceTo(nowMs);
    while (this.inTransit[0] && this.inTransit[0].arrivesMs <= nowMs) {
      const { request, owner, cachedTokens, arrivesMs } = this.inTransit.shift()!;
      this.decode.advanceTo(arrivesMs);
      this.decode.submit(request, owner)!.cachedTokens = cachedTokens;
    }
    this.decode.advanceTo(nowMs);
  }

  nextEventMs(): number {
    return Math.min(
      this.prefill.nextEventMs(),
      this.inTransit[0]?.arrivesMs ?? Infinity,
      this.decode.nextEventMs(),
    );
  }

  /** A request arrives now. Null if it is longer than `maxContext`. */
  submit(request: SimulatedRequest, owner: Owner): Sequence<unknown> | null {
    if (request.inputTokens + request.outputTokens > this.maxContext) return null;
    const { inputTokens, family, blocks } = request;
    return this.prefill.submit(
      { inputTokens, outputTokens: 1, family, blocks },
      { request, owner, cachedTokens: 0, arrivesMs: NaN },
    );
  }
}
