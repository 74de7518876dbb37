// Simulated studies through random faults. `--short` is the form that the tests run; `--seed N` draws other faults.
import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { within } from '../../src/host/within.js';
import { table } from '../../src/report/text.js';
import { Store } from '../../src/store/store.js';
import { sum } from '../../src/support/numbers.js';
import { seededRandom } from '../../src/support/random.js';
import { stopSignal } from '../../src/system/stop-signal.js';
import { ownProcesses, signalOwn, waitFor, type OwnProcess } from '../support/processes.js';
import { hostNames, Testbed } from '../support/testbed.js';
import { audit } from './audit.js';
import { Disks } from './disks.js';
import { gatherEvidence, readWitnesses } from './evidence.js';
import { FAULTS, HOST_GPUS, isServer, Saboteur, SPARE_HOST, type Fault } from './faults.js';
import { drawFaults, FULL, inflict, SHORT } from './plan.js';
import { Studies } from './studies.js';

const FINISH_MS = 180_000;
const TEARDOWN_MS = 5000;

const { values } = parseArgs({
  options: { short: { type: 'boolean' }, seed: { type: 'string', default: '1' } },
});
const seed = Number(values.seed);
if (!Number.isInteger(seed)) throw new Error('--seed takes a whole number.');
const form = values.short ? SHORT : FULL;

const startMs = performance.now();
const seconds = () => Math.round((performance.now() - startMs) / 1000);
const bed = await Testbed.start();
const workers = ['control', ...hostNames(1, 3)];
const disks = new Disks([...workers, SPARE_HOST].map((name) => bed.folder(name)));
const store = new Store(bed.folder('control'));
const studies = new Studies(bed, { seed, max_trials: form.trialsPerStudy });
const random = seededRandom(seed);
const saboteur = new Saboteur(bed, studies, disks, random);
const struck: Fault[] = [];
const signal = stopSignal();

try {
  await bed.addWorkers(workers, HOST_GPUS);
  await wreakHavoc();
  const problems = await report();
  if (problems.length > 0) console.log(['', ...problems, `The logs are in ${bed.dir}.`].join('\n'));
  process.exitCode = problems.length > 0 ? 1 : 0;
} finally {
  for (const { pid } of ownProcesses()) signalOwn(pid, 'SIGKILL');
  disks.unmount();
  if (process.exitCode === 0) rmSync(bed.dir, { recursive: true, maxRetries: 3 });
}

/** Keeps studies running until the last fault has struck, then gives them time to finish. */
async function wreakHavoc(): Promise<void> {
  signal.addEventListener('abort', () => studies.abandon());
  const pending = drawFaults(form, seed).filter((fault) => fault !== 'disk' || disks.folders.length > 0);
  const users = Array.from({ length: form.studiesAtOnce }, () =>
    studies.runWhile(() => pending.length > 0 && !signal.aborted),
  );
  await inflict(saboteur, pending, {
    gapMs: () => 2 * random() * form.gapMs,
    patienceMs: form.gapMs / 2,
    signal,
    onStrike(fault) {
      struck.push(fault);
      const line = `${seconds()} s: ${FAULTS[fault]}`;
      console.error(line);
      appendFileSync(join(bed.dir, 'faults.log'), `${new Date().toISOString()} ${line}\n`);
    },
  });
  await within(FINISH_MS, Promise.all(users));
  studies.abandon();
}

/** Prints the figures, and returns what is wrong. */
async function report(): Promise<string[]> {
  const engines = readWitnesses(bed.folder('witness'));
  const audits = (await gatherEvidence(bed.client, store, engines)).map(audit);
  const results = await Promise.all(studies.names.map((name) => store.read(name)));
  const unfinished = studies.names.filter(
    (_, at) => !['completed', 'no_feasible_config'].includes(results[at]?.status ?? ''),
  );
  const { stranded } = saboteur;
  const moved = results
    .find((result) => result?.name === stranded?.study)
    ?.trials.find(({ id }) => id === stranded?.trial);
  const hasMoved = moved?.outcome && moved.hosts.at(-1) !== stranded?.host;
  // First with the workers up, as their own shutdown would hide what they had forgotten.
  const left = await lingering(notServices);
  await bed.stop();
  left.push(...(await lingering(ownProcesses)));

  const problems = {
    'Finished probes lost': audits.flatMap(({ lost }) => lost),
    'Finished probes repeated': audits.flatMap(({ repeated }) => repeated),
    'Processes left': left.map(({ pid, command }) => `process ${pid} was left: ${command}`),
    'GPUs leased twice': engines.flatMap(({ rivals }) =>
      rivals.map(({ gpu, pid }) => `engine ${pid} shared GPU ${gpu}`),
    ),
    'Studies not finished': unfinished.map((name) => `${name} did not finish`),
    'Trials that stayed on a lost host':
      stranded && !hasMoved ? [`${stranded.study}, trial ${stranded.trial} did not move`] : [],
  };
  const counts = (Object.keys(form.faults) as Fault[]).map((fault) => [
    `  ${FAULTS[fault]}`,
    struck.filter((other) => other === fault).length ||
      (fault === 'disk' ? 'left out: mounting is not allowed' : 0),
  ]);
  const rows = [
    [`Faults (seed ${seed}, ${seconds()} s)`, struck.length],
    ...counts,
    ['Studies finished (simulated)', `${results.length - unfinished.length} of ${results.length}`],
    ['Trials', audits.length],
    ['Engines launched', engines.length],
    ['Probes finished', sum(audits.map(({ finished }) => finished))],
    ['Replays that a fault interrupted', sum(audits.map(({ interrupted }) => interrupted))],
    ['  after their last request', sum(audits.map(({ interruptedAtEnd }) => interruptedAtEnd))],
    ...Object.entries(problems).map(([what, found]) => [what, found.length]),
  ];
  console.log(table(rows.map((row) => row.map(String))).join('\n'));
  const proves = audits.some(({ finished }) => finished > 0) && !signal.aborted;
  return [
    ...Object.values(problems).flat(),
    ...(proves ? [] : ['The run was cut short, or measured nothing.']),
  ];
}

/** All but the server, its supervisor and the workers. */
function notServices(): OwnProcess[] {
  const processes = ownProcesses();
  const server = processes.find(isServer);
  const services = [server?.pid, server?.parent, ...[...bed.workers.values()].map(({ child }) => child.pid)];
  return processes.filter(({ pid }) => !services.includes(pid));
}

async function lingering(find: () => OwnProcess[]): Promise<OwnProcess[]> {
  return (await waitFor(() => find().length === 0, TEARDOWN_MS)) ? [] : find();
}
