import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { sum } from '../support/numbers.js';
import { canonicalJson } from '../support/plain-data.js';
import { cacheFolder } from '../system/paths.js';
import { fileSource } from './file-source.js';
import type { Source, SourceSpec } from './source.js';
import { type Survey, surveyTrace } from './survey.js';
import { syntheticSource } from './synthetic.js';

/** Smaller files are surveyed again in a moment. */
const REMEMBER_FROM_BYTES = 4 * 2 ** 20;
/** Raise it when a survey's fields, or the way that any row is read, change. */
const SURVEY_VERSION = 3;

/** A trace whose every row has been checked. */
export interface Trace {
  source: Source;
  survey: Survey;
}

export async function openTrace(spec: SourceSpec): Promise<Trace> {
  const source = spec.synthetic ? syntheticSource(spec.synthetic, spec) : await fileSource(spec);
  const small = sum(source.files.map(({ stats }) => stats.size)) < REMEMBER_FROM_BYTES;
  return { source, survey: await (small ? surveyTrace(source, spec) : rememberedSurvey(source, spec)) };
}

/** Every probe opens the trace while its GPUs wait, so a large one is surveyed once for each state of its files. */
async function rememberedSurvey(source: Source, spec: SourceSpec): Promise<Survey> {
  const { path, columns, time_unit, arrival_rate, think_time } = spec;
  const file = cacheFile(canonicalJson([resolve(path), columns, time_unit, arrival_rate, think_time]));
  const states = source.files.map(({ stats }) => [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs]);
  const state = [SURVEY_VERSION, states].join();
  const remembered = await readFile(file, 'utf8')
    .then((text) => JSON.parse(text) as { state: string; survey: Survey })
    .catch(() => null);
  if (remembered?.state === state) return remembered.survey;

  const survey = await surveyTrace(source, spec);
  // A home that cannot be written to only costs time.
  await mkdir(dirname(file), { recursive: true })
    .then(() => writeFileAtomic(file, JSON.stringify({ state, survey }), { mode: 0o600 }))
    .catch(() => {});
  return survey;
}

function cacheFile(key: string): string {
  const name = createHash('sha256').update(key).digest('hex');
  return resolve(cacheFolder('traces'), `${name}.json`);
}
