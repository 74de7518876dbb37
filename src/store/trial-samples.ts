import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseSample, type Sample } from '../host/gpus/samples.js';
import type { RequestRow } from '../load/rows.js';
import type { GpuPoint, RequestPoint, TrialSamples } from '../report/html/evidence.js';
import type { Probe } from '../study/probe.js';
import type { Trial } from '../study/trial.js';
import { maxBy, mean, minBy } from '../support/numbers.js';
import { nullIfMissing } from '../system/chunks.js';

const REQUESTS_PER_PROBE = 300;
const POINTS_PER_GPU = 200;
/** A probe's rows may take hundreds of megabytes, so only this much is read, spread over the file. */
const BLOCKS = 64;
const BLOCK_BYTES = 4096;

/** What the plots need of the files in a trial's folder. Files may be missing or still on their way. */
export async function readSamples(folder: string, trial: Trial): Promise<TrialSamples> {
  const requests = await Promise.all(edgeProbes(trial).map(({ number }) => readRequests(folder, number)));
  return { requests: requests.flat(), gpus: await readGpus(folder) };
}

/** The probes on either side of the highest load that the trial held. */
function edgeProbes({ probes }: Trial): Probe[] {
  const judged = (wanted: Probe['verdict']): Probe[] => probes.filter(({ verdict }) => verdict === wanted);
  const rate = (probe: Probe): number => probe.request_rate;
  return [maxBy(judged('pass'), rate), minBy(judged('fail'), rate)].filter((probe) => probe !== undefined);
}

async function readRequests(folder: string, probe: number): Promise<RequestPoint[]> {
  const points = (await someLines(join(folder, `probe-${probe}.jsonl`))).flatMap((line) => {
    const row = parseRow(line);
    if (!row?.judged || row.first_token_ms === null) return [];
    return [{ probe, inputTokens: row.planned_input_tokens, ttftMs: row.first_token_ms - row.due_ms }];
  });
  const stride = Math.ceil(points.length / REQUESTS_PER_PROBE);
  return points.filter((_, index) => index % stride === 0);
}

/** Null for a line that is cut short. */
export function parseRow(line: string): RequestRow | null {
  if (!line.startsWith('{')) return null;
  try {
    return JSON.parse(line) as RequestRow;
  } catch {
    return null;
  }
}

async function someLines(path: string): Promise<string[]> {
  const file = await open(path).catch(nullIfMissing);
  if (!file) return [];
  try {
    const { size } = await file.stat();
    if (size <= BLOCKS * BLOCK_BYTES) return (await file.readFile('utf8')).split('\n');
    const blocks = Array.from({ length: BLOCKS }, async (_, index) => {
      const position = Math.floor((index * (size - BLOCK_BYTES)) / (BLOCKS - 1));
      const { buffer } = await file.read(Buffer.alloc(BLOCK_BYTES), 0, BLOCK_BYTES, position);
      return buffer.toString().split('\n');
    });
    return (await Promise.all(blocks)).flat();
  } finally {
    await file.close();
  }
}

async function readGpus(folder: string): Promise<GpuPoint[]> {
  const text = (await readFile(join(folder, 'gpu_util.csv'), 'utf8').catch(nullIfMissing)) ?? '';
  const byGpu = new Map<number, Sample[]>();
  for (const line of text.split('\n')) {
    const sample = parseSample(line);
    if (!sample) continue;
    if (!byGpu.has(sample.gpu)) byGpu.set(sample.gpu, []);
    byGpu.get(sample.gpu)!.push(sample);
  }
  return [...byGpu.values()].flatMap((samples) => {
    const size = Math.ceil(samples.length / POINTS_PER_GPU);
    return Array.from({ length: Math.ceil(samples.length / size) }, (_, index) =>
      pooled(samples.slice(index * size, (index + 1) * size)),
    );
  });
}

/** Means, but the peak of memory: that is what runs out. */
function pooled(samples: Sample[]): GpuPoint {
  const over = (key: 'utilPct' | 'usedMib' | 'powerW', pool: (values: number[]) => number): number | null => {
    const values = samples.map((sample) => sample[key]).filter((value) => value !== null);
    return values.length > 0 ? pool(values) : null;
  };
  return {
    gpu: samples[0]!.gpu,
    timeMs: mean(samples.map(({ timeMs }) => timeMs)),
    utilPct: over('utilPct', mean),
    usedMib: over('usedMib', (values) => Math.max(...values)),
    powerW: over('powerW', mean),
  };
}
