import { REQUEST_MODES } from '../spec/schema.js';
import type { EngineAdapter } from './adapter.js';
import { vllm } from './vllm/index.js';

/** Not on any PATH: a host starts redline's own simulator in its place. */
export const SIM_PROGRAM = 'redline-sim';

/** The simulated engine takes vLLM's flags and speaks its API, metrics and log lines. */
export const sim: EngineAdapter = {
  ...vllm,
  kind: 'sim',
  program: [SIM_PROGRAM],
  requestModes: REQUEST_MODES,
  launch(args, context) {
    const { argv } = vllm.launch({ 'sim-model-config': context.modelConfig, ...args }, context);
    return { argv, env: {} };
  },
};
