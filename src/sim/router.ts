import { Agent, type IncomingMessage, request, type RequestListener, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { minBy } from '../support/numbers.js';
import { answeringErrors, readJson } from './api.js';
import { ApiError } from './request.js';

export const POLICIES = ['least_load', 'round_robin'] as const;

/** Below the 5 s after which a worker closes an idle connection. */
const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** The workers of one role. */
export class Pool {
  /** The one that has gone longest without a request is first. */
  private readonly workers: { url: string; open: number }[];

  constructor(
    urls: string[],
    private readonly policy: (typeof POLICIES)[number],
  ) {
    this.workers = urls.map((url) => ({ url, open: 0 }));
  }

  async use<T>(work: (url: string) => Promise<T>): Promise<T> {
    const worker = minBy(this.workers, ({ open }) => (this.policy === 'least_load' ? open : 0))!;
    this.workers.push(...this.workers.splice(this.workers.indexOf(worker), 1));
    worker.open++;
    return work(worker.url).finally(() => worker.open--);
  }
}

/** As vLLM's routers do, it has a prefill worker compute the prompt, and tells a decoder where to fetch the KV. */
export function routerListener(prefills: Pool | null, generators: Pool): RequestListener {
  return answeringErrors(async (client, response) => {
    if (client.url === '/health') return void response.end();
    if (!client.url?.startsWith('/v1/')) throw new ApiError(404, 'Not Found');
    const left = new AbortController();
    response.on('close', () => response.writableFinished || left.abort());
    const send = (url: string, body: object | null): Promise<IncomingMessage> =>
      forward(client, url, body, left.signal);

    let body = client.method === 'POST' ? ((await readJson(client)) as object) : null;
    if (prefills && body) {
      const prompt = { ...body, ...ONE_TOKEN, kv_transfer_params: { do_remote_decode: true } };
      const reply = await prefills.use((url) => send(url, prompt));
      if (reply.statusCode !== 200) return relay(reply, response);
      const { kv_transfer_params } = (await json(reply)) as { kv_transfer_params?: unknown };
      body = { ...body, kv_transfer_params };
    }
    await generators.use(async (url) => relay(await send(url, body), response));
  });
}

const ONE_TOKEN = {
  max_tokens: 1,
  max_completion_tokens: 1,
  min_tokens: 1,
  stream: false,
  stream_options: null,
};

function forward(
  client: IncomingMessage,
  url: string,
  body: object | null,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const { authorization } = client.headers;
  const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
  return new Promise((resolve, reject) => {
    request(url + client.url, { method: client.method, headers, agent, signal }, resolve)
      .on('error', (error) => reject(new ApiError(502, `${url}: ${error.message}`)))
      .end(body ? JSON.stringify(body) : undefined);
  });
}

function relay(reply: IncomingMessage, response: ServerResponse): Promise<void> {
  response
    .writeHead(reply.statusCode ?? 502, { 'content-type': reply.headers['content-type'] })
    .flushHeaders();
  return pipeline(reply, response);
}
