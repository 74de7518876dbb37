import type { Config } from '../study/config.js';
import type { ModelShape, Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { builtInModel } from './built-in-models.js';
import { capacityOf, nearestReport, type Report, reportsOf } from './capacity.js';
import { engineOf, type EngineDescription, splitEngine } from './engine.js';
import { type GpuFigures, gpuFigures, SIM_GPU } from './gpus.js';
import { kvCost } from './memory.js';
import type { Coefficients } from './roofline.js';
import { type Server, serversOf, traitsOf } from './servers.js';
import type { SimulatedEngine, SplitEngine } from './types.js';

/** A cache whose size nobody knows is taken never to fill. */
const AMPLE_TOKENS = 2 ** 29;
const KV_STEP = 1.03;

/** One role as it is simulated. */
export interface Part extends Omit<EngineDescription, 'model' | 'gpu' | 'coefficients'> {
  replicas: number;
  kvTokens: number;
}

/** All that the twin sees of a config: one part, or a prefill and a decode part. */
export type Blueprint = [Part] | [prefill: Part, decode: Part];

/** The study's model on its GPUs. Where either is unknown a common one stands in, and only probes give it a scale. */
export class Machine {
  readonly model: ModelShape;
  readonly gpu: GpuFigures;
  readonly isGeneric: boolean;
  private readonly reports: Report[];

  constructor(
    private readonly study: Study,
    trials: Trial[],
  ) {
    const model = study.model ?? builtInModel('dense');
    const gpu = gpuFigures(study.hardware.gpu_kind);
    const plainCache = { full_layers: model.layers, sliding_layers: 0, sliding_window: 0, state_bytes: 0 };
    this.model = { ...model, cache: model.cache ?? plainCache };
    this.gpu = gpu ?? SIM_GPU;
    this.isGeneric = !gpu || !study.model?.cache;
    this.reports = reportsOf(study, trials);
  }

  /** Null for roles that it cannot simulate. */
  blueprintOf(config: Config): Blueprint | null {
    const servers = serversOf(this.study, config);
    const [server, prefill, decode] = ['server', 'prefill', 'decode'].map((name) =>
      servers.find(({ role }) => role === name),
    );
    if (prefill && decode) return [this.partOf(prefill), this.partOf(decode)];
    const only = server ?? decode ?? prefill;
    return only && servers.length === 1 ? [this.partOf(only)] : null;
  }

  partEngine(part: Part, coefficients: Coefficients): SimulatedEngine {
    const kv = kvCost(this.model, part.deployment)!;
    return engineOf(
      { ...part, model: this.model, gpu: this.gpu, coefficients },
      { ...kv, kvTokens: part.kvTokens },
    );
  }

  engine(blueprint: Blueprint, coefficientsOf: (part: Part) => Coefficients): SimulatedEngine | SplitEngine {
    const [first, second] = blueprint.map((part) => this.partEngine(part, coefficientsOf(part)));
    if (!second) return first!;
    return splitEngine(first!, second, kvCost(this.model, blueprint[0].deployment)!);
  }

  private partOf(server: Server): Part {
    const { windows } = this.study.trace;
    const longest = Math.max(...windows.map((window) => window.max_total_tokens));
    return {
      deployment: server.deployment,
      replicas: server.replicas * server.copies,
      // Sizes that differ by less than the estimate's own error are one size.
      kvTokens: Math.round(KV_STEP ** Math.round(Math.log(this.kvTokens(server)) / Math.log(KV_STEP))),
      maxContext:
        server.maxContext !== null && server.maxContext < longest ? server.maxContext : AMPLE_TOKENS,
      prefixCache: server.prefixCache && windows.some((window) => window.prefix_reuse > 0),
      prefillAlone: traitsOf(this.study).prefillAlone,
      decodeOnly: server.role === 'decode' || this.study.spec.trace.request_mode === 'decode_only',
    };
  }

  private kvTokens(server: Server): number {
    const known = server.fixedKvTokens ?? capacityOf(this.study, server, this.reports)?.kvTokens;
    if (known !== undefined) return known;
    const report = nearestReport(this.reports, server);
    if (!report) return AMPLE_TOKENS;
    const share = ({ deployment: { tp, pp, memoryFraction, kvElementBytes } }: Server): number =>
      (tp * pp * memoryFraction) / kvElementBytes;
    return Math.round((report.kvTokens * share(server)) / share(report.server));
  }
}
