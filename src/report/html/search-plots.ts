import * as Plot from '@observablehq/plot';
import type { StudyResult } from '../../study/result.js';
import type { Trial } from '../../study/trial.js';
import { configText, outcomeText } from '../trial-text.js';
import { reportableTrials } from '../verdict.js';
import { BLUE, type Figure, GREEN, GREY, type Legend, RATE_LABEL } from './figure.js';

const KINDS = { measured: BLUE, 'outraced: below this': GREY, confirmation: GREEN };

interface Point {
  trial: Trial;
  rate: number;
  color: string;
  title: string;
}

export function progressFigure(result: StudyResult): Figure | null {
  const ended = result.trials.filter(({ ended_at }) => ended_at !== null);
  const hours = new Map<Trial, number>();
  let spent = 0;
  for (const trial of ended.sort((a, b) => a.ended_at!.localeCompare(b.ended_at!))) {
    hours.set(trial, (spent += trial.origin ? 0 : trial.gpu_seconds / 3600));
  }
  const points = pointsOf(result)
    .map((point) => ({ ...point, hours: hours.get(point.trial) ?? spent }))
    .sort((a, b) => a.hours - b.hours);
  if (points.length < 2) return null;

  let top = 0;
  const steps = points
    .filter(({ color, trial }) => color === KINDS.measured && trial.disqualified === undefined)
    .map(({ hours, rate }) => [hours, (top = Math.max(top, rate))]);
  return {
    title: 'Best score against GPU-hours',
    note: 'The line is the highest score so far, before any confirmation.',
    legend: legendFor(points),
    plot: {
      x: { label: 'GPU-hours', zero: true, nice: true },
      y: { label: RATE_LABEL, zero: true, nice: true },
      marks: [
        Plot.line(steps.length > 0 ? [...steps, [spent, top]] : [], { curve: 'step-after', stroke: BLUE }),
        Plot.dot(points, { x: 'hours', y: 'rate', r: 4, fill: 'color', title: 'title' }),
      ],
    },
  };
}

export function twinFigure(result: StudyResult): Figure | null {
  const points = pointsOf(result).flatMap((point) => {
    if (!point.trial.predicted) return [];
    const { request_rate_per_gpu: predicted, spread } = point.trial.predicted;
    return [{ ...point, predicted, low: predicted / Math.exp(spread), high: predicted * Math.exp(spread) }];
  });
  if (points.length === 0) return null;
  const top = 1.1 * Math.max(...points.flatMap(({ rate, high }) => [rate, high]));
  return {
    title: "The twin's predictions against measurements",
    note: 'Bars are one standard error. On the dashed line, the twin was right.',
    legend: legendFor(points),
    plot: {
      x: { label: `predicted ${RATE_LABEL}`, domain: [0, top] },
      y: { label: `measured ${RATE_LABEL}`, domain: [0, top] },
      marks: [
        Plot.link([0], { x1: 0, y1: 0, x2: top, y2: top, stroke: GREY, strokeDasharray: '5 3' }),
        Plot.ruleY(points, { y: 'rate', x1: 'low', x2: 'high', stroke: 'color', strokeOpacity: 0.5 }),
        Plot.dot(points, { x: 'predicted', y: 'rate', r: 4, fill: 'color', title: 'title' }),
      ],
    },
  };
}

function pointsOf(result: StudyResult): Point[] {
  return reportableTrials(result).flatMap((trial) => {
    const rate = trial.score?.request_rate_per_gpu ?? trial.below;
    if (rate === null) return [];
    const scored = trial.confirms === undefined ? KINDS.measured : KINDS.confirmation;
    const title = `Trial ${trial.id}: ${outcomeText(trial)}; ${configText(trial, result.study.baseline)}`;
    return [{ trial, rate, title, color: trial.score ? scored : KINDS['outraced: below this'] }];
  });
}

function legendFor(points: Point[]): Legend {
  return new Map(Object.entries(KINDS).filter(([, color]) => points.some((point) => point.color === color)));
}
