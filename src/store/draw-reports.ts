// Loads the plotting library, so import it only in a thread or once a report is asked for.
import { mkdir } from 'node:fs/promises';
import { setPriority } from 'node:os';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { type AnyResult, isMatrixResult } from '../matrix/result.js';
import type { TrialSamples } from '../report/html/evidence.js';
import { reportHtml } from '../report/html/report.js';
import { reportMarkdown } from '../report/study-markdown.js';
import type { Trial } from '../study/trial.js';
import { readPricing, wholeTrials, workflowsUrl } from './report-inputs.js';
import { Store } from './store.js';
import { readSamples } from './trial-samples.js';

/** Plots of their own for more trials would make a large study's page slow to draw and to open. */
const TRIALS_WITH_PLOTS = 8;
const LOWEST_PRIORITY = 19;

/** Writes `report.md` and `report.html`. The `wanted` trials are sure to get plots of their own. */
export async function drawReports(store: Store, result: AnyResult, wanted: number[] = []): Promise<void> {
  const folder = store.folder(result.name);
  const pricing = await readPricing(folder);
  await mkdir(folder, { recursive: true });
  await writeFileAtomic(join(folder, 'report.md'), reportMarkdown(result, pricing));

  const trials = await wholeTrials(folder, result);
  const samples = new Map<number, TrialSamples>();
  for (const trial of featured(result, trials, wanted)) {
    samples.set(trial.id, await readSamples(join(folder, 'trials', String(trial.id)), trial));
  }
  const context = { pricing, workflowsUrl: await workflowsUrl(store.dir), drawnAt: new Date().toISOString() };
  await writeFileAtomic(join(folder, 'report.html'), reportHtml(result, { trials, samples, ...context }));
}

/** The job of a thread. */
export async function drawStored(job: { dir: string; name: string; inBackground: boolean }): Promise<void> {
  // Only on Linux has a thread a priority of its own.
  if (job.inBackground && process.platform === 'linux') setPriority(LOWEST_PRIORITY);
  const store = new Store(job.dir);
  const result = await store.readAny(job.name);
  if (result) await drawReports(store, result);
}

/** The best, the baseline and the latest. */
function featured(result: AnyResult, trials: Trial[], wanted: number[]): Trial[] {
  const own = trials.filter(({ origin, probes }) => !origin && probes.length > 0);
  const leading = isMatrixResult(result) ? [] : [result.best?.trial, result.baseline?.trial ?? own[0]?.id];
  const ids = [...new Set([...leading, ...own.map(({ id }) => id).reverse()])].filter(
    (id) => id !== undefined,
  );
  const chosen = [...wanted, ...ids.slice(0, TRIALS_WITH_PLOTS)];
  return trials.filter(({ id, origin }) => !origin && chosen.includes(id));
}
