// Loaded into each engine with `node --import`. It writes down, apart from all that redline records, what the engine is
// sent and which other engines are alive on its GPUs.
import { subscribe } from 'node:diagnostics_channel';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** redline's own one-token checks, which it sends between replays, are smaller than any request of the trace. */
const CHECK_BYTES = 600;

const folder = process.env.WITNESS_FOLDER;
const gpus = process.env.CUDA_VISIBLE_DEVICES.split(',').filter(Boolean);
const path = join(folder, `engine-${Date.now()}-${process.pid}.jsonl`);
const note = (fact) => appendFileSync(path, `${JSON.stringify(fact)}\n`);

// Signing before reading means that of two engines that start together, at least one sees the other.
const rivals = gpus.flatMap((gpu) => {
  const register = join(folder, `gpu-${gpu}`);
  appendFileSync(register, `${process.pid}\n`);
  const signed = readFileSync(register, 'utf8').trim().split('\n').map(Number);
  return signed.filter((pid) => pid !== process.pid && runsOn(pid, gpu)).map((pid) => ({ gpu, pid }));
});
note({ argv: process.argv.slice(2), rivals });

subscribe('http.server.request.start', ({ request }) => {
  if (request.method !== 'POST') return;
  note({ atMs: Date.now(), isCheck: Number(request.headers['content-length']) < CHECK_BYTES });
});

/** An ended process has no environment, and one that took over its number has another. */
function runsOn(pid, gpu) {
  try {
    return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(gpu);
  } catch {
    return false;
  }
}
