// Stands in for nvidia-smi. Its first argument is a JSON file with the machine's state, read anew for each answer.
import { readFileSync } from 'node:fs';

const [statePath, ...args] = process.argv.slice(2);
const option = (name) => args.find((arg) => arg.startsWith(`${name}=`))?.slice(name.length + 1);
const after = (name) => (args.includes(name) ? args[args.indexOf(name) + 1] : undefined);

function fail(message, code) {
  console.log(message);
  process.exit(code);
}

/** Local time with no zone, as the real one prints it. */
function timestamp() {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000);
  return local.toISOString().replaceAll('-', '/').replace('T', ' ').replace('Z', '');
}

function print(rows, fields) {
  for (const row of rows) {
    const values = fields.split(',').map((field) => {
      if (!(field in row)) fail(`Field "${field}" is not a valid field to query.`, 2);
      return row[field] ?? '[N/A]';
    });
    console.log(values.join(', '));
  }
}

function answer() {
  const { gpus, topology, error } = JSON.parse(readFileSync(statePath, 'utf8'));
  if (error) fail(error, 9);
  if (args[0] === 'topo')
    return topology ? console.log(topology) : fail('Failed to run topology matrix', 255);
  if (option('--query-compute-apps')) {
    const apps = gpus.flatMap((gpu) => gpu.pids.map((pid) => ({ gpu_uuid: gpu.uuid, pid })));
    return print(apps, option('--query-compute-apps'));
  }
  const wanted = after('-i')?.split(',');
  const chosen = gpus.filter((gpu) => wanted?.some((id) => [`${gpu.index}`, gpu.uuid].includes(id)) ?? true);
  if (chosen.length === 0) fail('No devices were found', 6);
  print(
    chosen.map((gpu) => ({ ...gpu, timestamp: timestamp() })),
    option('--query-gpu'),
  );
}

answer();
if (after('-lms')) setInterval(answer, Number(after('-lms')));
