import { sum } from '../support/numbers.js';
import type { MetricSample } from './adapter.js';

const SAMPLE = /^\s*([a-zA-Z_:][\w:]*)(?:\s*\{(.*)\}\s*|\s+)(\S+)(?:\s+-?\d+)?\s*$/s;
const LABEL = /(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"/g;

/** The finite samples in Prometheus's text format. Any other line is skipped. */
export function parseMetrics(text: string): MetricSample[] {
  return text.split('\n').flatMap((line) => {
    const [, name, labels = '', number] = SAMPLE.exec(line) ?? [];
    const value = Number(number);
    return name && Number.isFinite(value) ? [{ name, labels: parseLabels(labels), value }] : [];
  });
}

function parseLabels(text: string): Record<string, string> {
  const unescape = (value: string): string =>
    value.replace(/\\(.)/g, (_, letter: string) => (letter === 'n' ? '\n' : letter));
  return Object.fromEntries(
    [...text.matchAll(LABEL)].map(([, name = '', value = '']) => [name, unescape(value)]),
  );
}

/** A metric summed over its series. Null if it has none. */
export function totalOf(samples: MetricSample[], name: string): number | null {
  const values = valuesOf(samples, name);
  return values.length > 0 ? sum(values) : null;
}

/** A metric's highest series. Null if it has none. */
export function highestOf(samples: MetricSample[], name: string): number | null {
  const values = valuesOf(samples, name);
  return values.length > 0 ? Math.max(...values) : null;
}

/** A gauge's value on each data-parallel rank. The other ranks of a group may repeat it. */
export function perRank(samples: MetricSample[], name: string, rankLabel: string): number[] {
  const ranks = new Map<string | undefined, number>();
  for (const { labels, value } of samples.filter((sample) => sample.name === name)) {
    ranks.set(labels[rankLabel], Math.max(value, ranks.get(labels[rankLabel]) ?? value));
  }
  return [...ranks.values()];
}

/** A histogram of seconds, without its buckets, which are too coarse to use. */
export function durationsOf(samples: MetricSample[], name: string): { sumS: number; count: number } | null {
  const [sumS, count] = [totalOf(samples, `${name}_sum`), totalOf(samples, `${name}_count`)];
  return sumS === null || count === null ? null : { sumS, count };
}

function valuesOf(samples: MetricSample[], name: string): number[] {
  return samples.filter((sample) => sample.name === name).map((sample) => sample.value);
}
