import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import { figure } from '../text.js';
import { type Content, Html, markup } from './markup.js';

const { document } = parseHTML('<!doctype html><html><body></body></html>');

export const BLUE = '#3b6fd4';
export const ORANGE = '#e08a00';
export const GREY = '#98a1ab';
export const GREEN = '#2f9e55';
export const RED = '#d9342b';
const SERIES = [BLUE, ORANGE, GREEN, '#a463f2', '#2bb3c0', '#e669a8', '#9c6b4e', '#8a9a1b'];

export const RATE_LABEL = 'req/s/GPU';

/** Names and their colours. */
export type Legend = Map<string, string>;

export function legendOf(names: string[]): Legend {
  return new Map([...new Set(names)].map((name, index) => [name, SERIES[index % SERIES.length]!]));
}

export interface Figure {
  title: string;
  note?: string;
  legend?: Legend;
  plot: Plot.PlotOptions;
}

/** Each figure says by itself that it is simulated, as figures get copied out of their page. */
export function figuresHtml(figures: (Figure | null)[], simulated: boolean): Content {
  const drawn = figures.filter((one) => one !== null).map((one) => figureHtml(one, simulated));
  return drawn.length > 0 && markup`<div class="plots">${drawn}</div>`;
}

function figureHtml({ title, note, legend = new Map(), plot }: Figure, simulated: boolean): Html {
  const svg = Plot.plot({
    document,
    className: 'plot',
    ariaLabel: title,
    width: 550,
    height: 270,
    marginLeft: 52,
    marginTop: 28,
    marginBottom: 40,
    grid: true,
    style: { fontSize: '11px' },
    color: { type: 'identity' },
    ...plot,
  });
  const keys = [...legend].map(
    ([name, color]) => markup`<span class="key"><i style="background:${color}"></i>${name}</span>`,
  );
  const caption = markup`<figcaption>${title}${simulated && ' (simulated)'}<span>${note}</span></figcaption>`;
  return markup`<figure>${caption}${keys}${new Html(svg.outerHTML)}</figure>`;
}

/** A dashed line at a limit of the SLO. */
export function limitMarks(limits: number[], text: (limit: number) => string): Plot.Markish[] {
  return [
    Plot.ruleY(limits, { stroke: RED, strokeDasharray: '5 3' }),
    Plot.text(limits, {
      y: (limit: number) => limit,
      text: (limit: number) => `SLO\n${text(limit)}`,
      frameAnchor: 'right',
      textAnchor: 'start',
      dx: 4,
      fill: RED,
    }),
  ];
}

/** Latencies span decades once an engine falls behind. */
export function latencyScale(label: string, values: number[]): Plot.ScaleOptions {
  const isWide = Math.min(...values) > 0 && Math.max(...values) > 20 * Math.min(...values);
  return isWide
    ? { label, type: 'log', ticks: 5, inset: 8 }
    : { label, zero: true, nice: true, tickFormat: figure };
}
