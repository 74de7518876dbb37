import type { Args, FlagValue } from '../../spec/schema.js';
import type { Invocation, LaunchContext, Node, Router } from '../adapter.js';
import { withAdded } from '../flags.js';
import { gatewayArgv } from '../routers.js';
import { KV_TRANSFER, render } from './flags.js';
import { ownConnector } from './rules.js';

export function launch(args: Args, context: LaunchContext): Invocation {
  const { host, port, role, node } = context;
  const added = {
    host,
    port,
    'enable-prompt-tokens-details': true,
    [KV_TRANSFER]: ownConnector(args).length > 0 ? null : connectorFor(context),
  };
  return {
    argv: [
      ...(args.model == null ? [context.model] : []),
      ...render({ ...withAdded(args, added), ...nodeFlags(node) }),
    ],
    env: {
      VLLM_ENGINE_READY_TIMEOUT_S: String(Math.ceil(context.readyTimeoutS)),
      VLLM_NO_USAGE_STATS: '1',
      ...(node && { VLLM_HOST_IP: node.address }),
      ...(role !== 'server' && {
        VLLM_NIXL_SIDE_CHANNEL_HOST: node?.address ?? host,
        VLLM_NIXL_SIDE_CHANNEL_PORT: String(context.sidePort),
      }),
    },
  };
}

/** These win over the user's, who cannot know the lease. */
function nodeFlags(node?: Node): Args {
  if (!node || node.count === 1) return {};
  const { count, rank, head } = node;
  return {
    nnodes: count,
    'node-rank': rank,
    'master-addr': head.address,
    'master-port': head.port,
    headless: rank > 0,
  };
}

function connectorFor({ role, requestMode }: LaunchContext): FlagValue {
  if (requestMode === 'decode_only') return { kv_connector: 'DecodeBenchConnector', kv_role: 'kv_both' };
  if (role === 'server') return null;
  return { kv_connector: 'NixlConnector', kv_role: role === 'prefill' ? 'kv_producer' : 'kv_consumer' };
}

export function router(args: Args, context: LaunchContext): Router {
  const argv = gatewayArgv(args, context, { flag: 'vllm-pd-disaggregation', bootstraps: false });
  return { program: ['vllm-router'], argv, env: {} };
}
