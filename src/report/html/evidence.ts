import type { Trial } from '../../study/trial.js';
import type { Pricing } from '../cost.js';

export interface RequestPoint {
  probe: number;
  inputTokens: number;
  ttftMs: number;
}

/** One GPU over a short stretch of time. */
export interface GpuPoint {
  timeMs: number;
  gpu: number;
  utilPct: number | null;
  usedMib: number | null;
  powerW: number | null;
}

/** A trial's files, thinned to what a plot can show. */
export interface TrialSamples {
  requests: RequestPoint[];
  gpus: GpuPoint[];
}

/** What a page shows besides the result. */
export interface Evidence {
  /** With their probes, which a matrix's summary leaves out. */
  trials: Trial[];
  /** By trial, for the few that get plots of their own. */
  samples: Map<number, TrialSamples>;
  pricing: Pricing | null;
  /** The Temporal UI's list of workflows, if its address is known. */
  workflowsUrl: string | null;
  drawnAt: string;
}
