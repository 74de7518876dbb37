import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { packageFile } from '../system/paths.js';
import { apiListener, BACKLOG } from './api.js';
import { Faults } from './faults.js';
import { Flags, usageError } from './flags.js';
import { loadModel } from './launch.js';
import { LiveEngine } from './live-engine.js';
import { die, Fatal, log } from './log.js';
import { Nodes } from './nodes.js';

function serve(flags: Flags, version: string): void {
  const name = flags.text('model');
  if (name === undefined) throw usageError('argument MODEL: give a folder with config.json, or any name');
  const host = flags.text('host') ?? '127.0.0.1';
  const port =
    flags.number('port', (value) => Number.isInteger(value) && value >= 0 && value < 65536) ?? 8000;
  const speedup = flags.number('sim-speedup', (value) => value > 0) ?? 1;
  const loadMs = 1000 * (flags.number('sim-load-seconds', (value) => value >= 0 && value <= 1e6) ?? 0);
  const slowdown = flags.number('sim-transfer-slowdown', (value) => value >= 0 && value <= 1e4) ?? 1;
  const faults = new Faults(flags);
  const nodes = new Nodes(flags, host);

  log(`redline-sim ${version}: no model runs and no GPU is used; every figure is simulated`);
  faults.countLaunch();
  const { engine, vocabSize, transferMs } = loadModel(flags, name);
  if (!nodes.isHead) return nodes.join();
  const live = new LiveEngine(engine, speedup, faults);
  let isLoaded = false;
  const server = createServer(
    apiListener({
      engine: live,
      served: {
        names: flags.list('served-model-name') ?? [name],
        maxContext: live.simulator.maxContext,
        vocabSize,
      },
      version,
      apiKeys: flags.list('api-key') ?? (process.env.VLLM_API_KEY ? [process.env.VLLM_API_KEY] : []),
      hasMetrics: !flags.isOn('disable-log-stats'),
      transferMs: transferMs && ((tokens) => (transferMs(tokens) * slowdown) / speedup),
      isLoaded: () => isLoaded,
    }),
  );
  server.on('error', (error) => die(new Fatal([`OSError: ${error.message}`])));
  server.listen({ host, port, backlog: BACKLOG }, () => {
    log(`Loading ${name} on http://${host}:${(server.address() as AddressInfo).port}`);
    const finish = (): void => {
      isLoaded = true;
      log('Application startup complete.');
    };
    nodes.gather(() => setTimeout(finish, loadMs));
  });
}

try {
  const flags = new Flags(process.argv.slice(2));
  const { version } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')) as { version: string };
  if (flags.isOn('version')) console.log(`${version}+simulated`);
  else serve(flags, version);
} catch (error) {
  if (error instanceof Fatal) die(error);
  throw error;
}
