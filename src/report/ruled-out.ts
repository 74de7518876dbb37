import { describeChanges } from '../search/knobs.js';
import { changesBetween, type Config } from '../study/config.js';
import type { Study } from '../study/study.js';
import { memoryProblems } from '../twin/feasibility.js';
import { plain } from './text.js';

const MOST_EXPLAINED = 3;

/** A config of the space that will not be launched for want of memory. */
export interface RuledOut {
  /** From the baseline, in words. */
  changes: string;
  message: string;
  fix: string;
}

/** The few that are nearest to the baseline, each for a reason of its own. */
export function explainRuledOut(study: Study, configs: Config[]): RuledOut[] {
  const nearestFirst = configs
    .map((config) => ({ config, changes: changesBetween(study.baseline, config) }))
    .filter(({ changes }) => changes.length > 0)
    .sort((a, b) => a.changes.length - b.changes.length);
  const explained: RuledOut[] = [];
  for (const { config, changes } of nearestFirst.slice(0, 10 * MOST_EXPLAINED)) {
    const { message, fix } = memoryProblems(study, config)[0]!;
    if (explained.every((other) => other.message !== message)) {
      explained.push({ changes: describeChanges(changes), message, fix });
    }
  }
  return explained.slice(0, MOST_EXPLAINED);
}

export function renderRuledOut(count: number, examples: RuledOut[]): string {
  const lines = examples.flatMap(({ changes, message, fix }) => [
    `  ${changes}`,
    `    ${message}`,
    `    Fix: ${fix}`,
  ]);
  const title = `Ruled out for want of memory: ${count.toLocaleString('en-US')} of the space, such as`;
  return [title, ...lines].map(plain).join('\n');
}
