import { join } from 'node:path';
import type { ProcessPlan } from '../../engines/command.js';
import { adapterFor } from '../../engines/index.js';
import type { Study } from '../../study/study.js';
import type { Failure, FailureKind } from '../../study/trial.js';
import { messageOf } from '../../support/errors.js';
import type { Site } from '../site.js';
import type { Exit, Supervised } from '../supervisor.js';
import { spawnInContainer } from './container.js';
import type { EngineApi } from './engine-api.js';
import { EngineLog } from './engine-log.js';
import { hostArgv, hostEnvironment, redact, secretsOf } from './environment.js';
import { EngineFailure } from './failure.js';
import { writeOptions } from './flag-files.js';

export const LOG_NAME = 'engine.log';

/** How a shell says that it could not run a program. */
const CANNOT_RUN = [126, 127];

export interface ProcessSetup {
  study: Study;
  site: Site;
  plan: ProcessPlan;
  gpus: number[];
  api: EngineApi;
  /** It is the engine's only process, so neither its log nor its failures need its name. */
  isAlone: boolean;
  /** For a process that another host starts: follows it there. */
  follow?: (onLine: (line: string) => void) => Supervised;
  onDeath(): void;
}

/** One process of an engine, and why it ended. */
export class EngineProcess {
  readonly plan: ProcessPlan;
  readonly api: EngineApi;
  readonly log: EngineLog;
  /** Such as `decode-1`. */
  readonly name: string;
  readonly lineListeners: ((line: string) => void)[] = [];
  /** When it exited, or said that it is dead. */
  diedAt: number | null = null;
  /** Resolves with its exit; never, if it was not started. */
  exited = new Promise<Exit>(() => {});
  private exit: Exit | null = null;
  private readonly secrets: string[];
  private supervised: Supervised | undefined;

  constructor(private readonly setup: ProcessSetup) {
    const adapter = adapterFor(setup.study.spec.engine.kind);
    ({ plan: this.plan, api: this.api } = setup);
    const { role, replica, follower } = this.plan;
    this.name = `${role}-${replica}${follower ? `-node-${follower}` : ''}`;
    this.log = new EngineLog(adapter);
    this.secrets = secretsOf(adapter, this.plan);
  }

  get isHere(): boolean {
    return !this.setup.follow;
  }

  async start(): Promise<void> {
    this.supervised = this.setup.follow?.((line) => this.read(line)) ?? (await this.spawn());
    this.exited = this.supervised.exited.then((exit) => {
      this.exit = exit;
      this.die();
      return exit;
    });
  }

  /** Names a failure. The symptom stands in where neither an exit nor the log says more. */
  explain(symptom: { kind: FailureKind; event: string }): Failure {
    const { kind, event } = this.exit ? this.describe(this.exit) : symptom;
    const named = this.setup.isAlone ? event : `${this.name}: ${event}`;
    return { ...this.log.explain(kind, redact(named, this.secrets)), role: this.plan.role };
  }

  async stop(): Promise<void> {
    await this.supervised?.stop();
  }

  private async spawn(): Promise<Supervised> {
    const { study, site, plan, gpus, isAlone } = this.setup;
    if (plan.options) {
      await writeOptions(plan.options).catch((error: unknown) => {
        const message = `cannot write the engine's options: ${messageOf(error)}`;
        throw new EngineFailure({ kind: 'exited', message, log_lines: [], role: plan.role }, false);
      });
    }
    const common = {
      gpus,
      logPath: isAlone ? join(site.folder, LOG_NAME) : undefined,
      redact: this.secrets,
      onLine: (line: string) => this.read(line),
    };
    return study.spec.engine.image
      ? spawnInContainer(site, study, plan, common)
      : site.spawn({ ...common, argv: hostArgv(plan.argv), env: hostEnvironment(plan.env) });
  }

  private read(line: string): void {
    this.log.add(line);
    for (const listener of this.lineListeners) listener(line);
    if (this.log.announcedDeath) this.die();
  }

  private die(): void {
    this.diedAt ??= performance.now();
    this.setup.onDeath();
  }

  private describe({ code, signal, spawnError }: Exit): { kind: FailureKind; event: string } {
    const program = this.setup.study.spec.engine.image ? 'docker' : this.plan.argv[0];
    if (spawnError) return { kind: spawnFault(spawnError), event: `cannot start ${program} (${spawnError})` };
    const what = this.plan.role === 'router' ? 'the router' : 'the engine';
    if (signal) return { kind: 'exited', event: `${what} was ended by ${signal}` };
    const kind = CANNOT_RUN.includes(code ?? 0) ? 'command_not_found' : 'exited';
    return { kind, event: `${what} exited with code ${code}` };
  }
}

export function spawnFault(spawnError: string): FailureKind {
  if (/\b(ENOENT|EACCES|EPERM|ENOEXEC|ENOTDIR|ELOOP|ENAMETOOLONG)$/.test(spawnError))
    return 'command_not_found';
  return /\b(EAGAIN|ENOMEM|EMFILE|ENFILE|ETXTBSY)$/.test(spawnError) ? 'host_busy' : 'exited';
}
