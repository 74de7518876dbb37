import { expect, test } from '@jest/globals';
import { renderResult } from '../../src/report/terminal.js';
import { NO_ANSWER, probe, result, score, trial } from './results.js';

const firstLine = (text) => text.split('\n')[0];
const ORIGIN = { study: 'earlier', trial: 7, measured_at: '2026-02-01T08:00:00Z', differs: [], note: null };
const missed = (pass_rate) => probe({ verdict: 'fail', reason: 'too many missed the TPOT limit', pass_rate });

test('a summary gives the verdict, the figures, the reasons and the command', () => {
  const failure = { kind: 'out_of_memory', message: 'the engine ran out of memory', log_lines: ['CUDA OOM'] };
  const trials = [
    ...result().trials,
    trial(3, { outcome: 'outraced', below: 7.62, probes: [missed(0.5)] }),
    trial(4, { outcome: 'crashed', failure }),
    trial(5, { outcome: 'measured', score: score(12), origin: ORIGIN }),
  ];
  const fields = {
    trials,
    stop_reason: 'no legal move is left',
    doubts: ['The best config was not confirmed.'],
  };
  expect(renderResult(result(fields), { folder: '.redline/chat' })).toMatchInlineSnapshot(`
   "PASS      chat holds its SLO at 14.8 req/s on 2 GPUs, 7.4 req/s/GPU
             1.48x the baseline's 5 req/s/GPU (likely 1.30x to 1.70x)
             acme/chat on vllm 0.11.0, NVIDIA H100; 5 trials in 41 min, 80 min of GPU time

   SLO       95% of requests within TTFT 500 ms and TPOT 40 ms
   Scores              trial  req/s  req/s/GPU           pass rate               requests  wait p95  TPOT p95
             best      2      14.8   7.4 (6.66 to 8.14)  98.6% (92.9% to 99.7%)  76        431 ms    38.2 ms   unconfirmed
             baseline  1      10     5 (4.5 to 5.5)      98.6% (92.9% to 99.7%)  76        431 ms    38.2 ms   unconfirmed

   Change    max-num-seqs  unset -> 64
   Why       The baseline is limited by decode_tpot:
               31 requests missed the TPOT limit at 12 req/s
             Trial 2 was tried because: a neighbour

   Trials    #  GPUs  probes  result                   config
             1  2     1       5 req/s/GPU              baseline
             2  2     2       7.4 req/s/GPU            max-num-seqs=64
             3  2     1       below 7.62 req/s/GPU     max-num-seqs=64
             4  2     0       crashed (out_of_memory)  max-num-seqs=64
                 the engine ran out of memory
                 | CUDA OOM
             5  2     0       6 req/s/GPU              max-num-seqs=64
                 reused from trial 7 of earlier, measured 2026-02-01 08:00 UTC

   Stopped   no legal move is left
   Doubts    The best config was not confirmed.

   Launch    vllm serve acme/chat --tensor-parallel-size 2 --max-num-seqs 64
   Files     .redline/chat"
  `);
});

test('a simulated result says so in its first line', () => {
  expect(firstLine(renderResult(result({}, { engine: { kind: 'sim' } })))).toContain('simulated');
  expect(renderResult(result())).not.toContain('simulated');
});

test('a gain within noise is called that', () => {
  const gain = { ratio: 1.03, interval: [0.9, 1.2], within_noise: true };
  expect(renderResult(result({ gain }))).toContain('(likely 0.90x to 1.20x), which is within noise');
});

test('a trial measured under other conditions shows no score', () => {
  const guide = trial(3, { outcome: 'measured', score: score(99), origin: { ...ORIGIN, differs: ['slo'] } });
  const text = renderResult(result({ trials: [...result().trials, guide] }));
  expect(text).toMatch(/guide only.*\n.*differs in slo/);
  expect(text).not.toContain('49.5');
});

test('with no feasible config, the nearest miss and its cause are shown', () => {
  const trials = [0.4, 0.9, 0.7].map((rate, index) =>
    trial(index + 1, { outcome: 'infeasible', probes: [missed(rate)] }),
  );
  const text = renderResult(result({ ...NO_ANSWER, status: 'no_feasible_config', trials }));
  expect(firstLine(text)).toMatch(/^FAIL +chat found no config/);
  expect(text).toMatch(/nearest miss +2 .*90%/);
  expect(text).toContain('too many missed the TPOT limit');
  expect(text).not.toContain('Launch');
});

test.each([
  [probe(), { tpot_ms: 40 }, /^PASS .*holds its SLO at 10 req\/s/],
  [missed(0.5), { tpot_ms: 40 }, /^FAIL .*misses its SLO at 10 req\/s/],
  [probe(), {}, /^DONE .*no SLO/],
])('a fixed load is judged by its probe (%#)', (only, slo, verdict) => {
  const fields = { ...NO_ANSWER, trials: [trial(1, { outcome: 'measured', probes: [only] })] };
  expect(firstLine(renderResult(result(fields, { slo, load: { sampling_u: 1 } })))).toMatch(verdict);
});

test.each([
  ['failed', /^BROKE +chat stopped: a bad flag/],
  ['canceled', /^CANCELED +chat/],
  ['running', /^RUNNING +chat/],
])('a %s study does not read as a pass', (status, verdict) => {
  expect(firstLine(renderResult(result({ status, stop_reason: 'a bad flag' })))).toMatch(verdict);
});

test("an engine's output cannot drive the terminal, and colour comes only when asked for", () => {
  const failure = { kind: 'exited', message: 'bye\x1b]0;title\x07', log_lines: ['\x1b[2Jcleared\r\x9b'] };
  const study = result({ trials: [trial(1, { outcome: 'launch_failed', failure })], notes: ['\x1b[31mred'] });
  expect(renderResult(study)).not.toMatch(/[^\n\P{Cc}]/u);
  expect(renderResult(study)).toContain('| cleared');
  expect(renderResult(study, { color: true })).toContain('\x1b[1;32mPASS');
});

test('a host with no GPU is not said to have one', () => {
  const { study, best } = result();
  const onCpu = { ...study, hardware: { gpu_kind: 'cpu', gpus: 1 }, engine: { version: '6700' } };
  const lines = renderResult(result({ study: onCpu, best: { ...best, gpus: 1 } })).split('\n');
  expect(lines[0]).toMatch(/at 14.8 req\/s on a host with no GPU, which counts as one$/);
  expect(lines[2]).toMatch(/on vllm build 6700, no GPU; 2 trials in 41 min, 80 min of engine time$/);
});

test('a study that was finished early does not claim that no config holds the SLO', () => {
  const early = result({ ...NO_ANSWER, status: 'no_feasible_config', trials: [], finishing: true });
  expect(firstLine(renderResult(early))).toMatch(/chat was told to finish before any config held its SLO$/);
});
