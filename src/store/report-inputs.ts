import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { type AnyResult, isMatrixResult } from '../matrix/result.js';
import type { Pricing } from '../report/cost.js';
import { RESULT_FORMAT } from '../study/result.js';
import type { Trial } from '../study/trial.js';

const PRICING = 'pricing.json';

/** A matrix keeps each trial that has ended in a file of its own. */
export async function wholeTrials(folder: string, result: AnyResult): Promise<Trial[]> {
  if (!isMatrixResult(result)) return result.trials;
  const trials: Trial[] = [];
  for (const { id } of result.trials) {
    const trial = await readOptional<Trial>(join(folder, 'trials', String(id), 'trial.json'));
    if (trial) trials.push(trial);
  }
  return trials;
}

/** Kept, so that later drawings of a running study have the cost too. */
export async function savePricing(folder: string, pricing: Pricing): Promise<void> {
  await mkdir(folder, { recursive: true });
  await writeFileAtomic(join(folder, PRICING), `${JSON.stringify({ format: RESULT_FORMAT, ...pricing })}\n`);
}

export async function readPricing(folder: string): Promise<Pricing | null> {
  const pricing = await readOptional<Pricing>(join(folder, PRICING));
  return pricing && pricing.request_rate > 0 ? pricing : null;
}

/** Only the local stack says where its UI is. */
export async function workflowsUrl(storeDir: string): Promise<string | null> {
  const stack = await readOptional<{ serving?: { ui_url?: string } }>(join(storeDir, '.stack', 'stack.json'));
  const url = stack?.serving?.ui_url;
  return url?.startsWith('http://') ? `${url}/namespaces/default/workflows` : null;
}

/** A report is drawn without a file that is missing or damaged. */
async function readOptional<T>(path: string): Promise<T | null> {
  try {
    return JSON.parse(await readFile(path, 'utf8')) as T;
  } catch {
    return null;
  }
}
