import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Command } from 'commander';
import writeFileAtomic from 'write-file-atomic';
import { type GpuHost, openHosts } from '../../src/host/gpu-host.js';
import { Resolver } from '../../src/host/resolver.js';
import { sampleSpace } from '../../src/report/preview.js';
import { whyIllegal } from '../../src/search/field.js';
import { configKey } from '../../src/search/knobs.js';
import { readResult } from '../../src/store/store.js';
import type { Config } from '../../src/study/config.js';
import type { Ranked, StudyResult } from '../../src/study/result.js';
import { SIM_GPU_KIND, type Study } from '../../src/study/study.js';
import type { Trial } from '../../src/study/trial.js';
import { InputError, messageOf, RedlineError } from '../../src/support/errors.js';
import { nullIfMissing } from '../../src/system/chunks.js';
import { stopSignal } from '../../src/system/stop-signal.js';
import { comparison, nameOf, scoreText } from './comparison.js';
import { type Bench, measure } from './measure.js';

/** Halving needs a range of loads. It ends at this multiple of the study's answer. */
const RANGE_OVER_ANSWER = 1.5;
const MOST_CONFIGS = 100;

const command = new Command('bench:real')
  .description("Measures every config of a finished study's space by six halvings, and compares the two")
  .argument('<folder>', "the study's results, such as .redline/llama-8b-gpu")
  .parse();

try {
  console.log(await compare(command.args[0]!));
} catch (error) {
  if (!(error instanceof InputError || error instanceof RedlineError)) throw error;
  command.error(messageOf(error));
}

async function compare(folder: string): Promise<string> {
  const { result, answer } = await finishedStudy(folder);
  const { study } = result;
  const configs = configsOf(study, answer.config);
  // A study that is run again or extended has another answer, and so another range.
  const dir = join(folder, `halvings-${result.ended_at!.replace(/\D/g, '')}`);
  const file = join(dir, 'trials.json');
  const halved = JSON.parse((await readFile(file, 'utf8').catch(nullIfMissing)) ?? '[]') as Trial[];
  if (halved.length < configs.length) {
    const bench = await benchFor(study, RANGE_OVER_ANSWER * answer.request_rate_per_gpu, dir);
    for (const config of configs.slice(halved.length)) {
      const trial = await measure(bench, config, halved.length + 1);
      halved.push(trial);
      await writeFileAtomic(file, JSON.stringify(halved));
      console.error(`${trial.id} of ${configs.length}: ${nameOf(study, config)}: ${scoreText(trial)}`);
    }
  }
  return comparison(result, answer, halved);
}

async function finishedStudy(folder: string): Promise<{ result: StudyResult; answer: Ranked }> {
  const result = await readResult(folder);
  if (!result?.ended_at || !result.best)
    throw new RedlineError(`${folder} holds no study that has ended with an answer.`);
  if (result.trials.some(({ origin }) => origin))
    throw new RedlineError('The study took trials from another, so its time is short. Run it with --fresh.');
  if (result.study.spec.search.concurrency || result.study.spec.load)
    throw new RedlineError('The halvings search the request rate, and this study did not.');
  return { result, answer: result.best };
}

/** An operator may have proposed an answer from outside the space. */
function configsOf(study: Study, answer: Config): Config[] {
  const legal = sampleSpace(study).fitting.filter((config) => !whyIllegal(study, config));
  const byKey = new Map([study.baseline, ...legal, answer].map((one) => [configKey(study, one), one]));
  if (byKey.size > MOST_CONFIGS)
    throw new RedlineError(`The space has over ${MOST_CONFIGS} configs, too many to measure whole.`);
  return [...byKey.values()];
}

async function benchFor(study: Study, topRate: number, dir: string): Promise<Bench> {
  const signal = stopSignal();
  const host = await hostFor(study, dir);
  await new Resolver(host).verify(study, signal);
  return { study, host, topRate, signal };
}

async function hostFor({ hardware: { gpu_kind, gpus } }: Study, dir: string): Promise<GpuHost> {
  const simGpus = gpu_kind === SIM_GPU_KIND ? gpus : 0;
  const hosts = await openHosts({ worker: 'halvings', dir, simGpus, nameHost: () => 'this machine' });
  const host = hosts.find((one) => one.gpuKind === gpu_kind && one.gpus.length >= gpus);
  if (!host) throw new RedlineError(`The study ran on ${gpus} x ${gpu_kind}, which this machine lacks.`);
  return host;
}
