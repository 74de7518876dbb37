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

/** Where the store keeps a trial's log, GPU samples and per-request rows. */
export function storedTrialFolder(study: string, trial: number): string {
  return `${study}/trials/${trial}`;
}

/** Where a host keeps them. The start time tells apart studies that have used one name. */
export function hostTrialFolder(study: string, trial: { id: number; started_at: string }): string {
  return `${study}/${trial.id}-${trial.started_at.replace(/\D/g, '')}`;
}
