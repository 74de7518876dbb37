import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { judge } from '../../src/slo/judge.js';
import { Referee } from '../../src/slo/referee.js';
import { mean } from '../../src/support/numbers.js';
import { Schedule } from '../../src/workload/schedule.js';
import { evenWindow, plan } from '../workload/support.js';

const SLO = { pass_rate: 0.95, ttft_ms: 1000, tpot_ms: 1000 };
const STEP_MS = 50;

/** `count` conversations that start a second apart, with turns recorded every 10 s, over 100 s. */
function chats(count, thinkS) {
  const requests = [];
  for (let turn = 0; turn < 10; turn++) {
    for (let conversation = 0; conversation < count; conversation++) {
      const after = requests[requests.length - count];
      requests.push({
        atS: 10 * turn + conversation,
        inputTokens: 9,
        outputTokens: 11,
        conversation,
        after,
        thinkS,
      });
    }
  }
  return { requests, durationS: 100, blockTokens: 1 };
}

/** Replays in virtual time. `paceOf(plan)` gives a request's TTFT and TPOT. */
function play(workload, paceOf, slo = SLO, earlyStop = 'hopeless') {
  const schedule = new Schedule(workload);
  const referee = new Referee(workload, schedule, slo, earlyStop);
  let open = [];
  let nowMs = -STEP_MS;
  do {
    nowMs += STEP_MS;
    for (const record of open) {
      const [ttft, tpot] = paceOf(record.plan);
      if (nowMs < record.sentMs + ttft) continue;
      record.firstTokenMs = record.sentMs + ttft;
      record.outputTokens = Math.min(
        record.plan.outputTokens,
        1 + Math.floor((nowMs - record.firstTokenMs) / tpot),
      );
      record.lastTokenMs = record.firstTokenMs + (record.outputTokens - 1) * tpot;
      record.stall = { ms: record.outputTokens > 1 ? tpot : 0, endMs: record.lastTokenMs };
      record.finished = record.outputTokens === record.plan.outputTokens;
      if (record.finished) schedule.ended(record, record.lastTokenMs);
    }
    open = open.filter((record) => !record.finished);
    for (let record; (record = schedule.takeDue(nowMs)); open.push(record)) record.sentMs = record.plan.dueMs;
  } while (!referee.isOver(nowMs));
  const tally = referee.tally(nowMs);
  return { ...tally, ...judge(tally, slo), records: schedule.records };
}

const dueTimes = ({ records }) => records.slice(0, 3).map((record) => record.plan.dueMs);

describe('a later turn', () => {
  test('waits for the reply and its think time, which time_scale compresses', () => {
    expect(dueTimes(play(plan(chats(1, 4)), () => [500, 100]))).toEqual([0, 5500, 11_000]);
    expect(dueTimes(play(plan(chats(1, 4), { time_scale: 4 }), () => [500, 100]))).toEqual([0, 2500, 5000]);
  });

  test('with no think time keeps its recorded time, unless the reply runs past it', () => {
    const slowFirst = ({ dueMs }) => [dueMs === 0 ? 12_000 : 500, 100];
    expect(dueTimes(play(plan(chats(1)), slowFirst, SLO, 'never'))).toEqual([0, 13_000, 20_000]);
  });

  test('counts its latency from then', () => {
    expect(play(plan(chats(5, 4)), () => [500, 100])).toMatchObject({
      verdict: 'pass',
      requests: 50,
      request_rate: 0.5,
      ttft_ms: { p99: 500 },
    });
  });

  test('that is pushed out of the window is not credited', () => {
    const probe = play(plan(chats(1, 10)), () => [1000, 900]);
    expect(probe).toMatchObject({ verdict: 'pass', requests: 6, deferred: 4, request_rate: 0.06 });
  });

  test('is a miss if a stuck reply kept it from being sent', () => {
    const stuck = ({ conversation, dueMs }) => [conversation === 0 && dueMs === 0 ? Infinity : 100, 10];
    const probe = play(plan(chats(9, 1)), stuck, { ...SLO, tpot_ms: 50 });
    expect(probe).toMatchObject({
      verdict: 'fail',
      passed: 80,
      misses: { ttft: 1, unsent: 9 },
      request_rate: 0.81,
    });
  });

  test('of a fixed load is sent however late, but only the window counts towards the rate', () => {
    const probe = play(plan(chats(1, 10)), () => [30_000, 900], { pass_rate: 1 }, 'never');
    expect(probe).toMatchObject({ verdict: 'pass', requests: 10, passed: 10, request_rate: 0.03 });
  });

  test('is never sent early or twice, at any load, and the rate is never above what was sent', () => {
    const loads = fc.double({ min: 0.1, max: 3, noNaN: true });
    fc.assert(
      fc.property(
        loads,
        fc.option(fc.nat(12), { nil: undefined }),
        fc.nat(900),
        (samplingU, thinkS, tpot) => {
          const workload = plan(chats(4, thinkS), { samplingU, pace: { ttft_ms: 100, tpot_ms: tpot } });
          const { records, request_rate, requests, deferred = 0 } = play(workload, () => [100, tpot + 1]);
          const endOf = new Map();
          for (const { plan, lastTokenMs } of records.filter((record) => record.plan.judged)) {
            const key = `${plan.family}-${plan.conversation}`;
            if (plan.after) expect(plan.dueMs).toBeGreaterThanOrEqual(endOf.get(key));
            endOf.set(key, lastTokenMs);
          }
          expect(requests + deferred).toBe(workload.requests.filter((request) => request.judged).length);
          expect(Math.round(100 * request_rate)).toBeLessThanOrEqual(records.length);
        },
      ),
      { seed: 1, numRuns: 30 },
    );
  });
});

describe('a fixed concurrency', () => {
  const pace = { ttft_ms: 500, tpot_ms: 100 };

  test('keeps that many conversations going, each use with prompts of its own', () => {
    const { request_rate, verdict, records } = play(plan(chats(2, 0.5), { concurrency: 6, pace }), () => [
      500, 100,
    ]);
    // Ten replies of 1.5 s and nine pauses make one conversation.
    expect(request_rate).toBeCloseTo((6 * 10) / 19.5, 1);
    expect(verdict).toBe('pass');
    const openAt = (atMs) =>
      records.filter((r) => r.sentMs <= atMs && !(r.finished && r.lastTokenMs <= atMs));
    expect(Math.max(...records.map((record) => openAt(record.sentMs).length))).toBeLessThanOrEqual(6);
    const firstTurns = records
      .filter(({ plan }) => !plan.after)
      .map(({ plan }) => `${plan.family}-${plan.conversation}`);
    expect(new Set(firstTurns).size).toBe(firstTurns.length);
  });

  test('starts in steady state, so that replies longer than the window give the true rate', () => {
    const window = evenWindow(400, 100, (i) => ({ outputTokens: i % 2 ? 500 : 3500 }));
    const rates = [0, 1, 2, 3, 4, 5, 6, 7].map(
      (seed) => play(plan(window, { concurrency: 200, pace, seed }), () => [500, 100]).request_rate,
    );
    expect(Math.abs(mean(rates) - 1)).toBeLessThan(0.08);
  });

  test('stops early when it is hopeless', () => {
    const probe = play(plan(chats(2, 0), { concurrency: 4, pace }), () => [2000, 100]);
    expect(probe).toMatchObject({ verdict: 'fail', ended: 'stopped_early' });
  });
});

describe('limits on the whole reply', () => {
  const probe = (slo, outputTokens, pace) =>
    play(
      plan(evenWindow(20, 20, () => ({ outputTokens }))),
      () => pace,
      { pass_rate: 0.95, ...slo },
      'never',
    );

  test('e2e_ms is inclusive, and counts the wait', () => {
    expect(probe({ e2e_ms: 1500 }, 11, [500, 100])).toMatchObject({ verdict: 'pass', pressure: { e2e: 1 } });
    expect(probe({ e2e_ms: 1500 }, 11, [550, 100]).misses).toMatchObject({ e2e: 20 });
  });

  test('e2e_ms judges a reply that outlasts the drain by its pace', () => {
    expect(probe({ e2e_ms: 100_000 }, 1001, [9000, 100]).misses).toMatchObject({ e2e: 20, timeout: 0 });
    expect(probe({ e2e_ms: 110_000 }, 1001, [9000, 100]).verdict).toBe('pass');
  });

  test('max_stall_ms sees past gaps and a present silence, but not the wait for the first token', () => {
    expect(probe({ max_stall_ms: 200 }, 11, [900, 200])).toMatchObject({
      verdict: 'pass',
      pressure: { stall: 1 },
    });
    expect(probe({ max_stall_ms: 200 }, 11, [100, 250]).misses).toMatchObject({ stall: 20 });
    expect(probe({ max_stall_ms: 200 }, 11, [100, 1e9]).misses).toMatchObject({ stall: 20 });
  });
});
