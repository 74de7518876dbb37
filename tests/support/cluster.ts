import { connect } from '../../src/workers/connection.js';
import { startDevServer } from '../../src/workers/local/dev-server.js';
import { findTemporal } from '../../src/workers/local/temporal-program.js';
import { eventually, redline, start, startRedline } from './cli.js';
import { scratchFolder } from './files.js';
import { specFile } from './studies.js';

/** Runs the plain `temporal` program against an address. */
export async function temporalAt(address, ...args) {
  return start(await findTemporal(), [...args, '--address', address]).ended;
}

/** The arguments that name a study and its input, as the docs give them. */
export function studyArguments(spec, file = specFile(spec)) {
  return ['--type', 'study', '--task-queue', 'redline', '--workflow-id', spec.name, '--input-file', file];
}

/** A real Temporal server, and `redline worker` processes to serve it. */
export class Cluster {
  dir = scratchFolder();
  store = scratchFolder();
  workers = [];

  static async start(dynamicConfig = []) {
    const cluster = new Cluster();
    await cluster.startServer(dynamicConfig);
    cluster.client = await connect({ connectionOptions: { address: cluster.address }, namespace: 'default' });
    return cluster;
  }

  async startServer(dynamicConfig = []) {
    const port = this.address && Number(this.address.split(':')[1]);
    this.server = await startDevServer({ dir: this.dir, port, ui: false, dynamicConfig });
    this.address = this.server.address;
    this.env = { TEMPORAL_ADDRESS: this.address, XDG_STATE_HOME: this.dir, REDLINE_LOCK_DIR: this.dir };
  }

  async startWorker(args = [], { env = {}, store = this.store } = {}) {
    const worker = startRedline(['worker', '--store', store, ...args], { env: { ...this.env, ...env } });
    this.workers.push(worker);
    await eventually(
      () => worker.output.stderr.includes('the worker is ready') || worker.child.exitCode !== null,
    );
    if (worker.child.exitCode !== null) throw new Error(worker.output.stderr);
    return worker;
  }

  async stopWorkers() {
    for (const { child } of this.workers) child.kill('SIGTERM');
    await Promise.all(this.workers.splice(0).map(({ ended }) => ended));
  }

  async stop() {
    await this.stopWorkers();
    await this.client.connection.close();
    await this.server.stop();
  }

  redline(...args) {
    return redline([...args, '--store', this.store], { env: this.env });
  }

  temporal(...args) {
    return temporalAt(this.address, ...args);
  }

  /** Sends a study one of the operators' commands, through the plain `temporal` program. */
  update(name, command, input = {}) {
    const update = ['--workflow-id', name, '--name', command, '--input', JSON.stringify(input)];
    return this.temporal('workflow', 'update', 'execute', ...update);
  }

  startStudy(spec, options = {}) {
    return this.client.workflow.start('study', {
      workflowId: spec.name,
      taskQueue: 'redline',
      args: [spec, options],
    });
  }

  async runStudy(spec, options = {}) {
    return (await this.startStudy(spec, options)).result();
  }

  status(name) {
    return this.client.workflow.getHandle(name).query('status');
  }

  /** Waits for a trial to reach a state, and returns it. */
  trial(name, id, isReady) {
    return eventually(async () => {
      const trial = (await this.status(name)).result?.trials.find((trial) => trial.id === id);
      return trial && isReady(trial) && trial;
    }, 60_000);
  }

  async events(workflowId) {
    return (await this.client.workflow.getHandle(workflowId).fetchHistory()).events;
  }
}

export const isProbing = (trial) => trial.phase?.startsWith('probe');
export const hasEnded = (trial) => trial.outcome !== null;
