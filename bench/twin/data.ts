import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { modelShapeOf } from '../../src/spec/model-shape.js';
import type { ModelShape } from '../../src/study/study.js';
import { quantile } from '../../src/support/numbers.js';

export function dataPath(path: string): string {
  const folder = process.env.REDLINE_TEST_DATA;
  if (!folder)
    throw new Error('Set REDLINE_TEST_DATA to the folder of the data; see docs/benchmarks/twin.md.');
  return join(folder, path);
}

/** For files in which no field is quoted. */
export function readTable(path: string): Record<string, string>[] {
  const [names, ...rows] = readFileSync(dataPath(path), 'utf8')
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(','));
  return rows.map((cells) => Object.fromEntries(names!.map((name, i) => [name, cells[i] ?? ''])));
}

export function readModel(name: string, changes: object = {}): ModelShape {
  const config = JSON.parse(readFileSync(dataPath(`models/${name}_config.json`), 'utf8')) as object;
  return modelShapeOf({ ...config, ...changes })!;
}

/** Of the absolute relative errors. */
export function errorAt(errors: number[], share: number): string {
  return `${(100 * quantile(Float64Array.from(errors, Math.abs).sort(), share)).toFixed(1)}%`;
}

export function printTable(title: string, rows: (string | number)[][]): void {
  const [head, ...body] = rows.map((cells) => `| ${cells.join(' | ')} |`);
  console.log([`\n${title}\n`, head, `|${'---|'.repeat(rows[0]!.length)}`, ...body].join('\n'));
}
