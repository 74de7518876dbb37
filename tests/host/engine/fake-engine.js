// A stand-in for vLLM. FAULTS lists how it misbehaves; those `..._under_load` begin once the file TRIGGER exists.
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const has = (fault) => (process.env.FAULTS ?? '').split(' ').includes(fault);
const underLoad = (fault) => has(`${fault}_under_load`) && existsSync(process.env.TRIGGER);
const flag = (name) =>
  process.argv.includes(name) ? process.argv[process.argv.indexOf(name) + 1] : undefined;
const apiKey = flag('--api-key') ?? process.env.VLLM_API_KEY;
const loadedAt = Date.now() + (has('never_ready') ? Infinity : 200);
let [running, tokens] = [0, 0];

function outOfMemory() {
  console.error('torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.');
  // As in vLLM, the streams break well before the process ends.
  server.close().closeAllConnections();
  setTimeout(() => console.error('NCCL error: a peer is gone') || process.exit(1), 400);
}

async function complete(request, response) {
  const { model, prompt, max_tokens } = await json(request);
  if (has('crash_on_request') || underLoad('crash')) process.kill(process.pid, 'SIGKILL');
  if (underLoad('vanish')) process.exit(0);
  if (underLoad('oom')) return outOfMemory();
  if (has('errors') || model !== (flag('--served-model-name') ?? 'fake')) {
    return response.writeHead(400).end(`{"error":{"message":"refused with ${apiKey}"}}`);
  }
  running++;
  if (underLoad('hang')) return;
  const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (let made = 1; made <= max_tokens; made++, tokens++) {
    await sleep(underLoad('slow') && max_tokens > 1 ? 400 : 2);
    send({ choices: [{ text: 'a', finish_reason: made === max_tokens ? 'length' : null }] });
  }
  send({ choices: [], usage: { prompt_tokens: prompt.length, completion_tokens: max_tokens } });
  running--;
  response.end('data: [DONE]\n\n');
}

const server = createServer((request, response) => {
  const answer = (status, body = '') => response.writeHead(status).end(body);
  if (request.url === '/health' && has('no_health')) return answer(404);
  if (Date.now() < loadedAt) return answer(503);
  if (request.url === '/health') return answer(200);
  if (request.url === '/metrics' && !has('no_metrics')) {
    return answer(200, `vllm:num_requests_running ${running}\nvllm:generation_tokens_total ${tokens}\n`);
  }
  if (request.url !== '/v1/completions') return answer(404);
  if (apiKey && request.headers.authorization !== `Bearer ${apiKey}`) return answer(401);
  complete(request, response).catch(() => response.destroy());
});

console.log(`pid ${process.pid}, key ${apiKey}, variables ${JSON.stringify(process.env)}`);
console.log('Port 29500: Address already in use');
console.log('GPU KV cache size: 1,024 tokens');
server.listen(Number(flag('--port') ?? 0), '127.0.0.1');
