export const CSV_HEADER =
  'timestamp_iso,gpu_index,util_pct,mem_used_MiB,mem_total_MiB,sm_clock_MHz,power_W,temperature_C';

/** One GPU at one time. Null: it does not report that figure. */
export interface Sample {
  timeMs: number;
  gpu: number;
  utilPct: number | null;
  usedMib: number | null;
  totalMib: number | null;
  clockMhz: number | null;
  powerW: number | null;
  temperatureC: number | null;
}

const NVIDIA_TIME = /^(\d{4})\/(\d\d)\/(\d\d) ([\d:.]+)$/;
const ISO_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

/** Null for a header, a warning or anything else that is no sample. nvidia-smi's times must be in UTC. */
export function parseSample(line: string): Sample | null {
  const [time = '', index = '', ...figures] = csvFields(line);
  const iso = time.replace(NVIDIA_TIME, '$1-$2-$3T$4Z');
  const timeMs = ISO_TIME.test(iso) ? Date.parse(iso) : NaN;
  if (Number.isNaN(timeMs) || !/^\d+$/.test(index) || figures.length !== 6) return null;
  const figure = (column: number) => parseFigure(figures[column]);
  return {
    timeMs,
    gpu: Number(index),
    utilPct: figure(0),
    usedMib: figure(1),
    totalMib: figure(2),
    clockMhz: figure(3),
    powerW: figure(4),
    temperatureC: figure(5),
  };
}

export function formatSample(sample: Sample): string {
  const { timeMs, gpu, utilPct, usedMib, totalMib, clockMhz, powerW, temperatureC } = sample;
  return [new Date(timeMs).toISOString(), gpu, utilPct, usedMib, totalMib, clockMhz, powerW, temperatureC]
    .map((value) => value ?? '')
    .join(',');
}

/** nvidia-smi never quotes a field. */
export function csvFields(line: string): string[] {
  return line.split(',').map((field) => field.trim());
}

/** Null for `[N/A]` and its like. */
export function parseFigure(field: string | undefined): number | null {
  return field && Number.isFinite(Number(field)) ? Number(field) : null;
}
