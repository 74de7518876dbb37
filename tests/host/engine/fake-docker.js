// A stand-in for docker. As with the real one, a container is no descendant of the client, and outlives it.
// The test plays the daemon: it starts what `run` asks for, and keeps the container's pid in a file.
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const state = process.env.FAKE_DOCKER;
const [verb, ...words] = process.argv.slice(2);
appendFileSync(join(state, 'calls'), `${JSON.stringify([verb, ...words])}\n`);

if (verb === 'image') {
  if (!existsSync(join(state, 'image'))) process.exit(1);
  console.log(readFileSync(join(state, 'image'), 'utf8'));
} else if (verb === 'run') {
  const name = words[words.indexOf('--label') + 1];
  const [program, , ...rest] = words.slice(words.indexOf('--entrypoint') + 1);
  const variables = words.filter((_, at) => words[at - 1] === '--env').map((word) => word.split(/=(.*)/));
  const env = Object.fromEntries(variables.map(([key, value]) => [key, value ?? process.env[key]]));
  writeFileSync(join(state, 'containers', name), '');
  appendFileSync(join(state, 'requests'), `${JSON.stringify({ name, argv: [program, ...rest], env })}\n`);
  setInterval(() => {}, 1000);
} else if (verb === 'ps') {
  console.log(
    readdirSync(join(state, 'containers'))
      .filter((name) => `label=${name}` === words.at(-1))
      .join('\n'),
  );
} else if (verb === 'rm') {
  for (const name of words.slice(1)) {
    const pid = Number(readFileSync(join(state, 'containers', name), 'utf8'));
    if (pid > 0) process.kill(pid, 'SIGKILL');
    rmSync(join(state, 'containers', name));
  }
}
