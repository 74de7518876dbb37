import { ApplicationFailure, sleep } from '@temporalio/workflow';
import type { Spec } from '../spec/schema.js';
import type { StudyState } from '../study/result.js';
import type { Study } from '../study/study.js';
import { approvalWait, awaitApproval } from './approval.js';
import type { StudyOptions } from './messages.js';
import { causeOf, control, onHost, rethrowIfCanceled, store, thrown } from './proxies.js';

const MAX_FAILURES = 10;

type OnWaiting = (what: string | null) => void;

/** The state that a run starts from: the stored study of this name, or a new one with its seeds. */
export async function openStudy(
  spec: Spec,
  { fresh = false }: StudyOptions,
  onWaiting: OnWaiting,
): Promise<StudyState> {
  onWaiting('the worker that owns the store');
  const stored = await store('look for a study of this name').loadStudy(spec);
  const study = await resolve(spec, stored?.study.hardware.gpu_kind, onWaiting);
  onWaiting(null);
  return store('open the study').openStudy(study, new Date().toISOString(), fresh);
}

/** Freezes the study on a host, as only a host sees the trace, the model, the engine and the GPUs. */
export async function resolve(spec: Spec, gpuKind: string | undefined, onWaiting: OnWaiting): Promise<Study> {
  const wanted = gpuKind ? { ...spec, hardware: { ...spec.hardware, gpu_kind: gpuKind } } : spec;
  for (let failures = 0, missing: string | undefined; ;) {
    const found = await control('choose a host').findHost(wanted, missing);
    missing = 'missing' in found ? found.missing : undefined;
    if ('missing' in found) {
      onWaiting(found.missing);
      continue;
    }
    onWaiting(`${found.host} to read the trace, the model and the engine's version`);
    try {
      return await onHost(found.host, 'resolve the spec').resolve(spec);
    } catch (error) {
      rethrowIfCanceled(error);
      if (thrown(error, 'InputError') || thrown(error, 'RedlineError')) throw error;
      if (thrown(error, 'NotApproved')) {
        onWaiting(approvalWait(spec));
        await awaitApproval(found.host, spec);
      } else {
        // A host that is away times out. One that answers with an error again and again will not recover.
        if (causeOf(error) instanceof ApplicationFailure && ++failures >= MAX_FAILURES) throw error;
        await sleep('1s');
      }
    }
  }
}
