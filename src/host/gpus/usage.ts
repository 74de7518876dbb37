import type { GpuUsage } from '../../study/probe.js';
import { maxBy, mean, significant } from '../../support/numbers.js';
import type { Sample } from './samples.js';

/** Six hours at 1 Hz, a few MB. A longer probe is described by its last six hours; the file has them all. */
export const KEPT_SAMPLES = 6 * 3600;

/** The recent samples of one GPU. */
export class GpuHistory {
  /** A ring: no figure below depends on the order. */
  private readonly samples: Sample[] = [];
  private added = 0;

  constructor(
    readonly gpu: number,
    private readonly role: string,
  ) {}

  add(sample: Sample): void {
    this.samples[this.added++ % KEPT_SAMPLES] = sample;
  }

  usage(fromMs: number, toMs: number, outputTokens: number): GpuUsage {
    const span = this.samples.filter(({ timeMs }) => timeMs >= fromMs && timeMs <= toMs);
    const known = (figure: 'utilPct' | 'usedMib' | 'powerW') =>
      span.flatMap((sample) => sample[figure] ?? []);
    const powerW = mean(known('powerW'));
    return {
      gpu: this.gpu,
      role: this.role,
      util_pct: orNull(mean(known('utilPct'))),
      peak_memory_mib: maxBy(known('usedMib'), (mib) => mib) ?? null,
      mean_power_w: orNull(powerW),
      joules_per_output_token: orNull((powerW * (toMs - fromMs)) / 1000 / outputTokens),
    };
  }
}

/** No samples, or no tokens, give no figure. */
function orNull(value: number): number | null {
  return Number.isFinite(value) ? significant(value) : null;
}
