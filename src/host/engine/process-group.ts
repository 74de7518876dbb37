import { launchPlans, processPlans, type ProcessPlan } from '../../engines/command.js';
import { adapterFor } from '../../engines/index.js';
import type { Spec } from '../../spec/schema.js';
import type { Config } from '../../study/config.js';
import type { Grant } from '../../study/fleet.js';
import type { Failure, LaunchedProcess } from '../../study/trial.js';
import type { Site } from '../site.js';
import { type Address, addressFor } from './address.js';
import { EngineApi } from './engine-api.js';
import { EngineProcess } from './engine-process.js';
import { apiKeyOf, missingVariables, shownEnvironment } from './environment.js';
import { EngineFailure } from './failure.js';
import { gone, type Symptom } from './vitals.js';

/** The processes of one config. They live and die together, and the first takes the requests. */
export class ProcessGroup {
  readonly api: EngineApi;
  readonly servedName: string;
  /** Without secrets. */
  readonly launched: LaunchedProcess[];
  private readonly processes: EngineProcess[];
  private readonly death = new AbortController();

  static async start(
    spec: Spec,
    config: Config,
    placements: Grant['placements'],
    site: Site,
  ): Promise<ProcessGroup> {
    const plans = launchPlans(spec, config);
    plans.forEach(demandVariables);
    const addresses = await Promise.all(
      plans.map(({ args }) => addressFor(adapterFor(spec.engine.kind), args)),
    );
    return new ProcessGroup(spec, config, addresses, placements, site);
  }

  private constructor(
    spec: Spec,
    config: Config,
    addresses: Address[],
    placements: Grant['placements'],
    site: Site,
  ) {
    const adapter = adapterFor(spec.engine.kind);
    const ports = addresses.map(({ port }) => port);
    const gpusOf = (index: number): number[] => placements[index]?.gpus ?? [];
    const plans = launchPlans(spec, config, ports);
    this.api = new EngineApi(adapter, addresses[0]!.url, apiKeyOf(adapter, plans[0]!));
    this.servedName = adapter.servedName(plans[0]!.args, spec.model.id);
    this.launched = processPlans(spec, config, ports).map(({ role, argv, env }, index) => ({
      role,
      argv,
      env: shownEnvironment(env),
      gpus: gpusOf(index),
    }));
    this.processes = plans.map(
      (plan, index) => new EngineProcess(adapter, plan, site, gpusOf(index), () => this.condemn(gone())),
    );
  }

  get front(): EngineProcess {
    return this.processes[0]!;
  }

  /** Aborts, with a Symptom, once the engine is dead or has been given up. */
  get died(): AbortSignal {
    return this.death.signal;
  }

  /** Gives the engine up. The first symptom stands. */
  condemn(symptom: Symptom): void {
    this.death.abort(symptom);
  }

  /** Gives the engine up, and names its failure. */
  fail(symptom: Symptom): Promise<Failure> {
    this.condemn(symptom);
    const culprit = this.processes.find((process) => process.isDead) ?? this.front;
    return culprit.explain(this.died.reason as Symptom);
  }

  /** The engine has come up, so nothing that it has logged so far is the cause of a later death. */
  forgetCauses(): void {
    if (!this.died.aborted) for (const { log } of this.processes) log.forgetCauses();
  }

  async stop(): Promise<void> {
    await Promise.all(this.processes.map((process) => process.stop()));
  }
}

function demandVariables({ role, env }: ProcessPlan): void {
  const missing = missingVariables(env);
  if (missing.length === 0) return;
  const message = `from_env names ${missing.join(', ')}, which the worker's environment does not have`;
  throw new EngineFailure({ kind: 'missing_variable', message, log_lines: [], role }, false);
}
