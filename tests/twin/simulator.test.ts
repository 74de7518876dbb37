import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { sum } from '../../src/support/numbers.js';
import { Simulator } from '../../src/twin/simulator.js';
import { request, settings } from './fixtures.js';

const tenMs = () => 10;

function start(changes, law = tenMs, blockTokens = 16) {
  const simulator = new Simulator({ settings: settings(changes), law }, blockTokens, {
    firstToken: ({ owner, cachedTokens }, firstMs) => Object.assign(owner, { firstMs, cachedTokens }),
    finished: ({ owner }, lastMs) => Object.assign(owner, { lastMs }),
  });
  const send = (planned) => {
    simulator.advanceTo(planned.dueMs);
    return simulator.submit(planned, {});
  };
  return { simulator, send };
}

/** Runs requests to their end, and gives what became of each. */
function run(requests, changes = {}, law = tenMs, blockTokens = 16) {
  const { simulator, send } = start(changes, law, blockTokens);
  const sequences = requests.map(send);
  simulator.advanceTo(1e12);
  return { simulator, results: sequences.map((sequence) => sequence.owner) };
}

const times = ({ results }) => results.map(({ firstMs, lastMs }) => [firstMs, lastMs]);
const cached = ({ results }) => results.map((result) => result.cachedTokens);
const range = (from, count) => Array.from({ length: count }, (_, i) => from + i);

describe('scheduling', () => {
  it('makes a token a step, and lets a newcomer join when the step in progress ends', () => {
    expect(times(run([request(10, 100), request(10, 2, { dueMs: 255 })]))).toEqual([
      [10, 1000],
      [270, 280],
    ]);
  });

  it('cuts a prompt into chunks of what decoding leaves of the budget', () => {
    const chunks = [];
    const law = ([batch]) => (batch.prefillTokens && chunks.push(batch.prefillTokens), 10);
    run([request(10, 100), request(2500, 1, { dueMs: 5 })], {}, law);
    expect(chunks).toEqual([10, 999, 999, 502]);
  });

  it('queues what is beyond the sequence limit', () => {
    const outcome = run([request(10, 5), request(10, 5), request(10, 5)], { maxSequences: 2 });
    expect(times(outcome)[2]).toEqual([60, 100]);
    expect(outcome.simulator.ranks[0].totals).toMatchObject({ peakRunning: 2, queueMs: 50, waitingMs: 50 });
  });

  it('preempts the newest sequence when the cache is full, and computes its output again', () => {
    const chunks = [];
    const law = ([batch]) => (batch.prefillTokens && chunks.push(batch.prefillTokens), 10);
    const outcome = run([request(40, 50), request(40, 50)], { kvTokens: 100 }, law);
    expect(chunks).toEqual([80, 51]);
    expect(times(outcome)).toEqual([
      [10, 500],
      [10, 890],
    ]);
    expect(outcome.simulator.ranks[0].totals.preemptions).toBe(1);
  });

  it('skips the prefill in decode-only mode, except after a preemption', () => {
    const chunks = [];
    const law = ([batch]) => (batch.prefillTokens && chunks.push(batch.prefillTokens), 10);
    run([request(40, 50), request(40, 50)], { kvTokens: 100, decodeOnly: true }, law);
    expect(chunks).toEqual([2, 51]);
  });

  it('refuses a request that the context or the cache cannot hold', () => {
    expect(start({ maxContext: 100 }).send(request(60, 41))).toBeNull();
    expect(start({ kvTokens: 120, kvTokensPerSequence: 20 }).send(request(60, 41))).toBeNull();
    expect(start({ maxContext: 100 }).send(request(60, 40))).not.toBeNull();
  });

  it('slows every rank for the prefill of one only when they step together', () => {
    const law = (batches) => (batches.some((batch) => batch.prefillTokens > 100) ? 100 : 10);
    const requests = [request(10, 3), request(500, 1)];
    expect(times(run(requests, { ranks: 2 }, law))[0]).toEqual([10, 30]);
    expect(times(run(requests, { ranks: 2, lockstep: true }, law))[0]).toEqual([100, 120]);
  });

  it('shows progress within a run, and hands an aborted sequence’s place to the next', () => {
    const { simulator, send } = start({ maxSequences: 1 });
    const [first, second] = [send(request(10, 1000)), send(request(10, 1))];
    simulator.advanceTo(255);
    expect([simulator.madeTokens(first), simulator.madeAtMs(first)]).toEqual([25, 250]);
    expect([simulator.usedKvTokens(0), simulator.nextStepEndMs()]).toEqual([34, 260]);
    simulator.abort(first);
    simulator.advanceTo(1000);
    expect([first.owner.lastMs, second.owner.lastMs]).toEqual([undefined, 270]);
    expect([simulator.usedKvTokens(0), simulator.nextStepEndMs()]).toEqual([0, Infinity]);
  });

  it('asks the law as often for a long reply as for a short one', () => {
    const calls = (outputTokens) => {
      let count = 0;
      run([request(10, outputTokens), request(10, outputTokens, { dueMs: 55 })], {}, () => (count++, 10));
      return count;
    };
    expect(calls(40_000)).toBe(calls(40));
  });
});

describe('the prefix cache', () => {
  const prompt = (dueMs, blocks, changes = {}) =>
    request(16 * blocks.length + 1, 1, { dueMs, blocks, ...changes });

  it('matches leading blocks within a family, when it is on', () => {
    const prompts = [
      prompt(0, [1, 2, 3]),
      prompt(100, [1, 2, 9, 3]),
      prompt(200, [9, 2, 3]),
      prompt(300, [1, 2, 3], { family: 1 }),
      prompt(400, [1, 2, 3], { inputTokens: 48 }),
    ];
    expect(cached(run(prompts))).toEqual([0, 32, 0, 0, 32]);
    expect(cached(run(prompts, { prefixCache: false }))).toEqual([0, 0, 0, 0, 0]);
  });

  it('evicts the least recently used prompt, from its end', () => {
    const [a, b, c] = [range(100, 10), range(200, 10), range(300, 4)];
    const prompts = [a, b, a, c, a, b].map((blocks, i) => prompt(100 * i, blocks));
    expect(cached(run(prompts, { kvTokens: 21 * 16 }))).toEqual([0, 0, 160, 0, 160, 96]);
  });

  it('lets a long output push prefixes out', () => {
    const prompts = [prompt(0, range(1, 10)), request(10, 300, { dueMs: 100 }), prompt(9000, range(1, 10))];
    expect(cached(run(prompts, { kvTokens: 400 }))[2]).toBe(80);
  });

  it('holds a shared prefix once', () => {
    const { simulator, send } = start();
    for (let i = 0; i < 5; i++) send(prompt(0, range(1, 10), { outputTokens: 9 }));
    simulator.advanceTo(10);
    expect(simulator.usedKvTokens(0)).toBe(160 + 5);
  });

  it('keeps only the computed part of an aborted prompt', () => {
    const { simulator, send } = start({ maxBatchedTokens: 64 });
    const aborted = send(prompt(0, range(1, 20)));
    simulator.advanceTo(15);
    simulator.abort(aborted);
    const again = send(prompt(100, range(1, 20)));
    simulator.advanceTo(1000);
    expect(again.owner.cachedTokens).toBe(128);
  });
});

describe('on any traffic', () => {
  const law = (batches) =>
    Math.PI + sum(batches.map((b) => 0.11 * b.decodes + 0.013 * b.prefillTokens + 0.0017 * b.contextTokens));
  const traffic = fc
    .array(
      fc.record({
        dueMs: fc.nat(2000),
        inputTokens: fc.integer({ min: 1, max: 150 }),
        outputTokens: fc.integer({ min: 1, max: 150 }),
        family: fc.nat(1),
        blocks: fc.array(fc.nat(1), { maxLength: 12 }),
        abortAfterMs: fc.option(fc.nat(100), { freq: 2 }),
      }),
      { minLength: 1, maxLength: 40, size: 'max' },
    )
    .map((requests) => requests.sort((a, b) => a.dueMs - b.dueMs));
  const limits = fc.record({
    maxSequences: fc.integer({ min: 1, max: 16 }),
    maxBatchedTokens: fc.integer({ min: 16, max: 300 }),
    kvTokens: fc.integer({ min: 310, max: 1200 }),
    kvTokensPerSequence: fc.nat(10),
  });

  /** The same rules with no shortcut: one step at a time, over every sequence. */
  function stepByStep(requests, { maxSequences, maxBatchedTokens, kvTokens, kvTokensPerSequence }) {
    const all = requests.map((planned) => ({ ...planned, made: 0, computed: 0, held: 0 }));
    const [ahead, waiting] = [[...all], []];
    let running = [];
    let nowMs = 0;
    const known = (s) => s.inputTokens + s.made;
    const decodes = () => running.filter((s) => s.decodes);
    const spare = () => kvTokens - sum(running.map((s) => s.held + kvTokensPerSequence)) - decodes().length;
    while (ahead.length + waiting.length + running.length > 0) {
      if (waiting.length + running.length === 0) nowMs = Math.max(nowMs, ahead[0].dueMs);
      while (ahead[0]?.dueMs <= nowMs) waiting.push(ahead.shift());
      const preempts = spare() < 0;
      while (spare() < 0) waiting.unshift(Object.assign(running.pop(), { decodes: false, computed: 0 }));

      const batch = {
        decodes: decodes().length,
        prefillTokens: 0,
        contextTokens: sum(running.map((s) => s.computed)),
      };
      const budget = () => maxBatchedTokens - batch.decodes - batch.prefillTokens;
      const prefill = (s) => {
        const chunk = Math.min(budget(), known(s) - s.computed);
        s.computed += chunk;
        batch.prefillTokens += chunk;
      };
      running.filter((s) => !s.decodes).forEach(prefill);
      const fits = (s) => s && running.length < maxSequences && known(s) + kvTokensPerSequence <= spare();
      while (!preempts && budget() > 0 && fits(waiting[0])) {
        running.push(Object.assign(waiting[0], { held: known(waiting[0]) }));
        prefill(waiting.shift());
      }

      nowMs += law([batch]);
      for (const s of decodes()) s.held = ++s.computed;
      for (const s of running.filter((s) => s.computed === known(s))) {
        Object.assign(s, { decodes: true, made: s.made + 1, firstMs: s.firstMs ?? nowMs, lastMs: nowMs });
      }
      running = running.filter((s) => s.made < s.outputTokens);
    }
    return all.map((s) => [expect.closeTo(s.firstMs, 5), expect.closeTo(s.lastMs, 5)]);
  }

  it('agrees with a scheduler that takes every step', () => {
    fc.assert(
      fc.property(traffic, limits, (requests, changes) => {
        expect(times(run(requests, { ...changes, prefixCache: false }, law))).toEqual(
          stepByStep(requests, changes),
        );
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  it('finishes all that is not aborted, within its memory, and gives all of that back', () => {
    const topology = fc.record({
      ranks: fc.integer({ min: 1, max: 3 }),
      lockstep: fc.boolean(),
      decodeOnly: fc.boolean(),
    });
    const blockTokens = fc.constantFrom(0.4, 3.2, 16, 51.2);
    fc.assert(
      fc.property(traffic, limits, topology, blockTokens, (requests, changes, layout, tokens) => {
        const { simulator, send } = start({ ...changes, ...layout }, law, tokens);
        const sequences = [];
        const events = requests.flatMap((planned, i) => [
          { atMs: planned.dueMs, act: () => (sequences[i] = send(planned)) },
          { atMs: planned.dueMs + (planned.abortAfterMs ?? 1e9), act: () => simulator.abort(sequences[i]) },
        ]);
        for (const { atMs, act } of events.sort((a, b) => a.atMs - b.atMs)) {
          simulator.advanceTo(atMs);
          act();
        }
        simulator.advanceTo(1e12);
        expect(sequences.filter((s) => s.request.abortAfterMs === null && !s.owner.lastMs)).toEqual([]);
        for (const { cache, totals, runningCount, waitingCount } of simulator.ranks) {
          expect([cache.usedTokens, runningCount, waitingCount]).toEqual([0, 0, 0]);
          expect(totals.peakKvTokens).toBeLessThanOrEqual(changes.kvTokens);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
