import { InputError, type Problem } from '../../support/errors.js';
import { childrenOf, valueAt } from '../../support/plain-data.js';
import { type Expanded, withBaselineFile } from '../spec-file/from.js';

/** Reads `engine.from` in the shared sections, and in each candidate or variant. */
export async function withBaselineFiles(
  data: unknown,
  folder: string,
  problems: Problem[],
): Promise<Expanded> {
  const checks: Expanded['problemsIn'][] = [];
  const expand = async (
    part: unknown,
    place: string,
    settledPart: (settled: unknown) => unknown,
  ): Promise<unknown> => {
    const placed = (found: Problem[]): Problem[] => found.map((one) => ({ ...one, key: place + one.key }));
    try {
      const expanded = await withBaselineFile(part, folder);
      checks.push((settled) => placed(expanded.problemsIn(settledPart(settled))));
      return expanded.data;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(...placed(error.problems));
      return part;
    }
  };
  const top = await expand(data, '', (settled) => settled);
  for (const key of ['candidates', 'matrix.variants']) {
    const list = valueAt(top, key);
    if (!Array.isArray(list)) continue;
    for (const [at, item] of list.entries()) {
      list[at] = await expand(item, `${key}.${at}.`, (settled) => childrenOf(valueAt(settled, key))[at]?.[1]);
    }
  }
  return { data: top, problemsIn: (settled) => checks.flatMap((check) => check(settled)) };
}
