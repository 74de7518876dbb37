import type { Spec } from '../spec/schema.js';
import type { Config } from '../study/config.js';
import { onHost, rethrowIfCanceled } from './proxies.js';

export function approvalWait(spec: Spec): string {
  return `approval of its command, environment and flags: run "redline approve ${spec.name}"`;
}

/** Returns once the host's account has approved, or the host is gone and another must be asked. */
export async function awaitApproval(host: string, spec: Spec, config?: Config): Promise<void> {
  await onHost(host, 'wait for "redline approve"').awaitApproval(spec, config).catch(rethrowIfCanceled);
}
