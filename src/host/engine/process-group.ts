import { join } from 'node:path';
import type { Endpoint } from '../../engines/adapter.js';
import { launchPlans, processPlans, type ProcessPlan } from '../../engines/command.js';
import { adapterFor } from '../../engines/index.js';
import type { Seat } from '../../engines/seats.js';
import type { Config } from '../../study/config.js';
import type { Grant } from '../../study/fleet.js';
import type { Study } from '../../study/study.js';
import type { Failure, LaunchedProcess } from '../../study/trial.js';
import { messageOf } from '../../support/errors.js';
import { minBy } from '../../support/numbers.js';
import { log } from '../../system/log.js';
import { Appender } from '../appender.js';
import type { Site } from '../site.js';
import { within } from '../within.js';
import { EngineApi } from './engine-api.js';
import { EngineProcess, LOG_NAME } from './engine-process.js';
import { apiKeyOf, missingVariables, shownEnvironment } from './environment.js';
import { EngineFailure } from './failure.js';
import type { Peers } from './peers.js';
import { gone, type Symptom } from './vitals.js';

/** An engine's sockets close before its exit and its last lines are seen. */
const LAST_WORDS_MS = 1500;

export interface GroupSetup {
  study: Study;
  config: Config;
  placements: Grant['placements'];
  host: string;
  site: Site;
  /** On several hosts. The leading one follows the others' processes through `peers`; a peer has only its own. */
  spread?: { seats: Seat[]; peers?: Peers };
}

/** The processes of one config, not yet started. They live and die together, and the last takes the requests. */
export class ProcessGroup {
  readonly processes: EngineProcess[];
  /** Those that serve the model: neither the router nor a follower. */
  readonly workers: EngineProcess[];
  readonly servedName: string;
  /** Those on this host, without secrets. */
  readonly launched: LaunchedProcess[];
  /** The latest line of any log. */
  lastLine = '';
  private readonly death = new AbortController();

  constructor({ study, config, placements, host, site, spread }: GroupSetup, endpoints: Endpoint[]) {
    const { spec } = study;
    const { seats, peers } = spread ?? {};
    const venue = { endpoints, seats, folder: site.folder };
    const plans = launchPlans(spec, config, venue);
    plans.forEach(demandVariables);
    const gpusOf = (index: number): number[] => (seats ?? placements)[index]?.gpus ?? [];
    const isHere = (index: number): boolean => !seats || seats[index]!.host === host;
    const apis = apisOf(study, plans, endpoints);
    const common = { study, site, isAlone: plans.length === 1, onDeath: () => this.condemn(gone()) };
    this.processes = plans.flatMap((plan, at) => {
      const setup = { ...common, plan, gpus: gpusOf(at), api: apis[at]! };
      if (isHere(at)) return new EngineProcess(setup);
      return peers
        ? new EngineProcess({ ...setup, follow: (onLine) => peers.follow(seats![at]!, onLine) })
        : [];
    });
    this.workers = this.processes.filter(({ plan }) => isWorker(plan));
    this.servedName = adapterFor(spec.engine.kind).servedName(plans.findLast(isWorker)!.args, spec.model.id);
    this.launched = processPlans(spec, config, venue)
      .map(({ role, argv, env }, at) => ({
        role,
        argv,
        env: shownEnvironment(env),
        gpus: gpusOf(at),
        ...(seats && { host }),
      }))
      .filter((_, at) => isHere(at));
    this.followLogs(join(site.folder, LOG_NAME), common.isAlone);
  }

  get front(): EngineProcess {
    return this.processes.at(-1)!;
  }

  get api(): EngineApi {
    return this.front.api;
  }

  /** Aborts, with a Symptom, once the engine is dead or has been given up. */
  get died(): AbortSignal {
    return this.death.signal;
  }

  /** Gives the engine up. The first symptom stands. */
  condemn(symptom: Symptom): void {
    this.death.abort(symptom);
  }

  /** Gives the engine up, and names its failure. One death breaks the other processes, so the first is to blame. */
  async fail(symptom: Symptom): Promise<Failure> {
    this.condemn(symptom);
    const first = this.died.reason as Symptom;
    await within(LAST_WORDS_MS, Promise.race(this.processes.map(({ exited }) => exited)));
    const dead = this.processes.filter(({ diedAt }) => diedAt !== null);
    const culprit =
      minBy(dead, ({ diedAt }) => diedAt!) ??
      this.processes.find(({ api }) => api === first.at) ??
      this.processes.find((process) => process.log.namesFault) ??
      this.front;
    return culprit.explain(first);
  }

  /** The engine has come up, so nothing that it has logged so far is the cause of a later death. */
  forgetCauses(): void {
    if (!this.died.aborted) for (const process of this.processes) process.log.forgetCauses();
  }

  async stop(): Promise<void> {
    await Promise.all(this.processes.map((process) => process.stop()));
  }

  /** A lone process's supervisor writes the log. Several share it, so each line gets its process's name here. */
  private followLogs(path: string, isAlone: boolean): void {
    const warn = (error: unknown): void => log.warn({ path, reason: messageOf(error) }, 'cannot write a log');
    const shared = isAlone ? null : new Appender(path, warn);
    for (const process of this.processes) {
      process.lineListeners.push((line) => {
        this.lastLine = shared ? `[${process.name}] ${process.log.lastLine}` : process.log.lastLine;
        shared?.add(`[${process.name}] ${line}`);
      });
    }
  }
}

function isWorker({ role, follower }: ProcessPlan): boolean {
  return role !== 'router' && !follower;
}

/** A router with no key of its own hands on the one that its workers ask for. */
function apisOf({ spec }: Study, plans: ProcessPlan[], endpoints: Endpoint[]): EngineApi[] {
  const adapter = adapterFor(spec.engine.kind);
  const apis: EngineApi[] = [];
  for (const [at, plan] of plans.entries()) {
    const workers = plan.role === 'router' ? apis.filter((_, index) => isWorker(plans[index]!)) : undefined;
    const key = apiKeyOf(adapter, plan) ?? workers?.at(-1)?.apiKey ?? null;
    apis.push(new EngineApi(adapter, endpoints[at]!.url, key, workers));
  }
  return apis;
}

function demandVariables({ role, env }: ProcessPlan): void {
  const missing = missingVariables(env);
  if (missing.length === 0) return;
  const message = `from_env names ${missing.join(', ')}, which the worker's environment does not have`;
  throw new EngineFailure({ kind: 'missing_variable', message, log_lines: [], role }, false);
}
