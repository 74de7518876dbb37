import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Grant } from '../../study/fleet.js';
import type { GpuUsage } from '../../study/probe.js';
import { messageOf } from '../../support/errors.js';
import { log } from '../../system/log.js';
import { Appender } from '../appender.js';
import { supervise, type Supervised } from '../supervisor.js';
import { within } from '../within.js';
import type { SamplerCommand } from './devices.js';
import { CSV_HEADER, formatSample, parseSample } from './samples.js';
import { GpuHistory } from './usage.js';

const FIRST_SAMPLE_MS = 3000;
const RESTART_MS = 1000;
const MAX_RESTART_MS = 60_000;
const FLUSH_MS = 1000;

export interface SamplerOptions {
  command: SamplerCommand;
  placements: Grant['placements'];
  csvPath: string;
  ledger: string;
}

/** Samples a lease's GPUs into a file and into memory. Its troubles cost samples, never a trial. */
export class Sampler {
  private readonly histories: GpuHistory[];
  private readonly csv: Appender;
  private readonly stopped = new AbortController();
  private program: Supervised | undefined;
  private readonly running: Promise<void>;
  private sampled = () => {};
  /** Resolves with the first sample, or when it is overdue. */
  readonly started: Promise<unknown>;

  constructor(private readonly options: SamplerOptions) {
    const { placements, csvPath } = options;
    this.histories = placements.flatMap(({ role, gpus }) => gpus.map((gpu) => new GpuHistory(gpu, role)));
    this.csv = new Appender(csvPath, (error) =>
      log.warn({ path: csvPath, reason: messageOf(error) }, 'cannot write GPU samples'),
    );
    // A later attempt of the trial goes on in the same file.
    if (!statSync(csvPath, { throwIfNoEntry: false })?.size) this.csv.add(CSV_HEADER);
    this.started = within(FIRST_SAMPLE_MS, new Promise<void>((resolve) => (this.sampled = resolve)));
    this.running = this.keepRunning().catch((error: unknown) =>
      log.warn({ reason: messageOf(error) }, 'cannot start the GPU sampler'),
    );
  }

  usage(fromMs: number, toMs: number, outputTokens: number): GpuUsage[] {
    return this.histories.map((history) => history.usage(fromMs, toMs, outputTokens));
  }

  async stop(): Promise<void> {
    this.stopped.abort();
    await this.program?.stop();
    await this.running;
    await within(FLUSH_MS, this.csv.flushed());
  }

  private async keepRunning(): Promise<void> {
    const { signal } = this.stopped;
    let pauseMs = RESTART_MS;
    while (!signal.aborted) {
      const gaveSamples = await this.runOnce();
      this.sampled();
      pauseMs = gaveSamples ? RESTART_MS : Math.min(2 * pauseMs, MAX_RESTART_MS);
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  private async runOnce(): Promise<boolean> {
    let gaveSamples = false;
    let lastLine = '';
    this.program = supervise({
      ...this.options.command,
      ledger: this.options.ledger,
      onLine: (line) => {
        lastLine = line;
        if (this.record(line)) gaveSamples = true;
      },
    });
    const exit = await this.program.exited;
    await this.program.stop();
    if (!this.stopped.signal.aborted && (exit.code !== 0 || !gaveSamples)) {
      log.warn({ ...exit, last_line: lastLine }, 'the GPU sampler ended; it will be started again');
    }
    return gaveSamples;
  }

  private record(line: string): boolean {
    const sample = parseSample(line);
    const history = this.histories.find(({ gpu }) => gpu === sample?.gpu);
    if (!sample || !history) return false;
    history.add(sample);
    this.csv.add(formatSample(sample));
    this.sampled();
    return true;
  }
}
