import * as Plot from '@observablehq/plot';
import { hasLimits } from '../../slo/limits.js';
import type { Slo } from '../../spec/schema.js';
import type { Probe } from '../../study/probe.js';
import { isGuideOnly, type Trial } from '../../study/trial.js';
import { minBy } from '../../support/numbers.js';
import { figure, percent } from '../text.js';
import { probeText } from '../trial-text.js';
import { type Figure, GREY, latencyScale, type Legend, limitMarks, RATE_LABEL } from './figure.js';

const QUANTILES = ['p50', 'p95', 'p99'] as const;

interface Point {
  line: string;
  load: number;
  color: string;
  title: string;
  probe: Probe;
}

/** Pass rate and latency against load, with a line for each trial and window. */
export function loadFigures(
  trials: Trial[],
  slo: Slo,
  legend: Legend,
  nameOf: (trial: Trial) => string,
): (Figure | null)[] {
  const measured = trials.filter((trial) => !isGuideOnly(trial));
  // In a closed loop the rate is an effect, and falls again past the engine's limit.
  const isClosed = measured.every(({ probes }) => probes.every(({ concurrency }) => concurrency));
  const points = measured
    .flatMap((trial) => pointsOf(trial, legend.get(nameOf(trial)) ?? GREY, isClosed))
    .sort((a, b) => Number(b.color === GREY) - Number(a.color === GREY) || a.load - b.load);
  if (points.length === 0) return [];
  const shown = new Map([...legend].filter(([, color]) => points.some((point) => point.color === color)));
  const quantile = minBy(QUANTILES, (name) => Math.abs(Number(name.slice(1)) / 100 - slo.pass_rate))!;
  const latency = (name: string, key: 'ttft_ms' | 'tpot_ms', limits: number[]): Figure | null => {
    const timed = points.filter(({ probe }) => probe[key]);
    if (timed.length === 0) return null;
    const y = ({ probe }: Point): number => probe[key]![quantile];
    const scale = latencyScale('ms', [...timed.map(y), ...limits]);
    const marks = limitMarks(limits, (limit) => `${figure(limit)} ms`);
    return againstLoad(`${name} ${quantile}`, timed, shown, y, scale, marks);
  };
  return [
    againstLoad(
      'Pass rate',
      points,
      shown,
      ({ probe }) => 100 * probe.pass_rate,
      {
        label: '% of requests',
        nice: true,
        insetTop: 6,
        zero: points.every(({ probe }) => probe.missed === 0),
      },
      limitMarks(hasLimits(slo) ? [100 * slo.pass_rate] : [], () => percent(slo.pass_rate)),
    ),
    latency('TTFT', 'ttft_ms', ttftLimits(slo)),
    latency('TPOT', 'tpot_ms', slo.tpot_ms ? [slo.tpot_ms] : []),
  ];
}

function ttftLimits({ ttft_ms = [] }: Slo): number[] {
  return typeof ttft_ms === 'number' ? [ttft_ms] : ttft_ms.map(({ limit }) => limit);
}

function pointsOf({ id, gpus, probes, measurements }: Trial, color: string, isClosed: boolean): Point[] {
  return probes
    .filter(({ verdict }) => verdict !== 'void')
    .map((probe) => ({
      line: `${id} ${measurements[probe.measurement]?.window.start_s}`,
      load: isClosed ? probe.concurrency! : probe.request_rate / Math.max(1, gpus),
      color,
      title: `Trial ${id}: ${probeText(probe)}`,
      probe,
    }));
}

function againstLoad(
  what: string,
  points: Point[],
  legend: Legend,
  y: (point: Point) => number,
  scale: Plot.ScaleOptions,
  limits: Plot.Markish[],
): Figure {
  const isClosed = points.every(({ load, probe }) => load === probe.concurrency);
  const fill = ({ probe, color }: Point): string => (probe.verdict === 'pass' ? color : 'var(--paper)');
  return {
    title: `${what} against load`,
    note: 'A line for each trial. Filled probes passed, hollow ones failed.',
    legend,
    plot: {
      marginRight: 60,
      x: { label: isClosed ? 'conversations at once' : RATE_LABEL, zero: true, nice: true },
      y: scale,
      marks: [
        Plot.line(points, { x: 'load', y, z: 'line', stroke: 'color', strokeOpacity: 0.7 }),
        Plot.dot(points, { x: 'load', y, stroke: 'color', fill, title: 'title' }),
        ...limits,
      ],
    },
  };
}
