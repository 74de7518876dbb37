// A completions server with known timings, in a process of its own. Its events are shaped like vLLM's.
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { quantile } from '../../src/support/numbers.js';

/** What the server saw, which it tells when it is asked. */
export interface Served {
  tokens: number;
  peakStreams: number;
  /** The median time from a request's arrival to the write of its first token. */
  ttftMs: number;
}

interface Body {
  model: string;
  prompt: string | unknown[];
  max_tokens: number;
  stream_options?: { continuous_usage_stats?: boolean };
}

const TTFT_MS = 50;
const WORDS = [' the', ' of', ' and', ' to', ' in', ' is', ' that'];
const stepMs = Number(process.argv[2]);
/** Each writes its stream's next token. Like an engine, the server advances all of them in one step. */
const streams = new Set<() => void>();
const ttfts: number[] = [];
let tokens = 0;
let peakStreams = 0;

async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const arrivedMs = performance.now();
  if (request.url === '/v1/models' || request.url === '/health')
    return void response.end('{"data":[{"id":"bench"}]}');
  if (request.url !== '/v1/completions') return void response.writeHead(404).end();
  const step = streamOf((await json(request)) as Body, response);
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  response.on('close', () => streams.delete(step));
  setTimeout(
    () => {
      if (response.closed) return;
      peakStreams = Math.max(peakStreams, streams.add(step).size);
      ttfts.push(performance.now() - arrivedMs);
      step();
    },
    arrivedMs + TTFT_MS - performance.now(),
  );
}

function streamOf({ model, prompt, max_tokens, stream_options }: Body, response: ServerResponse): () => void {
  const id = `cmpl-${crypto.randomUUID()}`;
  const opening = `data: {"id":"${id}","object":"text_completion","created":${Math.floor(Date.now() / 1000)},"model":${JSON.stringify(model)}`;
  let made = 0;
  const usage = () =>
    `{"prompt_tokens":${prompt.length},"total_tokens":${prompt.length + made},"completion_tokens":${made}}`;
  const step = (): void => {
    const last = ++made >= max_tokens;
    const choice = `{"index":0,"text":"${WORDS[tokens++ % WORDS.length]}","logprobs":null,"finish_reason":${last ? '"length"' : null},"stop_reason":null}`;
    response.write(
      `${opening},"choices":[${choice}],"usage":${stream_options?.continuous_usage_stats ? usage() : null}}\n\n`,
    );
    // Node would hold every write back until the whole step is done.
    response.socket?.uncork();
    if (!last) return;
    streams.delete(step);
    response.end(`${opening},"choices":[],"usage":${usage()}}\n\ndata: [DONE]\n\n`);
  };
  return step;
}

setInterval(() => streams.forEach((step) => step()), stepMs);
const server = createServer(
  (request, response) => void handle(request, response).catch(() => response.destroy()),
);
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () =>
  process.send!((server.address() as AddressInfo).port),
);
process.on('message', () => {
  process.send!({
    tokens,
    peakStreams,
    ttftMs: quantile(Float64Array.from(ttfts).sort(), 0.5),
  } satisfies Served);
});
process.on('disconnect', () => process.exit());
