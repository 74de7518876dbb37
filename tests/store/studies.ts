import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CSV_HEADER } from '../../src/host/gpus/samples.js';
import { probe, result, score, trial } from '../report/results.js';
import { scratchFolder } from '../support/files.js';

// Invented studies on disk, for tests of their reports.

export const HOSTILE =
  '</title></pre><img src=x onerror=alert(1)><script>alert(1)</script> [a](http://b) | *c*';
const START_MS = Date.parse('2026-03-01T09:30:00Z');
const WINDOW = { start_s: 0, duration_s: 60, requests: 600, mean_input_tokens: 900, mean_output_tokens: 80 };

export function row(fields = {}) {
  const times = { due_ms: 100, sent_ms: 101, first_token_ms: 300 };
  return { judged: true, ...times, planned_input_tokens: 500, error: null, ...fields };
}

function measured(id) {
  const rate = 10 + (id % 7);
  const probes = [0.6, 0.8, 0.9, 1, 1.1, 1.2].map((share, index) =>
    probe({
      number: index + 1,
      measurement: 0,
      request_rate: rate * share,
      started_at: new Date(START_MS + 70_000 * (index + 1)).toISOString(),
      ttft_ms: { p50: 100, p95: 450 * share ** 3, p99: 2000 },
      ...(share > 1 && { verdict: 'fail', reason: HOSTILE, pass_rate: 1.9 - share }),
    }),
  );
  const predicted = { request_rate_per_gpu: 0.45 * rate, spread: 0.1 };
  const ended_at = new Date(START_MS + id * 600_000).toISOString();
  return trial(id, { outcome: 'measured', score: score(rate), probes, predicted, ended_at });
}

/** The last trial failed to launch. The first `withFiles` have rows and the samples of two GPUs. */
export function storedStudy({ trials = 3, withFiles = 2, fields = {} } = {}) {
  const study = result(fields);
  const failure = { kind: 'out_of_memory', message: 'out of memory', log_lines: [HOSTILE] };
  study.trials = [
    ...Array.from({ length: trials - 1 }, (_, index) => measured(index + 1)),
    trial(trials, { outcome: 'launch_failed', failure, reason: HOSTILE }),
  ];
  Object.assign(study.study.trace, { windows: [WINDOW], held_out: [{ ...WINDOW, start_s: 120 }] });

  const dir = scratchFolder();
  const folder = join(dir, study.name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'summary.json'), JSON.stringify(study));
  const rows = Array.from({ length: 50 }, (_, index) =>
    JSON.stringify(row({ planned_input_tokens: 40 * index, first_token_ms: 150 + 10 * index })),
  );
  const samples = Array.from({ length: 1000 }, (_, index) => {
    const time = new Date(START_MS + 1000 * Math.floor(index / 2)).toISOString();
    return `${time},${index % 2},${40 + (index % 2) * 30},70000,81559,1980,${300 + (index % 97)},60`;
  });
  for (const { id, probes } of study.trials.slice(0, withFiles)) {
    const files = join(folder, 'trials', String(id));
    mkdirSync(files, { recursive: true });
    writeFileSync(join(files, 'gpu_util.csv'), [CSV_HEADER, ...samples, ''].join('\n'));
    for (const { number } of probes)
      writeFileSync(join(files, `probe-${number}.jsonl`), `${rows.join('\n')}\n`);
  }
  return { dir, folder, study };
}
