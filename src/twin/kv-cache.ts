import type { SimulatedRequest } from './types.js';

/** Blocks `start` to `end` of a prompt: one edge of a radix tree. With no `parent`, tokens that nobody can match. */
export class Span {
  children: Map<number, Span> | null = null;
  /** Running sequences whose prompt passes through it. */
  users = 0;
  older: Span = this;
  newer: Span = this;

  constructor(
    public parent: Span | null,
    readonly blocks: readonly number[],
    public start: number,
    public end: number,
  ) {}
}

/** A running sequence's share of the cache. */
export interface Hold {
  /** The end of its prompt's path in the tree. */
  leaf: Span;
  /** Leading tokens that were already there. */
  foundTokens: number;
}

/**
 * One rank's KV memory. Running sequences share common prefixes. What they leave behind stays until its room is
 * needed, and goes least recently used first, from the end of a prompt towards its start.
 */
export class KvCache {
  /** Held by running sequences. */
  usedTokens = 0;
  private idleTokens = 0;
  private readonly roots = new Map<number, Span>();
  /** The ring of unused spans, where a child always comes before its parent. */
  private readonly idle = new Span(null, [], 0, 0);

  constructor(
    private readonly capacity: number,
    private readonly blockTokens: number,
    private readonly keepsPrefixes: boolean,
  ) {}

  get freeTokens(): number {
    return this.capacity - this.usedTokens;
  }

  /** Takes room for `tokens` that begin with the request's prompt. Null unless that leaves `spareTokens` free. */
  acquire(request: SimulatedRequest, tokens: number, spareTokens: number): Hold | null {
    this.evict();
    const blockCount = this.keepsPrefixes ? this.wholeBlocks(request) : 0;
    const found = this.match(request, blockCount);
    let shared: Span = found;
    while (shared.parent && shared.users === 0) shared = shared.parent;
    if (tokens - this.tokensAt(shared.end) > this.freeTokens - spareTokens) return null;

    for (let span = found; span.parent; span = span.parent) {
      if (span.users++ === 0) this.unlink(span);
    }
    let leaf = found;
    if (found.end < blockCount) {
      leaf = adopt(new Span(found, request.blocks, found.end, blockCount));
      leaf.users = 1;
    }
    this.usedTokens += tokens - this.tokensAt(shared.end);
    return { leaf, foundTokens: this.tokensAt(found.end) };
  }

  /** Gives back a hold that has grown to `tokens`, of which the first `computedTokens` are worth keeping. */
  release({ leaf, foundTokens }: Hold, tokens: number, computedTokens: number): void {
    this.evict();
    const ownTokens = tokens - this.tokensAt(leaf.end);
    this.usedTokens -= ownTokens;
    // Outputs and unique tails are never matched, but they push older prefixes out all the same.
    const tailBlocks = Math.floor((computedTokens - this.tokensAt(leaf.end)) / this.blockTokens);
    if (this.keepsPrefixes && tailBlocks > 0) this.link(new Span(null, this.idle.blocks, 0, tailBlocks));

    for (let span = leaf; span.parent; span = span.parent) {
      if (--span.users > 0) continue;
      this.usedTokens -= this.sizeOf(span);
      this.link(span);
    }
    const uncomputed = this.tokensAt(leaf.end) - Math.max(computedTokens, foundTokens);
    if (uncomputed > 0) this.shorten(leaf, uncomputed);
  }

  /** The span that ends where the prompt leaves the tree. */
  private match({ family, blocks }: SimulatedRequest, blockCount: number): Span {
    let span = this.roots.get(family);
    if (!span) this.roots.set(family, (span = new Span(null, blocks, 0, 0)));
    while (span.end < blockCount) {
      const child: Span | undefined = span.children?.get(blocks[span.end]!);
      if (!child) break;
      const limit = Math.min(child.end, blockCount);
      let end = child.start + 1;
      while (end < limit && child.blocks[end] === blocks[end]) end++;
      if (end < child.end) return this.split(child, end);
      span = child;
    }
    return span;
  }

  private split(span: Span, at: number): Span {
    const head = adopt(new Span(span.parent, span.blocks, span.start, at));
    head.users = span.users;
    if (span.users === 0) insertAfter(span, head);
    span.parent = head;
    span.start = at;
    adopt(span);
    return head;
  }

  /** Use only grows between two calls, so evicting late drops the same spans as evicting at once. */
  private evict(): void {
    while (this.idleTokens > this.freeTokens && this.idle.newer !== this.idle) {
      this.shorten(this.idle.newer, this.idleTokens - this.freeTokens);
    }
  }

  /** Drops at least `tokens` from the end of an unused span, or all of it. */
  private shorten(span: Span, tokens: number): void {
    const end = span.end - Math.ceil(tokens / this.blockTokens);
    if (end <= span.start) {
      this.unlink(span);
      span.parent?.children?.delete(span.blocks[span.start]!);
    } else {
      this.idleTokens -= this.tokensAt(span.end) - this.tokensAt(end);
      span.end = end;
    }
  }

  private link(span: Span): void {
    insertAfter(this.idle.older, span);
    this.idleTokens += this.sizeOf(span);
  }

  private unlink(span: Span): void {
    span.older.newer = span.newer;
    span.newer.older = span.older;
    span.older = span.newer = span;
    this.idleTokens -= this.sizeOf(span);
  }

  private wholeBlocks({ blocks, inputTokens }: SimulatedRequest): number {
    const count = Math.min(blocks.length, Math.floor((inputTokens + 0.5) / this.blockTokens));
    return this.tokensAt(count) > inputTokens ? count - 1 : count;
  }

  private sizeOf(span: Span): number {
    return this.tokensAt(span.end) - this.tokensAt(span.start);
  }

  private tokensAt(block: number): number {
    return Math.round(block * this.blockTokens);
  }
}

function adopt(span: Span): Span {
  (span.parent!.children ??= new Map()).set(span.blocks[span.start]!, span);
  return span;
}

function insertAfter(older: Span, span: Span): void {
  span.older = older;
  span.newer = older.newer;
  older.newer.older = span;
  older.newer = span;
}
