import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { EngineAdapter, EngineSnapshot, MetricSample } from '../../engines/adapter.js';
import { parseMetrics } from '../../engines/prometheus.js';
import { authorization } from '../../load/http.js';
import type { Target } from '../../load/target.js';
import { messageOf } from '../../support/errors.js';

/** An HTTP answer, or why there was none. `refused`: nothing listens on the port. */
export interface Reply {
  status: number | 'refused' | 'timeout' | 'broken';
  body: string;
}

const GET_TIMEOUT_MS = 5000;

/** The calls that redline makes to an engine besides the load. They reject only when their signal aborts. */
export class EngineApi {
  constructor(
    private readonly adapter: EngineAdapter,
    readonly url: string,
    readonly apiKey: string | null,
    /** For a router, the processes behind it. */
    private readonly routesTo?: EngineApi[],
  ) {}

  /** The processes that run the model, and so have its metrics. */
  get workers(): EngineApi[] {
    return this.routesTo ?? [this];
  }

  get(path: string, signal: AbortSignal): Promise<Reply> {
    return this.call(path, null, GET_TIMEOUT_MS, signal);
  }

  /** `json` is null where the answer is none. */
  async getJson(path: string, signal: AbortSignal): Promise<{ status: Reply['status']; json: unknown }> {
    const { status, body } = await this.get(path, signal);
    try {
      return { status, json: JSON.parse(body) as unknown };
    } catch {
      return { status, json: null };
    }
  }

  /** `snapshot` is null where metrics are missing, empty or slow. */
  async metrics(signal: AbortSignal): Promise<{ status: Reply['status']; snapshot: EngineSnapshot | null }> {
    const { status, samples } = await this.samples(signal);
    const snapshot = this.adapter.metrics.read(samples);
    return { status, snapshot: Object.values(snapshot).some((value) => value !== null) ? snapshot : null };
  }

  async samples(signal: AbortSignal): Promise<{ status: Reply['status']; samples: MetricSample[] }> {
    const { status, body } = await this.get(this.adapter.metrics.path, signal);
    return { status, samples: status === 200 ? parseMetrics(body) : [] };
  }

  /** Ends every request, if the engine needs to be told. Only for an engine that has no other users. */
  async abortAll(signal: AbortSignal): Promise<void> {
    const { abortAll } = this.adapter;
    if (abortAll) await this.call(abortAll.path, JSON.stringify(abortAll.body), GET_TIMEOUT_MS, signal);
  }

  /** The smallest real request. Health checks read a flag, and stay green when the engine hangs. */
  async complete({ model, extraFields }: Target, timeoutMs: number, signal: AbortSignal): Promise<Reply> {
    const body = {
      model,
      prompt: [11, 12, 13],
      max_tokens: 1,
      temperature: 0,
      ignore_eos: true,
      stream: true,
      ...extraFields,
    };
    const reply = await this.call('/v1/completions', JSON.stringify(body), timeoutMs, signal);
    const isCompletion = /"choices"/.test(reply.body) && !/"error"\s*:\s*[{"]/.test(reply.body);
    return reply.status === 200 && !isCompletion ? { ...reply, status: 'broken' } : reply;
  }

  private async call(
    path: string,
    body: string | null,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<Reply> {
    signal.throwIfAborted();
    const cancel = new AbortController();
    const abort = (): void => cancel.abort();
    const timer = setTimeout(abort, timeoutMs);
    signal.addEventListener('abort', abort);
    try {
      const response = await this.send(path, body, cancel.signal);
      return { status: response.statusCode ?? 'broken', body: await text(response) };
    } catch (error) {
      signal.throwIfAborted();
      if (cancel.signal.aborted) return { status: 'timeout', body: '' };
      const refused = (error as NodeJS.ErrnoException).code === 'ECONNREFUSED';
      return { status: refused ? 'refused' : 'broken', body: messageOf(error) };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
  }

  private send(path: string, body: string | null, signal: AbortSignal): Promise<IncomingMessage> {
    const headers = {
      ...(body !== null && { 'content-type': 'application/json' }),
      ...authorization(this.apiKey),
    };
    return new Promise((resolve, reject) => {
      // A connection of its own each time, so that a refusal tells that the engine is gone.
      request(
        this.url + path,
        { method: body === null ? 'GET' : 'POST', headers, signal, agent: false },
        resolve,
      )
        .on('error', reject)
        .end(body ?? undefined);
    });
  }
}

export function describeReply({ status, body }: Reply): string {
  const detail = body.replace(/\s+/g, ' ').trim();
  return typeof status === 'number' ? `HTTP ${status} ${detail}`.trim() : detail || status;
}
