import { expect, test } from '@jest/globals';
import { progressView, wantsColor } from '../../src/cli/progress-view.js';
import { timeLeftS } from '../../src/report/progress.js';
import { probe, result, trial } from '../report/results.js';

process.env.TERM = 'xterm';

function screen(fields = {}) {
  const writes = [];
  return { writes, view: progressView({ write: (text) => writes.push(text), ...fields }) };
}

function running(trials, live = {}, waitingFor = null) {
  return { name: 'chat', result: result({ status: 'running', trials }), waitingFor, live };
}

const PROBING = { left_s: 42, sent: 30, passed: 25, missed: 1, requests: 76 };

test('a pipe gets each event once, as a plain line', () => {
  const { writes, view } = screen();
  const steps = [
    { name: 'chat', result: null, waitingFor: 'a host with 2 GPUs', live: {} },
    running([trial(1, { phase: 'launching' })], { 1: { last_line: '\x1b[32mLoading weights\r' } }),
    running([trial(1, { phase: 'probe 1' })], { 1: PROBING }),
    running([trial(1, { outcome: 'outraced', below: 5, probes: [probe()] })]),
  ];
  for (const step of steps) [step, step].forEach((snapshot) => view.show(snapshot));
  expect(writes.join('')).toMatchInlineSnapshot(`
   "chat: waiting for a host with 2 GPUs
   trial 1: max-num-seqs=64 (a neighbour)
   chat: running, 41 min in, up to about 84 min left, best 7.4 req/s/GPU (trial 2)
   trial 1: launching
   trial 1:   Loading weights 
   trial 1: probe 1
   trial 1:   sent 30 of 76, 25 passed, 1 missed, 42 s left
   trial 1: probe 1: pass at 10 req/s, 75 of 76 requests passed
   trial 1 ended: below 5 req/s/GPU
   chat: running, 41 min in, up to about 2 h 10 min left, best 7.4 req/s/GPU (trial 2)
   "
  `);
});

test('a terminal gets a table that fits it and replaces the last one', () => {
  const { writes, view } = screen({ isTTY: true, rows: 8, columns: 60 });
  const ended = Array.from({ length: 20 }, (_, index) => trial(index + 2, { outcome: 'outraced', below: 5 }));
  const snapshot = running([trial(1, { phase: 'probe 2' }), ...ended], { 1: PROBING });
  view.show(snapshot);
  view.show(snapshot);
  view.close();

  const lines = writes[0].replace('\x1b[?7l', '').split('\n').slice(0, -1);
  expect(lines).toHaveLength(7);
  expect(Math.max(...lines.map((line) => line.length))).toBe(60);
  expect(writes[0]).toMatch(/probe 2.*\n +sent 30 of 76, 25 passed, 1 missed, 42 s left/);
  expect(lines.at(-1)).toMatch(/^21 /);
  expect(writes.slice(1)).toEqual([`\x1b[7F\x1b[J${writes[0]}`, '\x1b[7F\x1b[J']);
});

test('colour is for terminals, and NO_COLOR turns it off', () => {
  delete process.env.NO_COLOR;
  expect([wantsColor({ isTTY: true }), wantsColor({ isTTY: false })]).toEqual([true, false]);
  process.env.NO_COLOR = '1';
  expect(wantsColor({ isTTY: true })).toBe(false);
});

test("the time left follows the trials' pace, within the budget", () => {
  // Two trials of 600 s are done; ten more and two confirmations may follow.
  expect(timeLeftS(result())).toBe(12 * 600);
  expect(timeLeftS(result({ budget: { max_trials: 12, max_duration: 2500 } }))).toBe(40);
});
