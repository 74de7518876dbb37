import { inLaunchOrder } from '../engines/seats.js';
import type { Config } from '../study/config.js';
import type { Grant } from '../study/fleet.js';
import type { Study } from '../study/study.js';
import type { Launch } from '../study/trial.js';
import { onHost } from './proxies.js';

/**
 * Launches a config on the hosts of its lease. Of several, each chooses its ports; the peers start their processes;
 * and the first host starts its own, follows theirs, and sees the whole engine through its start.
 */
export async function launch(grants: Grant[], study: Study, config: Config): Promise<Launch> {
  const [{ id: lease, host: lead }, ...others] = grants as [Grant, ...Grant[]];
  const label = `launch ${study.spec.engine.kind}`;
  await Promise.all(grants.map(({ host }) => onHost(host, 'sample the GPUs').sampleGpus(lease)));
  if (others.length === 0) return onHost(lead, label).launch(lease, study, config);

  const reserved = grants.map(({ host }) =>
    onHost(host, `choose ports on ${host}`).reserveSeats(lease, study, config, grants),
  );
  const seats = inLaunchOrder((await Promise.all(reserved)).flat());
  const peers = await Promise.all(
    others.map(({ host }) => onHost(host, `${label} on ${host}`).launchAsPeer(lease, study, config, seats)),
  );
  return onHost(lead, label).launch(lease, study, config, { seats, peers });
}
