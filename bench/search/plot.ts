import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import { mean } from '../../src/support/numbers.js';
import type { Outcome } from './outcome.js';
import { of, REDLINE, strategiesOf } from './table.js';

const GPU_HOURS = Array.from({ length: 61 }, (_, i) => 2 ** (i / 6));
const COLOURS = ['#d1242f', '#f0a0a0', '#0969da', '#1a7f37', '#8250df', '#bf8700', '#57606a', '#1b9aaa'];

/** The mean true score of what each strategy would recommend after so many GPU-hours, as an SVG document. */
export function plotOf(outcomes: Outcome[]): string {
  const strategies = strategiesOf(outcomes);
  const points = strategies.flatMap((strategy) =>
    GPU_HOURS.map((hours) => ({
      strategy,
      hours,
      share: mean(
        of(outcomes, strategy).map(({ curve }) => curve.findLast(({ gpuH }) => gpuH <= hours)?.share ?? 0),
      ),
    })),
  );
  const legend = strategies.map((strategy, i) => ({ strategy, share: 0.46 - 0.055 * i }));
  const svg = Plot.plot({
    document: parseHTML('<html></html>').document,
    width: 760,
    height: 440,
    marginTop: 30,
    marginBottom: 40,
    x: {
      type: 'log',
      label: 'GPU-hours, confirmation included (simulated)',
      ticks: [1, 3, 10, 30, 100, 300, 1000],
      tickFormat: String,
      grid: true,
    },
    y: { domain: [0, 1], label: "The answer's true score, as a share of the optimum", grid: true },
    color: { domain: strategies, range: COLOURS },
    marks: [
      Plot.ruleY([0.95], { strokeDasharray: '3 3' }),
      Plot.line(points, {
        x: 'hours',
        y: 'share',
        stroke: 'strategy',
        z: 'strategy',
        strokeWidth: ({ strategy }) => (strategy === REDLINE ? 3 : 1.5),
      }),
      Plot.text(legend, {
        x: 150,
        y: 'share',
        text: 'strategy',
        fill: 'strategy',
        textAnchor: 'start',
        fontWeight: 600,
      }),
    ],
  });
  svg.setAttribute('style', 'background: white; color: #24292f; font-size: 13px');
  svg.setAttribute('xmlns', 'http://www.w3.org/2000/svg');
  return `${svg.outerHTML}\n`;
}
