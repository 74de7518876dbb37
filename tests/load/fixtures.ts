import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { afterEach } from '@jest/globals';
import { scratchFile } from '../support/files.js';

const children = [];
afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

/** Starts the recording server in a process of its own, until the test ends. */
export async function startServer(options = {}) {
  const path = fileURLToPath(new URL('recording-server.mjs', import.meta.url));
  const child = fork(path, [JSON.stringify(options)], { execArgv: [] });
  children.push(child);
  const [port] = await once(child, 'message');
  const url = `${options.tls ? 'https' : 'http'}://127.0.0.1:${port}`;
  return {
    url,
    target: { url, model: 'm', apiKey: null, keepAlive: true, vocabSize: null },
    seen: async () => (await fetch(`${url}/seen`)).json(),
  };
}

/** A Mooncake trace of evenly spaced requests. `change(index)` overrides a line's fields. */
export function traceFile(count, gapMs, change = () => ({})) {
  const lines = Array.from({ length: count }, (_, index) => {
    const line = { timestamp: index * gapMs, input_length: 40, output_length: 5, hash_ids: [index] };
    return `${JSON.stringify({ ...line, ...change(index) })}\n`;
  });
  return scratchFile('trace.jsonl', lines.join(''));
}
