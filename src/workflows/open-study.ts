import { sleep } from '@temporalio/workflow';
import type { Spec } from '../spec/schema.js';
import type { StudyState } from '../study/result.js';
import type { Study } from '../study/study.js';
import { approvalWait, awaitApproval } from './approval.js';
import { control, onHost, rethrowIfCanceled, store, thrown } from './proxies.js';

const LONGEST_WAIT_MS = 60_000;

type OnWaiting = (what: string | null) => void;

/** The state that a run starts from: the stored study of this name, or a new one with its seeds. */
export async function openStudy(spec: Spec, onWaiting: OnWaiting): Promise<StudyState> {
  onWaiting('the worker that owns the store');
  const stored = await store('look for a study of this name').loadStudy(spec);
  const study = await resolve(spec, stored?.study.hardware.gpu_kind, onWaiting);
  onWaiting(null);
  return store('open the study').openStudy(study, new Date().toISOString());
}

/** Freezes the study on a host, as only a host sees the trace, the model, the engine and the GPUs. */
export async function resolve(spec: Spec, gpuKind: string | undefined, onWaiting: OnWaiting): Promise<Study> {
  const wanted = gpuKind ? { ...spec, hardware: { ...spec.hardware, gpu_kind: gpuKind } } : spec;
  for (let waitMs = 250; ; waitMs = Math.min(LONGEST_WAIT_MS, waitMs * 1.3)) {
    const found = await control('choose a host').findHost(wanted);
    if ('missing' in found) {
      onWaiting(found.missing);
    } else {
      onWaiting(`${found.host} to read the trace, the model and the engine's version`);
      try {
        return await onHost(found.host, 'resolve the spec').resolve(spec);
      } catch (error) {
        rethrowIfCanceled(error);
        if (thrown(error, 'InputError') || thrown(error, 'RedlineError')) throw error;
        if (thrown(error, 'NotApproved')) {
          onWaiting(approvalWait(spec));
          await awaitApproval(found.host, spec);
        }
      }
    }
    await sleep(waitMs);
  }
}
