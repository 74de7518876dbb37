// An OpenAI-style server with fixed delays, which records what it received and when it wrote each reply's tokens.
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const { ttftMs = 20, tpotMs = 2, models, apiKey, fault, faultAfter = 0, tls } = JSON.parse(process.argv[2]);
const seen = [];
const usedSockets = new WeakSet();

async function handle(request, response) {
  const receivedMs = performance.now();
  if (request.url === '/seen') return response.end(JSON.stringify(seen));
  if (request.url === '/v1/models' && models) return response.end(JSON.stringify({ data: models }));
  if (!/^\/v1(\/chat)?\/completions$/.test(request.url)) return response.writeHead(404).end('Not Found');
  if (apiKey && request.headers.authorization !== `Bearer ${apiKey}`) {
    return response
      .writeHead(401)
      .end(JSON.stringify({ error: `Bad key: ${request.headers.authorization}` }));
  }
  if (fault === 'reset_reused' && usedSockets.has(request.socket)) return request.socket.resetAndDestroy();
  usedSockets.add(request.socket);

  const entry = {
    body: await json(request),
    url: request.url,
    headers: request.headers,
    receivedMs,
    open: true,
  };
  const failing = seen.push(entry) > faultAfter ? fault : null;
  response.on('close', () => (entry.open = false));
  if (failing === 'reset') return request.socket.resetAndDestroy();
  if (failing === 'http_error') return response.writeHead(503).end('{"error":{"message":"queue is full"}}');
  if (failing === 'echo') return response.writeHead(400).end(JSON.stringify(entry.body));
  if (failing === 'dribble') return dribble(response);
  await stream(response, entry, receivedMs, failing);
}

async function stream(response, entry, receivedMs, failing) {
  const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  const { max_tokens: tokens, prompt = [0] } = entry.body;
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  send({ choices: [{ delta: { role: 'assistant', content: '' } }] });
  for (let token = 0; token < tokens && entry.open; token++) {
    await sleep(Math.max(0, receivedMs + ttftMs + token * tpotMs - performance.now()));
    if (token === 1 && failing === 'cut') return response.socket.destroy();
    if (token === 1 && failing === 'exit') process.exit(1);
    const elapsedMs = performance.now() - receivedMs;
    send({ choices: [{ text: 'é', finish_reason: token === tokens - 1 ? 'length' : null }] });
    entry.ttftMs ??= elapsedMs;
    entry.tpotMs = (elapsedMs - entry.ttftMs) / token;
  }
  send({ choices: [], usage: { prompt_tokens: prompt.length, completion_tokens: tokens } });
  response.end('data: [DONE]\n\n');
}

/** An error inside HTTP 200, one byte at a time. */
async function dribble(response) {
  for (const byte of Buffer.from('data: {"error":{"message":"語 🙂"}}\r\n\r\n')) {
    response.write(Buffer.of(byte));
    await sleep(1);
  }
  response.end();
}

const server = tls
  ? https.createServer({ key: readFileSync(tls.key), cert: readFileSync(tls.cert) }, handle)
  : http.createServer(handle);
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
