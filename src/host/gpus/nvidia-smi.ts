import { execFile } from 'node:child_process';
import { RedlineError } from '../../support/errors.js';
import { csvFields, parseFigure } from './samples.js';

export const CSV_FORMAT = '--format=csv,noheader,nounits';
/** Without persistence mode, the first call wakes every GPU. */
const TIMEOUT_MS = 60_000;

export class NoNvidiaSmi extends RedlineError {}

export interface NvidiaGpu {
  index: number;
  uuid: string;
  name: string;
  totalMib: number | null;
}

export function nvidiaSmi(args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env: process.env, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
    execFile('nvidia-smi', args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === 'ENOENT') return reject(new NoNvidiaSmi('nvidia-smi is not on PATH.'));
      // It prints its errors to stdout.
      const said = error.killed ? `no answer in ${TIMEOUT_MS / 1000} s` : `${stdout}${stderr}`.trim();
      reject(broken(said || error.message));
    });
  });
}

export async function listGpus(): Promise<NvidiaGpu[]> {
  const output = await nvidiaSmi(['--query-gpu=index,uuid,name,memory.total', CSV_FORMAT]);
  const gpus = rowsOf(output)
    .filter(([index = '', uuid = '']) => /^\d+$/.test(index) && uuid.startsWith('GPU-'))
    .map(([index, uuid, ...rest]) => ({
      index: Number(index),
      uuid: uuid!,
      name: rest.slice(0, -1).join(', '),
      totalMib: parseFigure(rest.at(-1)),
    }));
  if (gpus.length === 0) throw broken(`it lists no GPU. ${output}`.trim());
  return gpus;
}

/** The evidence of use for each of these GPUs that has any, by UUID. */
export async function findUse(uuids: string[], idleMib: number): Promise<Map<string, string>> {
  const [memory, processes] = await Promise.all([
    nvidiaSmi(['--query-gpu=uuid,memory.used', CSV_FORMAT]).then(rowsOf),
    nvidiaSmi(['--query-compute-apps=gpu_uuid,pid', CSV_FORMAT]).then(rowsOf),
  ]);
  const use = new Map<string, string>();
  for (const uuid of uuids) {
    const row = memory.find(([id]) => id === uuid);
    const usedMib = parseFigure(row?.[1]) ?? 0;
    const pid = processes.find(([id]) => id === uuid)?.[1];
    if (!row) use.set(uuid, 'is no longer listed by nvidia-smi');
    else if (pid) use.set(uuid, `is in use by process ${pid}`);
    // A container cannot see others' processes, and a dying process leaves the list before its memory is free.
    else if (usedMib > idleMib) use.set(uuid, `has ${usedMib} MiB in use`);
  }
  return use;
}

function rowsOf(output: string): string[][] {
  return output.split('\n').map(csvFields);
}

function broken(reason: string): RedlineError {
  return new RedlineError(
    `nvidia-smi failed: ${reason}`,
    'Repair the driver, or set CUDA_VISIBLE_DEVICES to an empty value to run without GPUs.',
  );
}
