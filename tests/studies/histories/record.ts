// `npm run record-histories`: saves what this version's workflows do, for replay.test.ts to hold later versions to.
import { readFileSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { gzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { packageFile } from '../../../src/system/paths.js';
import { Cluster, isProbing } from '../../support/cluster.js';
import { shortTrace, simSpec, specFile } from '../../support/studies.js';

const { version } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));

/** A search that is steered, loses its worker, meets a bad flag, passes a quality gate and is confirmed. */
async function eventfulStudy(cluster, worker) {
  const quality = [{ name: 'fixed', command: ['echo', '1'], score: { pattern: '(\\d)' }, tolerance: 0 }];
  const search = { space: { 'tensor-parallel-size': [1, 2] }, max_trials: 3, confirm: true };
  const spec = simSpec({ args: { 'tensor-parallel-size': 2 }, search, quality });
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, isProbing);
  await handle.executeUpdate('pause');
  worker.child.kill('SIGKILL');
  await cluster.startWorker(['--name', 'host']);
  await handle.executeUpdate('propose', { args: [{ set: { 'no-such-flag': 1 } }] });
  await handle.executeUpdate('extend', { args: [{ trials: 1 }] });
  await handle.executeUpdate('resume');
  await handle.result();
  await cluster.runStudy({
    ...spec,
    name: 'reused',
    search: { ...spec.search, max_trials: 1, confirm: false },
  });
  await cluster.redline('logs', spec.name);
}

async function canceledStudy(cluster) {
  const spec = simSpec({ seconds: 3 });
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, isProbing);
  await handle.cancel();
  await handle.result().catch(() => undefined);
}

async function matrices(cluster) {
  const { model, engine, slo } = simSpec();
  const path = shortTrace(2);
  const windows = [0, 1].map((start) => ({ start, duration: 0.9 }));
  const candidates = [{ name: 'baseline' }, { name: 'small', engine: { args: { 'max-num-seqs': 8 } } }];
  const compare = {
    name: 'compared',
    model,
    engine,
    slo,
    trace: { path, windows },
    candidates,
    search: { sampling_u: [0, 1] },
  };
  const sweep = { name: 'swept', model, engine, trace: { path }, loads: { sampling_u: [1] } };
  for (const [kind, spec] of Object.entries({ compare, sweep })) {
    const { code, stderr } = await cluster.redline(kind, specFile(spec));
    expect([code, stderr]).toEqual([0, expect.any(String)]);
  }
}

/** Takes this machine's names out of a history, also where they lie inside a payload. */
function anonymous(history) {
  const scrub = (text) =>
    text
      .replace(/(\/[\w.-]+)*\/node_modules\//g, '/redline/node_modules/')
      .replaceAll(packageFile(''), '/redline/')
      .replaceAll(homedir(), '/home')
      .replaceAll(`@${hostname()}`, '@machine');
  return JSON.parse(history, (key, value) => {
    if (typeof value !== 'string') return value;
    if (key !== 'data') return scrub(value);
    return Buffer.from(scrub(Buffer.from(value, 'base64').toString('latin1')), 'latin1').toString('base64');
  });
}

test(`records the histories of version ${version}`, async () => {
  const cluster = await Cluster.start();
  try {
    await eventfulStudy(cluster, await cluster.startWorker(['--name', 'host']));
    await Promise.all([canceledStudy(cluster), matrices(cluster)]);
    const histories = [];
    for await (const { workflowId, runId } of cluster.client.workflow.list()) {
      const { stdout } = await cluster.temporal(
        'workflow',
        'show',
        '-w',
        workflowId,
        '-r',
        runId,
        '-o',
        'json',
      );
      histories.push({ workflowId, history: anonymous(stdout) });
    }
    writeFileSync(
      packageFile(`tests/studies/histories/${version}.json.gz`),
      gzipSync(JSON.stringify(histories)),
    );
  } finally {
    await cluster.stop();
  }
}, 300_000);
