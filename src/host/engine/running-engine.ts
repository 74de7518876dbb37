import { join } from 'node:path';
import type { EngineSnapshot } from '../../engines/adapter.js';
import type { ReplayProgress } from '../../load/progress.js';
import { replay } from '../../load/replay.js';
import type { Target } from '../../load/target.js';
import type { GpuUsage, Observation, ProbePlan, Tally } from '../../study/probe.js';
import type { Failure, Launch } from '../../study/trial.js';
import { significant } from '../../support/numbers.js';
import { reserveEndpoints } from './address.js';
import { Counters } from './counters.js';
import { EngineFailure } from './failure.js';
import { engineLoad } from './load-meter.js';
import { type GroupSetup, ProcessGroup } from './process-group.js';
import { alterationsOf, withFreeMemory } from './read-back.js';
import { type Ready, startUp } from './start-up.js';
import { awaitIdle, Symptom, watching } from './vitals.js';

const HANG_MS = 60_000;
/** An engine that is slow by nature, as on a CPU, hangs only after this many of its usual waits. */
const HANG_IN_TTFTS = 20;

export interface LaunchOptions extends GroupSetup {
  signal: AbortSignal;
  onProgress(lastLogLine: string): void;
  /** The least time without a token that counts as a hang. */
  hangMs?: number;
}

export interface ProbeHooks {
  signal: AbortSignal;
  onProgress?(progress: ReplayProgress): void;
}

/** A launched config that has completed real requests. It is idle whenever no probe runs. */
export class RunningEngine {
  private readonly hangMs: number;
  private idle: EngineSnapshot | null;

  /** Throws EngineFailure, or the signal's reason; either way it leaves no process. */
  static async launch(options: LaunchOptions): Promise<RunningEngine> {
    const { study, config, host, site, signal, spread } = options;
    const start = performance.now();
    const endpoints =
      spread?.seats.map(({ endpoint }) => endpoint) ?? (await reserveEndpoints(study.spec, config));
    const group = new ProcessGroup(options, endpoints);
    try {
      const counters = await Counters.open(study.spec.engine.counters ?? [], group.processes, spread?.peers);
      const ready = await startUp(group, { ...options, hangMs: options.hangMs ?? HANG_MS });
      const capacities = group.workers.flatMap(({ log }) => log.kvCapacityTokens ?? []);
      return new RunningEngine(options, group, ready, counters, {
        host,
        processes: [
          ...withFreeMemory(group.launched, site, study.hardware),
          ...((await spread?.peers?.launched()) ?? []),
        ],
        ready_s: significant((performance.now() - start) / 1000),
        // With a split, that is a decoder's: it holds a request for far longer than prefill does.
        kv_capacity_tokens: capacities.at(-1) ?? null,
        altered: await alterationsOf(study.spec, group.workers, signal),
        ...(await counters.sinceLast(signal)),
      });
    } catch (error) {
      await group.stop();
      throw error;
    }
  }

  private constructor(
    private readonly options: LaunchOptions,
    private readonly group: ProcessGroup,
    private readonly ready: Ready,
    private readonly counters: Counters,
    readonly launch: Launch,
  ) {
    this.hangMs = Math.max(options.hangMs ?? HANG_MS, HANG_IN_TTFTS * ready.pace.ttft_ms);
    this.idle = ready.idle;
  }

  /** Replays one load. With a `failure`, the engine died or hung, and the observation is no measure of it. */
  async probe(
    planned: ProbePlan,
    number: number,
    hooks: ProbeHooks,
  ): Promise<{ observation: Observation; failure: Failure | null }> {
    const { host } = this.options;
    const plan = { ...planned, pace: planned.pace ?? this.ready.pace };
    const snapshots: EngineSnapshot[] = [];
    const startMs = Date.now();
    const tally = await this.replay(plan, number, hooks, snapshots);
    const gpus = await this.gpuUsage(startMs, tally.output_tokens);
    const engine = engineLoad(this.idle, snapshots);
    const failure = await this.settle(hooks.signal);
    const ended = failure ? 'engine_died' : tally.ended;
    const started_at = new Date(startMs).toISOString();
    const counted = await this.counters.sinceLast(hooks.signal);
    return {
      observation: { ...plan, ...tally, ended, number, started_at, host, engine, gpus, ...counted },
      failure,
    };
  }

  /** Lets another client use the engine. Throws EngineFailure if it dies or hangs, whatever that client made of it. */
  async serve<T>(signal: AbortSignal, use: (target: Target, alive: AbortSignal) => Promise<T>): Promise<T> {
    const { group, hangMs } = this;
    const alive = AbortSignal.any([signal, group.died]);
    const watch = { api: group.api, hangMs, onSymptom: (symptom: Symptom) => group.condemn(symptom) };
    const used = watching(watch, () => use(this.ready.target, alive));
    await used.catch(() => undefined);
    const failure = await this.settle(signal);
    if (failure) throw new EngineFailure(failure, true);
    return used;
  }

  stop(): Promise<void> {
    return this.group.stop();
  }

  private async gpuUsage(sinceMs: number, outputTokens: number): Promise<GpuUsage[]> {
    const { site, host, spread } = this.options;
    const own = site.gpuUsage(sinceMs, Date.now(), outputTokens);
    if (!spread?.peers) return own;
    const others = await spread.peers.gpuUsage(Date.now() - sinceMs, outputTokens);
    return [...own.map((usage) => ({ ...usage, host })), ...others];
  }

  private replay(
    plan: ProbePlan,
    number: number,
    hooks: ProbeHooks,
    snapshots: EngineSnapshot[],
  ): Promise<Tally> {
    const { group, hangMs } = this;
    const { trace, slo } = this.options.study.spec;
    const rowsPath = join(this.options.site.folder, `probe-${number}.jsonl`);
    return watching(
      {
        api: group.api,
        hangMs,
        onSnapshot: (snapshot) => snapshots.push(snapshot),
        onSymptom: (symptom) => group.condemn(symptom),
      },
      () =>
        replay(
          { target: this.ready.target, trace, slo, plan, rowsPath },
          { ...hooks, engineDied: group.died },
        ),
    );
  }

  /**
   * Proves that the engine outlived a probe, and waits until it is idle. Broken streams can end a probe before
   * the death that broke them is seen, and a hang looks like overload until the load is gone.
   */
  private async settle(signal: AbortSignal): Promise<Failure | null> {
    const { group, hangMs } = this;
    const alive = AbortSignal.any([signal, group.died]);
    try {
      await Promise.all(group.api.workers.map((worker) => worker.abortAll(alive)));
      this.idle = await awaitIdle(group.api, this.ready.target, hangMs, alive);
      return null;
    } catch (error) {
      signal.throwIfAborted();
      const symptom: unknown = group.died.aborted ? group.died.reason : error;
      if (symptom instanceof Symptom) return group.fail(symptom);
      throw error;
    }
  }
}
