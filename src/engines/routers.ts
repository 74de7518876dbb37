import type { Args } from '../spec/schema.js';
import type { RoleName } from '../study/config.js';
import { childrenOf, valueAt } from '../support/plain-data.js';
import type { LaunchContext } from './adapter.js';
import { renderPlain, withAdded } from './flags.js';

export function urlsOf({ workers }: Pick<LaunchContext, 'workers'>, role: RoleName): string[] {
  return workers.filter((worker) => worker.role === role).map(({ url }) => url);
}

export function isSplit(context: LaunchContext): boolean {
  return urlsOf(context, 'prefill').length > 0;
}

/** The command line that SGLang's router has, and vLLM's, which descends from it. */
export function gatewayArgv(
  args: Args,
  context: LaunchContext,
  split: { flag: string; bootstraps: boolean },
): string[] {
  const added = {
    host: context.host,
    port: context.port,
    'prometheus-host': context.host,
    'prometheus-port': context.sidePort,
    // Retries would hide failed requests, and add load that no trace has.
    'disable-retries': true,
    'disable-circuit-breaker': true,
    [split.flag]: isSplit(context),
    'worker-urls': urlsOf(context, 'server'),
  };
  const sides = context.workers.flatMap(({ role, url, side_port }) => {
    if (role === 'server') return [];
    return [`--${role}`, url, ...(role === 'prefill' && split.bootstraps ? [String(side_port)] : [])];
  });
  return [...renderPlain(withAdded(args, added)), ...sides];
}

/** The items of a list in a page of JSON. */
export function listedIn(page: unknown, key: string): unknown[] {
  return childrenOf(valueAt(page, key)).map(([, item]) => item);
}
