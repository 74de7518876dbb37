import { appendFileSync, statSync } from 'node:fs';
import { type Flags, usageError } from './flags.js';
import { engineDeath, type Fatal, launchFailure } from './log.js';

const LAUNCH_FAULTS = {
  nccl: 'RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)',
  port_in_use: 'OSError: [Errno 98] Address already in use',
  gpu_busy:
    'ValueError: Free memory on device (2.00/80.00 GiB) on startup is less than desired GPU memory utilization.',
};

/** The failures that the `--sim-*` flags ask for. */
export class Faults {
  private readonly oomAboveTokens: number;
  private readonly oomAboveSequences: number;
  private readonly hangAfter: number;
  private readonly crashAfter: number;
  private readonly failedLaunches: number;
  private readonly launchFile: string | undefined;
  private readonly launchFault: keyof typeof LAUNCH_FAULTS;

  constructor(flags: Flags) {
    this.oomAboveTokens = flags.count('sim-oom-above-tokens', 0) ?? Infinity;
    this.oomAboveSequences = flags.count('sim-oom-above-seqs', 0) ?? Infinity;
    this.hangAfter = flags.count('sim-hang-after-requests', 0) ?? Infinity;
    this.crashAfter = flags.count('sim-crash-after-requests', 0) ?? Infinity;
    this.failedLaunches = flags.count('sim-fail-launches', 0) ?? 0;
    this.launchFile = flags.text('sim-launch-file');
    this.launchFault = flags.choice('sim-launch-fault', ['nccl', 'port_in_use', 'gpu_busy']) ?? 'nccl';
    if (this.failedLaunches > 0 && !this.launchFile) {
      throw usageError('argument --sim-fail-launches: needs --sim-launch-file, to count launches in');
    }
  }

  /** Adds one line of one byte to the launch file, and throws if this launch is among those that fail. */
  countLaunch(): void {
    if (!this.launchFile) return;
    appendFileSync(this.launchFile, '\n');
    if (statSync(this.launchFile).size <= this.failedLaunches) {
      throw launchFailure(LAUNCH_FAULTS[this.launchFault]);
    }
  }

  hangs(requests: number): boolean {
    return requests > this.hangAfter;
  }

  /** Why the engine dies now, if it does. The peaks are those of its busiest rank. */
  death(requests: number, peakKvTokens: number, peakRunning: number): Fatal | undefined {
    if (peakKvTokens > this.oomAboveTokens || peakRunning > this.oomAboveSequences) {
      return engineDeath(
        'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has a total capacity of 80.00 GiB.',
      );
    }
    if (requests > this.crashAfter) {
      return engineDeath('RuntimeError: CUDA error: an illegal memory access was encountered');
    }
  }
}
