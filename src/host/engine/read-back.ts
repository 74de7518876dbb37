import { alteredFlags } from '../../engines/alterations.js';
import { adapterFor } from '../../engines/index.js';
import type { Args, Spec } from '../../spec/schema.js';
import type { Hardware } from '../../study/study.js';
import type { Alteration, LaunchedProcess } from '../../study/trial.js';
import type { Site } from '../site.js';
import type { EngineProcess } from './engine-process.js';

/** GPUs are sampled once a second. */
const RECENT_MS = 2000;

/** What each role changed or dropped. Replicas are started alike, so the first speaks for them. */
export async function alterationsOf(
  spec: Spec,
  workers: EngineProcess[],
  signal: AbortSignal,
): Promise<Alteration[]> {
  const adapter = adapterFor(spec.engine.kind);
  const alterations: Alteration[] = [];
  for (const worker of workers.filter(({ plan }) => plan.replica === 0)) {
    const { role, args } = worker.plan;
    const reported = { ...worker.log.settings };
    for (const [path, read] of Object.entries(adapter.readBack.pages)) {
      const { status, body } = await worker.api.get(path, signal);
      if (status === 200) Object.assign(reported, readPage(read, body));
    }
    alterations.push(
      ...alteredFlags(adapter, args, reported).map((change) => ({ role, ...change })),
      ...[...worker.log.changes.values()].map((log_line) => ({ role, log_line })),
    );
  }
  return alterations;
}

/** A page in a form that this version of redline does not know tells nothing. */
function readPage(read: (text: string) => Args, text: string): Args {
  try {
    return read(text);
  } catch {
    return {};
  }
}

export function withFreeMemory(
  processes: LaunchedProcess[],
  site: Site,
  hardware: Hardware,
): LaunchedProcess[] {
  const usage = site.gpuUsage(Date.now() - RECENT_MS, Date.now(), 0);
  const free = (index: number): number | null => {
    const used = usage.find(({ gpu }) => gpu === index)?.peak_memory_mib ?? null;
    return used === null || hardware.gpu_memory_mib === null ? null : hardware.gpu_memory_mib - used;
  };
  return processes.map((process) => ({ ...process, free_memory_mib: process.gpus.map(free) }));
}
