import type { Agent, IncomingMessage, RequestOptions } from 'node:http';
import { urlToHttpOptions } from 'node:url';
import { RedlineError } from '../support/errors.js';
import type { RequestRecord } from '../workload/types.js';
import { authorization, connectionFault, readBody, transportFor } from './http.js';
import { errorMessage, type Packing, Reply } from './reply.js';
import type { Target } from './target.js';

const MAX_ERROR_BODY_CHARACTERS = 65_536;
const MAX_MESSAGE_CHARACTERS = 300;
/** This machine ran out of descriptors, ports or memory, which says nothing about the engine. */
const OWN_FAULTS = ['EMFILE', 'ENFILE', 'EADDRNOTAVAIL', 'ENOBUFS', 'ENOMEM'];
const RESETS = ['ECONNRESET', 'EPIPE'];

/** Streams completions from one endpoint into their records. It never queues: each request has a socket at once. */
export class CompletionClient {
  /** A connection was refused: nothing listens there any longer. */
  refused = false;
  /** A fault of this machine, after which its measurements cannot be trusted. */
  fault: RedlineError | null = null;
  /** The requests that were sent twice. */
  readonly retried = new Set<RequestRecord>();

  private readonly transport: ReturnType<typeof transportFor>;
  private readonly options: RequestOptions;
  private readonly pooled: Agent;
  private readonly fresh: Agent;
  private readonly packing: Packing = { tokens: 0, events: 0 };
  private connectionBroke = false;
  private closed = false;

  constructor(
    private readonly target: Target,
    private readonly now: () => number,
  ) {
    this.transport = transportFor(target.url);
    this.pooled = new this.transport.Agent({ keepAlive: target.keepAlive });
    this.fresh = new this.transport.Agent({ keepAlive: false });
    this.options = {
      ...urlToHttpOptions(new URL(`${target.url}/v1/completions`)),
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        accept: 'text/event-stream',
        ...authorization(target.apiKey),
      },
    };
  }

  /** Resolves once the reply has ended, well or badly, or has been cut off by `close`. */
  send(record: RequestRecord, body: Buffer): Promise<void> {
    return new Promise((resolve) => {
      record.sentMs = this.now();
      const reply = new Reply(record, this.packing, (error) => {
        record.error = error && this.presentable(error);
        resolve();
      });
      const onBreak = (error: NodeJS.ErrnoException) => {
        if (this.closed || record.finished) return resolve();
        this.noteBreak(error);
        reply.fail(`the connection broke: ${error.message || error.code}`);
      };
      this.attempt({ record, reply, onBreak }, body, this.pooled);
    });
  }

  /** Whether the server has gone. A death that only cut the last replies short was never met as a refusal. */
  async isServerGone(): Promise<boolean> {
    return (
      this.refused || (this.connectionBroke && (await connectionFault(this.target.url)) === 'ECONNREFUSED')
    );
  }

  /** Closes every socket, which makes the engine abort its work. Open records stay as they are. */
  close(): void {
    this.closed = true;
    this.pooled.destroy();
    this.fresh.destroy();
  }

  private attempt(exchange: Exchange, body: Buffer | null, agent: Agent): void {
    const request = this.transport.request({ ...this.options, agent }, (response) => {
      // There is no second attempt from here on, and a long reply should not hold its prompt in memory.
      body = null;
      this.read(response, exchange);
    });
    request.on('error', (error: NodeJS.ErrnoException) => {
      // The server closed an idle connection just as it was reused, so it never saw this request.
      const stale = body && request.reusedSocket && RESETS.includes(error.code ?? '');
      if (!stale || this.closed) return exchange.onBreak(error);
      this.retried.add(exchange.record);
      this.attempt(exchange, body, this.fresh);
    });
    request.end(body);
  }

  private read(response: IncomingMessage, { reply, onBreak }: Exchange): void {
    if (response.statusCode !== 200) {
      void readBody(response, MAX_ERROR_BODY_CHARACTERS).then((body) =>
        reply.fail(`HTTP ${response.statusCode}: ${errorMessage(body) || response.statusMessage}`),
      );
      return;
    }
    response.setEncoding('utf8');
    response.on('data', (text: string) => reply.feed(text, this.now()));
    response.on('end', () => reply.end());
    response.on('error', onBreak);
  }

  private noteBreak({ code = '' }: NodeJS.ErrnoException): void {
    this.connectionBroke = true;
    if (code === 'ECONNREFUSED') this.refused = true;
    if (OWN_FAULTS.includes(code)) {
      this.fault = new RedlineError(
        `This machine could not open another connection (${code}).`,
        'Each request in flight needs one. Raise the limit on open files (ulimit -n), or lower the load.',
      );
    }
  }

  /** Messages are stored and printed, and a server may quote the key that it refused. */
  private presentable(message: string): string {
    const { apiKey } = this.target;
    const redacted = apiKey ? message.replaceAll(apiKey, '[redacted]') : message;
    return redacted
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .slice(0, MAX_MESSAGE_CHARACTERS);
  }
}

interface Exchange {
  record: RequestRecord;
  reply: Reply;
  onBreak: (error: NodeJS.ErrnoException) => void;
}
