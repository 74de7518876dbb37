import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { detectLayout } from './detect.js';
import type { Layout } from './layout.js';
import { statTrace } from './lines.js';
import { type Survey, surveyTrace } from './survey.js';

/** Smaller files are surveyed again in a moment. */
const REMEMBER_FROM_BYTES = 4 * 2 ** 20;
/** Raise it when a survey's fields, or the way that any row is read, change. */
const SURVEY_VERSION = 1;

/** A trace file whose every row has been checked. */
export interface Trace {
  path: string;
  layout: Layout;
  survey: Survey;
}

export async function openTrace(path: string): Promise<Trace> {
  const stats = await statTrace(path);
  const layout = await detectLayout(path);
  const small = stats.size < REMEMBER_FROM_BYTES;
  return {
    path,
    layout,
    survey: await (small ? surveyTrace(path, layout) : rememberedSurvey(path, layout, stats)),
  };
}

/** Every probe opens the trace while its GPUs wait, so a large one is surveyed once for each state of the file. */
async function rememberedSurvey(path: string, layout: Layout, stats: Stats): Promise<Survey> {
  const file = cacheFile(path);
  const state = [SURVEY_VERSION, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
  const remembered = await readFile(file, 'utf8')
    .then((text) => JSON.parse(text) as { state: string; survey: Survey })
    .catch(() => null);
  if (remembered?.state === state) return remembered.survey;

  const survey = await surveyTrace(path, layout);
  // A home that cannot be written to only costs time.
  await mkdir(dirname(file), { recursive: true })
    .then(() => writeFileAtomic(file, JSON.stringify({ state, survey }), { mode: 0o600 }))
    .catch(() => {});
  return survey;
}

function cacheFile(path: string): string {
  const name = createHash('sha256').update(resolve(path)).digest('hex');
  return resolve(
    process.env.XDG_CACHE_HOME || resolve(homedir(), '.cache'),
    'redline',
    'traces',
    `${name}.json`,
  );
}
