import { randomUUID } from 'node:crypto';
import { renameSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { packageFile } from '../../../src/system/paths.js';
import { scratchFolder } from '../files.js';

/**
 * A machine with GPUs, for a process that is given `env`. `gpus` is a count of idle H100s, or for each GPU the fields
 * that differ from one: nvidia-smi's own field names (null prints `[N/A]`), and `pids` for its compute processes.
 */
export function fakeNvidiaSmi({ gpus = 8, topology = null } = {}) {
  const folder = scratchFolder();
  const statePath = join(folder, 'state.json');
  const changes = Array.isArray(gpus) ? gpus : Array.from({ length: gpus }, () => ({}));
  const state = {
    gpus: changes.map((fields, index) => ({ ...idleH100(index), ...fields })),
    topology,
    error: null,
  };
  function save() {
    writeFileSync(`${statePath}.new`, JSON.stringify(state));
    renameSync(`${statePath}.new`, statePath);
  }
  save();

  const command = [process.execPath, packageFile('tests/support/fake-nvidia-smi/program.js'), statePath];
  const quoted = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
  writeFileSync(join(folder, 'nvidia-smi'), `#!/bin/sh\nexec ${quoted} "$@"\n`, { mode: 0o755 });

  return {
    env: {
      PATH: `${folder}${delimiter}${process.env.PATH}`,
      REDLINE_LOCK_DIR: join(folder, 'locks'),
      CUDA_VISIBLE_DEVICES: undefined,
    },
    uuids: state.gpus.map((gpu) => gpu.uuid),
    /** In the command line of each of its running processes. */
    statePath,
    /** Such as `set(0, { 'memory.used': 60_000, pids: [763] })`. */
    set(index, fields) {
      Object.assign(state.gpus[index], fields);
      save();
    },
    /** Every call fails with this message, until it is set to null. */
    failWith(message) {
      state.error = message;
      save();
    },
  };
}

function idleH100(index) {
  return {
    index,
    uuid: `GPU-${randomUUID()}`,
    name: 'NVIDIA H100 80GB HBM3',
    'memory.total': 81559,
    'memory.used': 0,
    'utilization.gpu': 0,
    'clocks.sm': 345,
    'power.draw': 70.32,
    'temperature.gpu': 33,
    pids: [],
  };
}
