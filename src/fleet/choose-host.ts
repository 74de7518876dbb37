import type { Spec } from '../spec/schema.js';
import type { HostReport } from '../study/fleet.js';
import { CPU_GPU_KIND, SIM_GPU_KIND } from '../study/study.js';
import { maxBy, sum } from '../support/numbers.js';

/**
 * The host that resolves a study, and so fixes its GPU kind: the largest host of the kind that the fleet has
 * most of, among the kinds that the spec allows. A real engine runs without a GPU only if there is none.
 */
export function chooseHost<Host extends HostReport>(spec: Spec, pools: Host[][]): Host | undefined {
  const allowed = pools.filter((hosts) => hosts.length > 0 && allows(spec, kindOf(hosts)));
  const pool = maxBy(allowed, (hosts) =>
    kindOf(hosts) === CPU_GPU_KIND ? 0 : sum(hosts.map(({ gpus }) => gpus.length)),
  );
  return maxBy(pool ?? [], ({ gpus }) => gpus.length);
}

function kindOf(hosts: HostReport[]): string {
  return hosts[0]?.gpus[0]?.kind ?? '';
}

function allows({ engine, hardware }: Spec, kind: string): boolean {
  if (engine.kind === 'sim' || kind === SIM_GPU_KIND) return engine.kind === 'sim' && kind === SIM_GPU_KIND;
  // Whole words, so that "H20" does not match an H200.
  const words = (text: string): string[] => text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return words(hardware.gpu_kind ?? '').every((word) => words(kind).includes(word));
}
