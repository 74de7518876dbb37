import type { Args } from '../../spec/schema.js';
import { valueAt } from '../../support/plain-data.js';
import type { EngineAdapter, Invocation, LaunchContext, Router } from '../adapter.js';
import { renderPlain, setFlags, withAdded, wordSet } from '../flags.js';
import { listedIn } from '../routers.js';
import { ATTENTION_DP, CONTEXT, EP, MEMORY, PP, SEQS, TOKENS, TP } from './flags.js';
import { trtllm } from './index.js';
import { optionsOf } from './launch.js';

/** The worker's flags that are no option in the engine's YAML. So are those that start with `dyn-` or `publish-`. */
const WORKER_FLAGS =
  wordSet(`served-model-name kv-block-size override-engine-args disaggregation-mode namespace
  endpoint endpoint-types discovery-backend request-plane response-plane event-plane connector modality
  custom-jinja-template conversation-affinity engine-request-limit dump-config-to health-check-payload`);

/** Options that the worker reads from its own flags too, to describe itself to the frontend. */
const ALSO_FLAGS = new Set([TP, PP, EP, ATTENTION_DP, SEQS, TOKENS, CONTEXT, MEMORY]);

const isWorkerFlag = (flag: string): boolean => WORKER_FLAGS.has(flag) || /^(dyn|publish)-/.test(flag);

function launch(args: Args, context: LaunchContext): Invocation {
  const side = { 'disaggregation-mode': context.role === 'server' ? null : context.role };
  const flags = Object.entries(withAdded(args, side))
    .filter(([flag]) => isWorkerFlag(flag) || ALSO_FLAGS.has(flag))
    .map(([flag, value]) => [flag === EP ? 'expert-parallel-size' : flag, value] as const);
  return {
    argv: renderPlain({
      'model-path': args.model ?? context.model,
      ...Object.fromEntries(flags),
      'extra-engine-args': context.optionsPath,
    }),
    env: {
      ...runtimeEnv(context),
      // A worker takes no requests over HTTP. This port has its metrics.
      DYN_SYSTEM_HOST: context.host,
      DYN_SYSTEM_PORT: String(context.port),
      DYN_TRTLLM_PUBLISH_METRICS: 'true',
      TRTLLM_NO_USAGE_STATS: '1',
    },
    options: optionsOf(args, context, (flag) => isWorkerFlag(flag) || flag === 'host' || flag === 'port'),
  };
}

/** The processes find each other in a folder of this launch's own, so no etcd or NATS is needed or shared. */
function runtimeEnv({ host, folder, workers }: LaunchContext): Record<string, string> {
  return {
    DYN_DISCOVERY_BACKEND: 'file',
    DYN_FILE_KV: `${folder}/.dynamo-${workers[0]?.port}`,
    DYN_REQUEST_PLANE: 'tcp',
    DYN_EVENT_PLANE_HOST: host,
    DYN_TCP_RPC_HOST: host,
    DYN_TCP_RESPONSE_STREAM_HOST: host,
  };
}

function router(args: Args, context: LaunchContext): Router {
  const own = Object.entries(setFlags(args)).filter(([flag]) => flag !== 'host' && flag !== 'port');
  const workers = (page: unknown): unknown[] =>
    listedIn(page, 'instances').filter((instance) => valueAt(instance, 'endpoint') === 'generate');
  return {
    program: ['python3', '-m', 'dynamo.frontend'],
    argv: renderPlain({ ...Object.fromEntries(own), 'http-host': context.host, 'http-port': context.port }),
    env: runtimeEnv(context),
    // Its `/health` is 200 with no worker at all.
    readyWhen: {
      '/health': (page) => workers(page).length >= context.workers.length,
      '/v1/models': (page) => listedIn(page, 'data').length > 0,
    },
  };
}

/** TensorRT-LLM workers behind Dynamo's frontend. Its flags, GPUs and rules are those of `trtllm`. */
export const trtllmDynamo: EngineAdapter = {
  ...trtllm,
  kind: 'trtllm-dynamo',
  program: ['python3', '-m', 'dynamo.trtllm'],
  requestModes: ['chat', 'prefill_only'],
  launch,
  router,
  workersRegister: true,
  sharesFiles: true,
  needsRouter: () => true,
  metrics: { ...trtllm.metrics, path: '/metrics' },
};
