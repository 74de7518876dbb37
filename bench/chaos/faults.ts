import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StudyResult } from '../../src/study/result.js';
import type { Trial } from '../../src/study/trial.js';
import { ownProcesses, signalOwn, type OwnProcess } from '../support/processes.js';
import type { Testbed } from '../support/testbed.js';
import type { Disks } from './disks.js';
import type { Studies } from './studies.js';

export const HOST_GPUS = 2;
/** Takes the place of the host that never returns. */
export const SPARE_HOST = 'host-4';
/** Longer than the 30 s for which an activity may go without a heartbeat. */
const LONG_OUTAGE_MS = 35_000;

export const FAULTS = {
  cli: 'kill -9 of the CLI',
  control: 'kill -9 of the control worker',
  host: 'kill -9 of a host worker',
  supervisor: "kill -9 of an engine's supervisor",
  engine: 'kill -9 of an engine',
  server: 'kill -9 of the server, down 1 to 4 s',
  outage: 'kill -9 of the server, down 35 s',
  stall: 'an engine stopped for 1 to 3 s',
  hang: 'an engine stopped for good',
  lostHost: 'a host that never returns',
  disk: "a worker's disk full for 2 to 8 s",
};
export type Fault = keyof typeof FAULTS;

/** False if the fault has nothing to strike now. Otherwise it has struck, and this resolves once it is mended. */
type Strike = Promise<unknown> | false;

type Engine = OwnProcess & { worker: string };

function studyOf({ command }: OwnProcess): string {
  return /model-of-(\S+)/.exec(command)![1]!;
}

function isEngine({ command }: OwnProcess): boolean {
  return command.includes('sim/main.js') && command.includes('--port');
}

export function isServer({ command }: OwnProcess): boolean {
  return command.includes(' start-dev ');
}

/** Each public method is a fault. It also plays the service manager, which starts again what was killed. */
export class Saboteur implements Record<Fault, () => Strike> {
  /** The trial that was probing on the host that never returns. */
  stranded: { study: string; trial: number; host: string } | null = null;
  private readonly stopped = new Set<number>();
  private serverIsDown = false;
  private targets = 0;

  constructor(
    private readonly bed: Testbed,
    private readonly studies: Studies,
    private readonly disks: Disks,
    private readonly random: () => number,
  ) {}

  cli(): Strike {
    const command = this.pick([...this.studies.commands]);
    return signalOwn(command?.child.pid, 'SIGKILL') && command!.ended;
  }

  control(): Strike {
    return this.restart('control');
  }

  /** One that runs an engine, as the death of an idle one tests little. */
  host(): Strike {
    return this.restart(this.target()?.worker);
  }

  supervisor(): Strike {
    return signalOwn(this.target()?.parent, 'SIGKILL') && Promise.resolve();
  }

  engine(): Strike {
    return signalOwn(this.target()?.pid, 'SIGKILL') && Promise.resolve();
  }

  server(downMs = this.between(1000, 4000)): Strike {
    if (this.serverIsDown || !signalOwn(ownProcesses().find(isServer)?.pid, 'SIGKILL')) return false;
    this.serverIsDown = true;
    return sleep(downMs)
      .then(() => this.bed.startServer())
      .then(() => (this.serverIsDown = false));
  }

  outage(): Strike {
    return this.target() !== undefined && this.server(LONG_OUTAGE_MS);
  }

  stall(): Strike {
    const pid = this.stopEngine();
    return (
      pid !== undefined &&
      sleep(this.between(1000, 3000)).then(() => signalOwn(pid, 'SIGCONT') && this.stopped.delete(pid))
    );
  }

  /** No other fault aims at this engine, so redline has to notice. */
  hang(): Strike {
    return this.stopEngine() !== undefined && Promise.resolve();
  }

  lostHost(): Strike {
    if (this.serverIsDown) return false;
    const engine = this.engines().find((engine) => this.probingTrial(engine)?.probes.length === 0);
    const trial = engine && this.probingTrial(engine);
    if (!trial || !this.kill(engine.worker)) return false;
    this.stranded = { study: studyOf(engine), trial: trial.id, host: trial.launch!.host };
    this.bed.startWorker(SPARE_HOST, HOST_GPUS);
    return Promise.resolve();
  }

  disk(): Strike {
    const inUse = [...this.bed.workers.keys()].map((name) => this.bed.folder(name));
    const folder = this.pick(this.disks.withRoom().filter((folder) => inUse.includes(folder)));
    return folder !== undefined && this.disks.fill(folder, this.between(2000, 8000));
  }

  private restart(name: string | undefined): Strike {
    return (
      this.kill(name) && sleep(this.between(200, 2000)).then(() => this.bed.startWorker(name!, HOST_GPUS))
    );
  }

  private kill(worker = ''): boolean {
    return signalOwn(this.bed.workers.get(worker)?.child.pid, 'SIGKILL') && this.bed.workers.delete(worker);
  }

  private stopEngine(): number | undefined {
    const pid = this.target()?.pid;
    if (!signalOwn(pid, 'SIGSTOP')) return undefined;
    this.stopped.add(pid!);
    return pid;
  }

  /** The engines that run, each with the live worker above its supervisor. */
  private engines(): Engine[] {
    const processes = ownProcesses();
    return processes.filter(isEngine).flatMap((engine) => {
      const workerPid = processes.find(({ pid }) => pid === engine.parent)?.parent;
      const [worker] = [...this.bed.workers].find(([, { child }]) => child.pid === workerPid) ?? [];
      return worker && !this.stopped.has(engine.pid) ? [{ ...engine, worker }] : [];
    });
  }

  /** Most targets are in a probe. Left to chance, nearly all would be struck as they launch. */
  private target(): Engine | undefined {
    const mayBeLaunching = this.targets % 4 === 3;
    const target = this.pick(this.engines().filter((engine) => mayBeLaunching || this.probingTrial(engine)));
    if (target) this.targets++;
    return target;
  }

  private probingTrial(engine: OwnProcess): Trial | undefined {
    const path = join(this.bed.folder('control'), studyOf(engine), 'summary.json');
    const { trials }: StudyResult = JSON.parse(readFileSync(path, 'utf8'));
    const port = /--port[ =](\d+)/.exec(engine.command)![1]!;
    return trials.find(
      ({ phase, launch }) => phase?.startsWith('probe') && launch?.processes[0]?.argv.includes(port),
    );
  }

  private pick<T>(items: T[]): T | undefined {
    return items.length > 0 ? items[Math.floor(this.random() * items.length)] : undefined;
  }

  private between(low: number, high: number): number {
    return low + this.random() * (high - low);
  }
}
