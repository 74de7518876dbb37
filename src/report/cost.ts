import { type AnyResult, isMatrixResult, type MatrixResult } from '../matrix/result.js';
import type { Cell } from '../matrix/state.js';
import type { Ranked, StudyResult } from '../study/result.js';
import { minBy } from '../support/numbers.js';
import type { Section } from './markdown.js';
import { figure } from './text.js';

export interface Pricing {
  /** The traffic to carry, in requests a second. */
  request_rate: number;
  price_per_gpu_hour: number | null;
}

/** A config that can be deployed in copies. */
interface Offer {
  name: string;
  gpus: number;
  request_rate_per_gpu: number;
  interval: [number, number] | null;
}

export interface Cost {
  name: string;
  copies: number;
  gpus: number;
  /** At the two ends of the score's interval. */
  gpus_interval: [number, number] | null;
  per_hour: number | null;
  per_million_requests: number | null;
}

export function costsOf(result: AnyResult, { request_rate, price_per_gpu_hour: price }: Pricing): Cost[] {
  const offers = isMatrixResult(result) ? matrixOffers(result) : studyOffers(result);
  return offers
    .filter((offer) => offer.request_rate_per_gpu > 0)
    .map(({ name, gpus: each, request_rate_per_gpu, interval }) => {
      // The nudge keeps binary rounding from adding a copy to an exact fit.
      const gpusAt = (perGpu: number): number =>
        each * Math.max(1, Math.ceil(request_rate / (perGpu * each) - 1e-9));
      const gpus = gpusAt(request_rate_per_gpu);
      return {
        name,
        copies: gpus / each,
        gpus,
        gpus_interval: interval && interval[0] > 0 ? [gpusAt(interval[1]), gpusAt(interval[0])] : null,
        per_hour: price && gpus * price,
        per_million_requests: price && (gpus * price * 1e6) / (request_rate * 3600),
      };
    });
}

export function costSection(result: AnyResult, pricing: Pricing): Section {
  const { request_rate, price_per_gpu_hour: price } = pricing;
  const title = `Carrying ${request_rate} req/s${price ? ` at ${price} a GPU-hour` : ''}`;
  const costs = costsOf(result, pricing);
  if (costs.length === 0) return { title, lines: ['No config has a score to size a deployment by.'] };
  return {
    title: result.simulated ? `${title} (simulated)` : title,
    table: [
      ['config', 'copies', 'GPUs', ...(price ? ['cost an hour', 'cost per million requests'] : [])],
      ...costs.map(({ name, copies, gpus, gpus_interval: range, per_hour, per_million_requests }) => [
        name,
        figure(copies),
        figure(gpus) + (range && range[0] < range[1] ? ` (likely ${range.map(figure).join(' to ')})` : ''),
        ...[per_hour, per_million_requests].filter((amount) => amount !== null).map(money),
      ]),
    ],
    lines: ['This assumes whole copies that share the traffic evenly, and leaves no headroom.'],
  };
}

function money(amount: number): string {
  if (amount < 1) return figure(amount);
  return amount.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 });
}

function studyOffers({ best, baseline, changes }: StudyResult): Offer[] {
  const offer = (name: string, ranked: Ranked | null): Offer[] => (ranked ? [{ ...ranked, name }] : []);
  return [...offer('best', best), ...offer('baseline', changes.length > 0 ? baseline : null)];
}

/** A sweep's frontier; or each candidate that held every window, by its weakest. */
function matrixOffers(result: MatrixResult): Offer[] {
  const offer = (name: string, { row, figures }: Cell): Offer[] => {
    const gpus = result.rows.find((one) => one.name === row)?.gpus;
    return figures && gpus ? [{ ...figures, name, gpus }] : [];
  };
  if (result.kind === 'sweep') {
    return result.frontier.flatMap(({ row, column }) => {
      const cell = result.cells.find((one) => one.row === row && one.column === column);
      return cell ? offer(`${row} at ${column}`, cell) : [];
    });
  }
  return result.rows.flatMap(({ name }) => {
    const cells = result.cells.filter(({ row }) => row === name);
    const weakest = minBy(cells, ({ figures }) => figures?.request_rate_per_gpu ?? 0);
    if (!weakest || cells.some(({ state }) => state !== 'measured')) return [];
    return offer(`${name}, by its weakest window (${weakest.column})`, weakest);
  });
}
