import { Runtime } from '@temporalio/worker';
import type { HostActivities } from '../activities/host.js';
import type { GpuHost } from '../host/gpu-host.js';

/** Adds a host's own figures to the SDK's, which `--metrics` serves. Without that option they cost nothing. */
export function metered(host: GpuHost, activities: HostActivities): HostActivities {
  const meter = Runtime.instance().metricMeter.withTags({ host: host.name, gpu_kind: host.gpuKind });
  meter.createGauge('redline_gpus', 'int', undefined, 'GPUs that the worker serves').set(host.gpus.length);

  const leased = meter.createGauge('redline_leased_gpus', 'int', undefined, 'GPUs that trials hold');
  leased.set(0);
  host.onChange(() => leased.set(new Set(host.claimed()).size));

  const probes = meter.createCounter('redline_probes', undefined, 'Judged probes, by verdict');
  return {
    ...activities,
    async evaluateSlo(...input) {
      const judgement = await activities.evaluateSlo(...input);
      probes.add(1, { verdict: judgement.verdict });
      return judgement;
    },
  };
}
