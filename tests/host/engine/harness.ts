import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { baselineOf } from '../../../src/engines/config.js';
import { RunningEngine } from '../../../src/host/engine/running-engine.js';
import { supervise } from '../../../src/host/supervisor.js';
import { processesOf } from '../../../src/study/config.js';
import { packageFile } from '../../../src/system/paths.js';
import { setting, specFor, TRAFFIC } from '../../engines/fixtures.js';
import { scratchFile, scratchFolder } from '../../support/files.js';

export const FAKE_ENGINE = [process.execPath, packageFile('tests/host/engine/fake-engine.js')];

const row = (i) =>
  JSON.stringify({ timestamp: i * 100 + (i % 7), input_length: 40, output_length: 8, hash_ids: [i] });
const TRACE = scratchFile('trace.jsonl', Array.from({ length: 600 }, (_, i) => row(i)).join('\n'));

const started = [];
afterEach(() => Promise.all(started.splice(0).map((program) => program.stop())));

/** Ten requests a second. */
export function planOf(seconds, early_stop = 'never') {
  const window = { start_s: 0, duration_s: seconds };
  return { measurement: 0, window, seed: 0, sampling_u: 1, early_stop, pace: null };
}

/** A site in a scratch folder, on which an engine can be launched more than once. */
export function bench(
  kind,
  engine,
  { model = 'fake', slo = { ttft_ms: 5000 }, hangMs = undefined, gpuUsage = () => [], build = {} } = {},
) {
  const folder = scratchFolder();
  const trigger = join(folder, 'trigger');
  const env = { ...engine.env, TRIGGER: trigger };
  const spec = specFor(kind, { ...engine, env }, { model: { id: model }, trace: { path: TRACE }, slo });
  const traffic = { ...TRAFFIC, mean_input_tokens: 40, mean_output_tokens: 8, max_total_tokens: 48 };
  const study = { ...setting({ model: null }), spec, engine: build, trace: { windows: [traffic] } };
  const spawn = (options) => started[started.push(supervise(options)) - 1];
  const read = (name) => (existsSync(join(folder, name)) ? readFileSync(join(folder, name), 'utf8') : '');
  const progress = [];
  return {
    spec,
    study,
    folder,
    read,
    progress,
    /** Starts the fake engine's faults under load. */
    trigger: () => writeFileSync(trigger, ''),
    launch: (signal = new AbortController().signal) =>
      RunningEngine.launch({
        study,
        config: baselineOf(spec),
        placements: processesOf(baselineOf(spec)).map(({ role }, at) => ({
          role,
          gpus: role === 'router' ? [] : [3 + at],
        })),
        host: 'here',
        site: { folder, spawn, gpuUsage },
        signal,
        onProgress: (line) => progress.push(line),
        hangMs,
      }),
  };
}

export function probe(engine, plan, number = 1) {
  return engine.probe(plan, number, { signal: new AbortController().signal });
}

/** Whether the fake engine that wrote this log still runs. */
export function isRunning(log) {
  return existsSync(`/proc/${/pid (\d+)/.exec(log)[1]}/cwd`);
}
