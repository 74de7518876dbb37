import type { EngineAdapter } from './adapter.js';
import { renderPlain, withAdded } from './flags.js';
import { urlsOf } from './routers.js';
import { vllm } from './vllm/index.js';

// Not on any PATH: a host starts redline's own simulator and its router in their place.
export const SIM_PROGRAM = 'redline-sim';
export const SIM_ROUTER = 'redline-sim-router';

/** The simulated engine takes vLLM's flags and speaks its API, metrics and log lines. */
export const sim: EngineAdapter = {
  ...vllm,
  kind: 'sim',
  program: [SIM_PROGRAM],
  launch(args, context) {
    const { argv } = vllm.launch({ 'sim-model-config': context.modelConfig, ...args }, context);
    return { argv, env: {} };
  },
  router(args, context) {
    const [server, prefill, decode] = [
      urlsOf(context, 'server'),
      urlsOf(context, 'prefill'),
      urlsOf(context, 'decode'),
    ];
    const lists = Object.entries({ server, prefill, decode }).flatMap(([role, urls]) =>
      urls.flatMap((url) => [`--${role}`, url]),
    );
    const flags = withAdded(args, { host: context.host, port: context.port });
    return { program: [SIM_ROUTER], argv: [...renderPlain(flags), ...lists], env: {} };
  },
};
