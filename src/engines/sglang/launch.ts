import type { Args } from '../../spec/schema.js';
import { valueAt } from '../../support/plain-data.js';
import type { Invocation, LaunchContext, Node, Router } from '../adapter.js';
import { withPort } from '../endpoints.js';
import { renderPlain, withAdded } from '../flags.js';
import { gatewayArgv, isSplit, listedIn } from '../routers.js';
import { router as vllmRouter } from '../vllm/launch.js';
import { MODE, MODEL, TRANSFER } from './flags.js';

export function launch(args: Args, context: LaunchContext): Invocation {
  const added = {
    host: context.host,
    port: context.port,
    'enable-metrics': true,
    'enable-cache-report': true,
    ...sideOf(context),
  };
  return {
    argv: renderPlain({ [MODEL]: context.model, ...withAdded(args, added), ...nodeFlags(context.node) }),
    env: {
      // Otherwise each health check runs a token, and fails behind a long prefill.
      SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION: '0',
      ...(context.node && { SGLANG_HOST_IP: context.node.address }),
    },
  };
}

/** These win over the user's, who cannot know the lease. */
function nodeFlags(node?: Node): Args {
  if (!node || node.count === 1) return {};
  const { count, rank, head } = node;
  return { nnodes: count, 'node-rank': rank, 'dist-init-addr': withPort(head.address, head.port) };
}

function sideOf({ role, requestMode, sidePort }: LaunchContext): Args {
  if (requestMode === 'decode_only') return { [MODE]: 'decode', [TRANSFER]: 'fake' };
  if (role === 'server') return {};
  return { [MODE]: role, 'disaggregation-bootstrap-port': role === 'prefill' ? sidePort : null };
}

/**
 * SGLang's router refuses prompts that are token ids, which redline sends. Its small Python mode hands them on, but
 * serves only a split, and at random. For whole servers, vLLM's fork of it does.
 */
export function router(args: Args, context: LaunchContext): Router {
  if (!isSplit(context)) return vllmRouter(args, context);
  const hasPolicy = Object.keys(args).some((flag) => flag.endsWith('policy'));
  const healthy = (page: unknown): unknown[] =>
    listedIn(page, 'workers').filter((worker) => valueAt(worker, 'is_healthy') === true);
  return {
    program: ['python3', '-m', 'sglang_router.launch_router'],
    argv: gatewayArgv({ 'mini-lb': !hasPolicy, ...args }, context, {
      flag: 'pd-disaggregation',
      bootstraps: true,
    }),
    env: {},
    // Its `/health` is always 200, and its `/readiness` is content with one worker of each role.
    readyWhen: { '/workers': (page) => healthy(page).length >= context.workers.length },
  };
}
