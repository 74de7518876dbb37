import * as Plot from '@observablehq/plot';
import { ttftLimitMs } from '../../slo/limits.js';
import type { Slo } from '../../spec/schema.js';
import type { Probe } from '../../study/probe.js';
import type { Trial } from '../../study/trial.js';
import { figure } from '../text.js';
import { probeText } from '../trial-text.js';
import type { GpuPoint, RequestPoint, TrialSamples } from './evidence.js';
import { BLUE, type Figure, GREEN, GREY, latencyScale, legendOf, ORANGE, RED } from './figure.js';

const VERDICT_COLORS = { pass: GREEN, fail: RED, void: GREY };

/** What one trial's files show. */
export function trialFigures(trial: Trial, { requests, gpus }: TrialSamples, slo: Slo): (Figure | null)[] {
  return [
    ttftFigure(trial, requests, slo),
    gpuFigure(trial, gpus, 'GPU utilisation', '%', ({ utilPct }) => utilPct),
    gpuFigure(trial, gpus, 'GPU memory', 'GiB', ({ usedMib }) => usedMib && usedMib / 1024),
    gpuFigure(trial, gpus, 'GPU power', 'W', ({ powerW }) => powerW),
  ];
}

function ttftFigure(trial: Trial, requests: RequestPoint[], slo: Slo): Figure | null {
  if (requests.length === 0) return null;
  const probes = trial.probes.filter(({ number }) => requests.some(({ probe }) => probe === number));
  const colorOf = ({ verdict }: Probe): string => (verdict === 'pass' ? BLUE : ORANGE);
  const longest = Math.max(...requests.map(({ inputTokens }) => inputTokens));
  const limit = limitLine(slo, longest);
  const name = (probe: Probe): string =>
    `probe ${probe.number}: ${probe.verdict} at ${figure(probe.request_rate)} req/s`;
  return {
    title: `TTFT against input length, trial ${trial.id}`,
    note: `A sample of the requests that got a first token.${limit.length > 0 ? ' The dashed line is the SLO.' : ''}`,
    legend: new Map(probes.map((probe) => [name(probe), colorOf(probe)])),
    plot: {
      x: { label: 'input tokens', zero: true, insetRight: 6 },
      y: latencyScale('ms', [...requests.map(({ ttftMs }) => ttftMs), ...limit.map(([, ms]) => ms)]),
      marks: [
        probes.map((probe) =>
          Plot.dot(
            requests.filter((request) => request.probe === probe.number),
            { x: 'inputTokens', y: 'ttftMs', r: 2.2, fill: colorOf(probe), fillOpacity: 0.6 },
          ),
        ),
        Plot.line(limit, { curve: 'step-before', stroke: RED, strokeDasharray: '5 3' }),
      ],
    },
  };
}

/** The corners of the TTFT limit's staircase. */
function limitLine(slo: Slo, longest: number): [number, number][] {
  const edges = Array.isArray(slo.ttft_ms) ? slo.ttft_ms.map((step) => step.max_input_tokens ?? longest) : [];
  return [0, ...edges.filter((edge) => edge < longest), longest].flatMap((tokens): [number, number][] => {
    const limit = ttftLimitMs(slo, tokens);
    return limit === null ? [] : [[tokens, limit]];
  });
}

function gpuFigure(
  trial: Trial,
  samples: GpuPoint[],
  what: string,
  unit: string,
  y: (sample: GpuPoint) => number | null,
): Figure | null {
  if (samples.every((sample) => y(sample) === null)) return null;
  const startMs = Math.min(...samples.map(({ timeMs }) => timeMs));
  const spanMs = Math.max(...samples.map(({ timeMs }) => timeMs)) - startMs;
  const [timeUnit, unitMs] = spanMs > 300_000 ? ['minutes', 60_000] : ['seconds', 1000];
  const x = (timeMs: number): number => (timeMs - startMs) / unitMs;
  const bands = trial.probes
    .map((probe) => {
      const from = Date.parse(probe.started_at);
      const [x1, x2] = [Math.max(0, x(from)), x(from + 1000 * probe.elapsed_s)];
      return { x1, x2, probe, color: VERDICT_COLORS[probe.verdict], title: probeText(probe) };
    })
    // Probes of an earlier launch on another host have no samples here.
    .filter(({ x2 }) => x2 > 0);
  const gpus = [...new Set(samples.map(({ gpu }) => gpu))].sort((a, b) => a - b);
  const names = new Map(gpus.map((gpu) => [gpu, gpuName(trial, gpu)]));
  const legend = legendOf([...names.values()]);
  return {
    title: `${what}, trial ${trial.id}`,
    note: 'Numbered bands are probes: green passed, red failed, grey void.',
    legend,
    plot: {
      x: { label: timeUnit, grid: false },
      y: { label: unit, insetTop: 16, ...(unit === '%' ? { domain: [0, 100] } : { zero: true, nice: true }) },
      marks: [
        Plot.rect(bands, {
          x1: 'x1',
          x2: 'x2',
          fill: 'color',
          fillOpacity: 0.13,
          inset: 0.5,
          title: 'title',
        }),
        Plot.text(bands, {
          x: ({ x1, x2 }: (typeof bands)[number]) => (x1 + x2) / 2,
          text: ({ probe }: (typeof bands)[number]) => String(probe.number),
          frameAnchor: 'top',
          dy: 2,
        }),
        Plot.line(samples, {
          x: ({ timeMs }: GpuPoint) => x(timeMs),
          y,
          z: 'gpu',
          stroke: ({ gpu }: GpuPoint) => legend.get(names.get(gpu)!),
          strokeWidth: 1.2,
        }),
      ],
    },
  };
}

function gpuName({ launch }: Trial, gpu: number): string {
  const role = launch?.processes.find(({ gpus }) => gpus.includes(gpu))?.role;
  return role && role !== 'server' ? `GPU ${gpu} (${role})` : `GPU ${gpu}`;
}
