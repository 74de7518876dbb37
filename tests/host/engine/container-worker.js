// A worker that launches the study in its argument in a container, says how that went, and stops it when told.
import { once } from 'node:events';
import { baselineOf } from '../../../dist/engines/config.js';
import { engineBuild } from '../../../dist/host/engine/build.js';
import { RunningEngine } from '../../../dist/host/engine/running-engine.js';
import { supervise } from '../../../dist/host/supervisor.js';

const { study, folder } = JSON.parse(process.argv[2]);
const build = { ...(await engineBuild(study.spec)), ...study.engine };
const engine = await RunningEngine.launch({
  study: { ...study, engine: build },
  config: baselineOf(study.spec),
  placements: [{ role: 'server', gpus: [2, 3] }],
  host: 'here',
  site: { folder, spawn: supervise, gpuUsage: () => [] },
  signal: new AbortController().signal,
  onProgress() {},
}).catch((error) => console.log(error.message) || process.exit());
console.log(build.revision);
await once(process.stdin.resume(), 'end');
await engine.stop();
