import { hash32 } from '../support/random.js';

/** Workflows, and activities that need no particular machine. */
export const WORKFLOW_QUEUE = 'redline';
/** Served by the one worker that owns the store. */
export const STORE_QUEUE = 'redline-store';

export function hostQueue(host: string): string {
  return `redline-host-${host}`;
}

// Study names cannot hold a slash, so these ids never collide with a study's.
export function trialWorkflowId(study: string, trial: number): string {
  return `${study}/trial-${trial}`;
}

export function poolWorkflowId(gpuKind: string): string {
  return `pool/${gpuKind}`;
}

/** A host's name for one kind of its GPUs. */
export function hostName(worker: string, gpuKind: string): string {
  return `${worker}.${/^[a-z]+$/.test(gpuKind) ? gpuKind : hash32(gpuKind).toString(36)}`;
}
