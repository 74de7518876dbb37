import { readdir } from 'node:fs/promises';
import { Context } from '@temporalio/activity';
import type { Seat } from '../engines/seats.js';
import { isApproved } from '../host/approval.js';
import { reserveSeats } from '../host/engine/address.js';
import { launchAsPeer } from '../host/engine/peer-launch.js';
import { type Peer, Peers } from '../host/engine/peers.js';
import { RunningEngine } from '../host/engine/running-engine.js';
import { runEvaluation } from '../host/evaluation.js';
import type { GpuHost } from '../host/gpu-host.js';
import { keptProbe, probeOnce, type ProbeOutcome } from '../host/probe-journal.js';
import { Resolver } from '../host/resolver.js';
import { judge } from '../slo/judge.js';
import type { Slo, Spec } from '../spec/schema.js';
import type { Config } from '../study/config.js';
import type { Grant } from '../study/fleet.js';
import type { Judgement, ProbePlan, Tally } from '../study/probe.js';
import type { Study } from '../study/study.js';
import type { Launch } from '../study/trial.js';
import { RedlineError } from '../support/errors.js';
import { inside, nullIfMissing, readChunk, type Chunk } from '../system/chunks.js';
import { runInThread } from '../system/thread.js';
import type { TrafficSketch } from '../twin/sketch.js';
import { type Holding, Holdings } from './holdings.js';
import { showProgress } from './interceptor.js';

const APPROVAL_POLL_MS = 500;

export interface HostActivities {
  resolve(spec: Spec): Promise<Study>;
  /** The tuning windows, compactly, for the twin: the worker that proposes sees no trace. */
  sketchTraffic(study: Study): Promise<TrafficSketch[]>;
  awaitApproval(spec: Spec, config?: Config): Promise<void>;
  /** Runs for as long as the lease lasts, and takes the lease's processes with it however it ends. */
  holdLease(grant: Grant, folder: string): Promise<void>;
  /** Returns the seconds for which the GPUs were held, once they are free. */
  endLease(lease: string): Promise<number>;
  /** Starts the sampler, which runs until the lease ends. */
  sampleGpus(lease: string): Promise<void>;
  /** For a lease on several hosts: what this one will run, and on which ports. */
  reserveSeats(lease: string, study: Study, config: Config, grants: Grant[]): Promise<Seat[]>;
  /** Starts this host's seats, and returns at once: the leading host watches them. */
  launchAsPeer(lease: string, study: Study, config: Config, seats: Seat[]): Promise<Peer>;
  /** Returns once the engine has completed real requests. */
  launch(
    lease: string,
    study: Study,
    config: Config,
    spread?: { seats: Seat[]; peers: Peer[] },
  ): Promise<Launch>;
  probe(lease: string, plan: ProbePlan, number: number): Promise<ProbeOutcome>;
  /** A probe that ended here, though its result never reached the history. Needs no lease. */
  recallProbe(folder: string, plan: ProbePlan, number: number): Promise<ProbeOutcome | null>;
  evaluateSlo(tally: Tally, slo: Slo): Promise<Judgement>;
  /** Runs one of the spec's evaluations against the engine, and returns its score. */
  evaluateQuality(lease: string, study: Study, name: string): Promise<number>;
  listFiles(folder: string): Promise<string[]>;
  readChunk(path: string, offset: number): Promise<Chunk | null>;
}

class NotApproved extends RedlineError {
  override name = 'NotApproved';
}

export function hostActivities(host: GpuHost, options: { requireApproval: boolean }): HostActivities {
  const holdings = new Holdings(host);
  const resolver = new Resolver(host);

  async function demandApproval(spec: Spec, config?: Config): Promise<void> {
    if (options.requireApproval && !(await isApproved(spec, config)))
      throw new NotApproved('not approved yet');
  }

  /** A lease under which this config may start, on a host that sees what the study began with. */
  async function cleared(lease: string, study: Study, config: Config) {
    await demandApproval(study.spec, config);
    const holding = await holdings.find(lease);
    const site = await holding.lease;
    await resolver.verify(study, whileHeld(holding));
    return { holding, setup: { study, config, placements: site.grant.placements, host: host.name, site } };
  }

  async function launched(lease: string) {
    const context = Context.current();
    const holding = await holdings.find(lease);
    const { engine, lease: site } = holding;
    if (!engine) throw new RedlineError('no engine runs under this lease');
    const signal = whileHeld(holding);
    return { engine, site: await site, signal, show: (details: unknown) => showProgress(context, details) };
  }

  return {
    async resolve(spec) {
      await demandApproval(spec);
      return resolver.resolve(spec, Context.current().cancellationSignal);
    },

    sketchTraffic: (study) =>
      runInThread(
        { module: 'host/sketches.js', name: 'sketchesOf', input: study },
        { signal: Context.current().cancellationSignal },
      ),

    async awaitApproval(spec, config) {
      while (!(await isApproved(spec, config))) await Context.current().sleep(APPROVAL_POLL_MS);
    },

    async holdLease(grant, folder) {
      const { cancellationSignal } = Context.current();
      await holdings.hold(grant, inside(host.dir, folder), cancellationSignal);
      cancellationSignal.throwIfAborted();
    },

    endLease: (lease) => holdings.end(lease),

    async sampleGpus(lease) {
      const holding = await holdings.find(lease);
      await (await holding.lease).startSampling();
    },

    async reserveSeats(lease, study, config, grants) {
      const { name, address } = host;
      if (address === undefined) throw new RedlineError(`${name} has restarted without --advertise`);
      await cleared(lease, study, config);
      return reserveSeats(study.spec, config, grants, { name, address });
    },

    async launchAsPeer(lease, study, config, seats) {
      const { setup } = await cleared(lease, study, config);
      const { ending } = setup.site;
      return unlessEnded(ending, launchAsPeer({ ...setup, seats, lease, ending }));
    },

    async launch(lease, study, config, others) {
      const context = Context.current();
      const { holding, setup } = await cleared(lease, study, config);
      const spread = others && { seats: others.seats, peers: new Peers(others.peers, lease) };
      holding.peerLost = spread?.peers.lost;
      const signal = whileHeld(holding);
      holding.engine = await unlessEnded(
        signal,
        RunningEngine.launch({
          ...setup,
          spread,
          signal,
          onProgress: (line) => showProgress(context, { last_line: line }),
        }),
      );
      return holding.engine.launch;
    },

    async probe(lease, plan, number) {
      const { engine, site, signal, show } = await launched(lease);
      return probeOnce(site.folder, plan, number, () =>
        unlessEnded(signal, engine.probe(plan, number, { signal, onProgress: show })),
      );
    },

    async evaluateQuality(lease, { spec }, name) {
      await demandApproval(spec);
      const { engine, site, signal, show } = await launched(lease);
      const evaluation = spec.quality?.find((one) => one.name === name);
      if (!evaluation) throw new RedlineError(`the spec has no evaluation ${name}`);
      const onLine = (line: string): void => show({ last_line: line });
      const scored = engine.serve(signal, (target, alive) =>
        runEvaluation(evaluation, target, site, { signal: alive, onLine }),
      );
      return unlessEnded(signal, scored);
    },

    recallProbe: (folder, plan, number) => keptProbe(inside(host.dir, folder), plan, number),

    evaluateSlo: async (tally, slo) => judge(tally, slo),

    async listFiles(folder) {
      const names = (await readdir(inside(host.dir, folder)).catch(nullIfMissing)) ?? [];
      return names.filter((name) => !name.startsWith('.'));
    },

    readChunk: (path, offset) => readChunk(inside(host.dir, path), offset),
  };
}

function whileHeld({ ended, peerLost }: Holding): AbortSignal {
  return AbortSignal.any([Context.current().cancellationSignal, ended, ...(peerLost ? [peerLost] : [])]);
}

/** An engine that dies because its lease ended, here or on another host, has not crashed. */
function unlessEnded<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return work.finally(() => {
    if (signal.aborted)
      throw signal.reason instanceof RedlineError ? signal.reason : new RedlineError('the lease ended');
  });
}
