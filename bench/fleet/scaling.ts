import { lightTrace } from '../support/light-trace.js';
import { hostNames, type Testbed } from '../support/testbed.js';
import type { Finding } from './finding.js';
import { overhead } from './overhead.js';
import { isMeasured, runAtOnce } from './studies.js';

const TRIALS = 16;
const WINDOW_S = 4;

/** Whole-host trials of equal length on one host and on four, and what redline adds to each probe. */
export async function scaling(bed: Testbed): Promise<Finding[]> {
  const fixedLoad = {
    engine: { kind: 'sim', args: { 'tensor-parallel-size': 8 } },
    trace: { path: lightTrace(bed.dir, WINDOW_S, 5), window: 'all' },
    load: { sampling_u: 1 },
  };
  const search = {
    engine: { kind: 'sim', args: { 'max-num-seqs': 1 } },
    trace: { path: lightTrace(bed.dir, 2, 10), window: 'all' },
    slo: { ttft_ms: 400 },
    search: { max_trials: 1, confirm: false },
  };
  await bed.addWorkers(['control', 'host-1']);
  await runAtOnce(bed, 'search', 1, search);
  const one = await runAtOnce(bed, 'one', TRIALS, fixedLoad);
  await bed.addWorkers(hostNames(2, 4));
  const four = await runAtOnce(bed, 'four', TRIALS, fixedLoad);

  const share = four.seconds / one.seconds;
  return [
    ...[
      { hosts: '1 host', ...one },
      { hosts: '4 hosts', ...four },
    ].map(({ hosts, seconds, results }) => ({
      what: `${TRIALS} whole-host trials on ${hosts}`,
      value: `${seconds.toFixed(1)} s, ${results.filter(isMeasured).length} measured`,
      met: results.every(isMeasured),
    })),
    { what: '4 hosts over 1', value: share.toFixed(3), met: share <= 1 / 3 },
    ...(await overhead(bed.client, 'one-', 'one probe a launch')),
    ...(await overhead(bed.client, 'search-', 'in a search')),
  ];
}
