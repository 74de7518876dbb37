import { matrixResultOf } from '../../src/matrix/result.js';
import { singleServer } from '../../src/study/config.js';

/** A comparison's result from `{ candidate: [rate, 'missing' or 'infeasible' for each window] }`. */
export function comparison(rates, { windows = undefined, noise = 0.05 } = {}) {
  const names = Object.keys(rates);
  const columns = windows ?? rates[names[0]].map((_, index) => `w${index + 1}`);
  const cellOf = (rate) =>
    typeof rate === 'string'
      ? { state: rate, reason: 'some cause', figures: null }
      : {
          state: 'measured',
          reason: null,
          figures: { request_rate_per_gpu: rate, interval: [rate / (1 + noise), rate * (1 + noise)] },
        };
  return matrixResultOf({
    kind: 'compare',
    name: 'week',
    status: 'completed',
    started_at: '2026-03-28T00:00:00.000Z',
    slo: { pass_rate: 0.95, tpot_ms: 40 },
    replay: {},
    windows: [],
    rows: names.map((name) => ({
      name,
      gpus: 4,
      model: 'm',
      engine: { kind: 'vllm' },
      config: singleServer({}),
    })),
    columns,
    cells: names.flatMap((row) =>
      rates[row].map((rate, at) => ({ row, column: columns[at], trial: 1, ...cellOf(rate) })),
    ),
    trials: [],
    notes: [],
  });
}
