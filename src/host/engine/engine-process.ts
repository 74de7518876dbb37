import { join } from 'node:path';
import type { EngineAdapter } from '../../engines/adapter.js';
import type { ProcessPlan } from '../../engines/command.js';
import type { Failure, FailureKind } from '../../study/trial.js';
import type { Site } from '../site.js';
import type { Exit, Supervised } from '../supervisor.js';
import { within } from '../within.js';
import { EngineLog } from './engine-log.js';
import { hostArgv, hostEnvironment, redact, secretsOf } from './environment.js';

/** An engine's sockets close before its exit and its last lines are seen. */
const LAST_WORDS_MS = 1500;

/** One started process of an engine, and why it ended. */
export class EngineProcess {
  readonly log: EngineLog;
  /** It has exited, or has said that it is dead. */
  isDead = false;
  private readonly exited: Promise<unknown>;
  private exit: Exit | null = null;
  private readonly secrets: string[];
  private readonly supervised: Supervised;

  constructor(
    adapter: EngineAdapter,
    private readonly plan: ProcessPlan,
    site: Site,
    gpus: number[],
    onDeath: () => void,
  ) {
    const die = (): void => {
      this.isDead = true;
      onDeath();
    };
    this.log = new EngineLog(adapter);
    this.secrets = secretsOf(adapter, plan);
    this.supervised = site.spawn({
      argv: hostArgv(plan.argv),
      env: hostEnvironment(plan.env),
      gpus,
      logPath: join(site.folder, 'engine.log'),
      redact: this.secrets,
      onLine: (line) => {
        this.log.add(line);
        if (this.log.announcedDeath) die();
      },
    });
    this.exited = this.supervised.exited.then((exit) => {
      this.exit = exit;
      die();
    });
  }

  /** Names a failure. The symptom stands in where neither an exit nor the log says more. */
  async explain(symptom: { kind: FailureKind; event: string }): Promise<Failure> {
    await within(LAST_WORDS_MS, this.exited);
    const { kind, event } = this.exit ? this.describe(this.exit) : symptom;
    return { ...this.log.explain(kind, redact(event, this.secrets)), role: this.plan.role };
  }

  stop(): Promise<void> {
    return this.supervised.stop();
  }

  private describe({ code, signal, spawnError }: Exit): { kind: FailureKind; event: string } {
    if (spawnError) {
      return { kind: 'command_not_found', event: `cannot start ${this.plan.argv[0]} (${spawnError})` };
    }
    if (signal) return { kind: 'exited', event: `the engine was ended by ${signal}` };
    // 126 and 127 are how a shell says that it could not run a program.
    const kind = code === 126 || code === 127 ? 'command_not_found' : 'exited';
    return { kind, event: `the engine exited with code ${code}` };
  }
}
