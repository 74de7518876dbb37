import { differingFields, fingerprintOf } from '../study/fingerprint.js';
import type { Spec } from '../spec/schema.js';
import type { Study } from '../study/study.js';
import { InputError } from '../support/errors.js';
import { canonicalJson } from '../support/plain-data.js';
import { runInKeptThread } from '../system/thread.js';
import type { GpuHost } from './gpu-host.js';
import { resolveStudy } from './resolve/resolve.js';

/** Resolves specs on one host, and checks that the host sees what a study was frozen with. */
export class Resolver {
  private readonly verified = new Set<string>();

  constructor(private readonly host: GpuHost) {}

  async resolve(spec: Spec, signal: AbortSignal): Promise<Study> {
    const { gpuKind, gpus } = this.host;
    const hardware = { gpu_kind: gpuKind, gpu_memory_mib: gpus[0]?.memory_mib ?? null, gpus: gpus.length };
    // In a thread: a large trace takes long to read, and this worker's leases must go on heartbeating.
    const job = { module: 'host/resolver.js', name: 'resolveInThread', input: [spec, hardware] };
    const study = await runInKeptThread<Study>(job, signal);
    this.verified.add(keyOf(study));
    return study;
  }

  /** Hosts share no files: one path can hold another trace, model or engine build on each. */
  async verify(study: Study, signal: AbortSignal): Promise<void> {
    if (this.verified.has(keyOf(study))) return;
    const resolved = await this.resolve(study.spec, signal);
    // A window of another file is checked as it is read.
    const windows = [...resolved.trace.windows, ...study.trace.windows.filter(({ file }) => file)];
    const here = { ...resolved, hardware: study.hardware, trace: { ...resolved.trace, windows } };
    const fields = differingFields(fingerprintOf(study, study.baseline), fingerprintOf(here, study.baseline));
    if (fields.length === 0) return void this.verified.add(keyOf(study));
    const message = `on ${this.host.name}, this differs from when the study began: ${fields.join(', ')}`;
    throw new InputError([{ message }]);
  }
}

export function resolveInThread(input: Parameters<typeof resolveStudy>): Promise<Study> {
  return resolveStudy(...input);
}

function keyOf({ spec, engine, model_revision, trace }: Study): string {
  return canonicalJson([spec, engine, model_revision, trace.sha256]);
}
