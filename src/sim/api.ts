import { type IncomingMessage, type RequestListener, type ServerResponse, STATUS_CODES } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../support/errors.js';
import type { LiveEngine } from './live-engine.js';
import { renderMetrics } from './metrics.js';
import { replyTo, sendJson } from './reply.js';
import { ApiError, readCompletion, type Served } from './request.js';

const MAX_BODY_BYTES = 64 * 2 ** 20;
/** Room for a burst of connections, as the default queue would drop some and delay them by a second. */
export const BACKLOG = 4096;

export interface Api {
  engine: LiveEngine;
  served: Served;
  version: string;
  /** Any of them opens `/v1`; with none it is open. */
  apiKeys: string[];
  hasMetrics: boolean;
  /** For a decoder of a split: how long it takes to fetch the KV of a prompt. */
  transferMs: ((tokens: number) => number) | null;
  isLoaded(): boolean;
}

/** The part of vLLM's HTTP API that a benchmark uses. */
export function apiListener(api: Api): RequestListener {
  return answeringErrors((request, response) => route(api, request, response));
}

export function answeringErrors(
  handle: (request: IncomingMessage, response: ServerResponse) => Promise<void>,
): RequestListener {
  return (request, response) => {
    handle(request, response).catch((error: unknown) => {
      const code = error instanceof ApiError ? error.status : 500;
      const type = `${STATUS_CODES[code]?.replaceAll(' ', '')}Error`;
      if (response.headersSent) response.destroy();
      else sendJson(response, code, { error: { message: messageOf(error), type, code } });
    });
  };
}

async function route(api: Api, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { engine, served, apiKeys } = api;
  const path = request.url?.split('?')[0] ?? '';
  if (!api.isLoaded()) throw new ApiError(503, 'The model is still loading.');
  const isAllowed =
    apiKeys.length === 0 || apiKeys.some((key) => request.headers.authorization === `Bearer ${key}`);
  if (path.startsWith('/v1') && !isAllowed) throw new ApiError(401, 'Unauthorized');

  switch (`${request.method} ${path}`) {
    case 'POST /v1/completions':
      return complete(api, false, request, response);
    case 'POST /v1/chat/completions':
      return complete(api, true, request, response);
    case 'GET /v1/models':
      return sendJson(response, 200, {
        object: 'list',
        data: served.names.map((id) => modelCard(id, served)),
      });
    case 'GET /version':
      return sendJson(response, 200, { version: api.version, simulated: true });
    case 'GET /health':
      return void response.end();
    case 'GET /metrics':
      response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' });
      return void response.end(api.hasMetrics ? renderMetrics(engine, served.names[0]!) : '');
    default:
      throw new ApiError(404, 'Not Found');
  }
}

async function complete(
  api: Api,
  chat: boolean,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const completion = readCompletion(await readJson(request), chat, api.served);
  if (api.transferMs) {
    if (!completion.prefilled) throw new ApiError(400, 'A decoder takes its requests from a router.');
    await sleep(api.transferMs(completion.inputTokens));
  }
  if (!response.closed) response.on('close', api.engine.submit(completion, replyTo(completion, response)));
}

export async function readJson(request: IncomingMessage): Promise<unknown> {
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) {
    throw new ApiError(413, `The body is larger than ${MAX_BODY_BYTES} bytes.`);
  }
  return json(request).catch((error: unknown) => {
    throw new ApiError(400, `The body is not JSON: ${messageOf(error)}`);
  });
}

function modelCard(id: string, { maxContext }: Served): object {
  return { id, object: 'model', owned_by: 'redline-sim', max_model_len: maxContext };
}
