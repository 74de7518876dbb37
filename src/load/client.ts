import { validateHeaderValue } from 'node:http';
import { RedlineError } from '../support/errors.js';
import type { RequestRecord } from '../workload/types.js';
import { Connections, type Exchange } from './connections.js';
import { authorization, connectionFault } from './http.js';
import type { BodyWriter } from './prompts.js';
import { errorMessage, type Packing, Reply } from './reply.js';
import type { Target } from './target.js';

const MAX_ERROR_BODY_CHARACTERS = 65_536;
const MAX_MESSAGE_CHARACTERS = 300;
/** This machine ran out of descriptors, ports or memory, which says nothing about the engine. */
const OWN_FAULTS = ['EMFILE', 'ENFILE', 'EADDRNOTAVAIL', 'ENOBUFS', 'ENOMEM'];
/** Linux has about 28,000 ports for the connections to one server. */
const MAX_OPEN = 16_000;
const MAX_UNWRITTEN_BYTES = 512 * 2 ** 20;

/** Streams completions from one endpoint into their records. It never queues: each request has a socket at once. */
export class CompletionClient {
  /** A connection was refused: nothing listens there any longer. */
  refused = false;
  /** A fault of this machine, after which its measurements cannot be trusted. */
  fault: RedlineError | null = null;
  /** The requests that were sent twice. */
  readonly retried = new Set<RequestRecord>();

  private readonly connections: Connections;
  private readonly path: string;
  private readonly headers: string;
  private readonly packing: Packing = { tokens: 0, events: 0 };
  private readMs = 0;
  private open = 0;
  private connectionBroke = false;
  private closed = false;

  /** `onRead` is told the time of each read, as a run of reads holds up the caller's timers. */
  constructor(
    private readonly target: Target,
    private readonly writer: BodyWriter,
    private readonly now: () => number,
    onRead: (nowMs: number) => void = () => {},
  ) {
    const { host, pathname } = new URL(`${target.url}/v1`);
    this.path = pathname;
    this.headers = headerLines({
      host,
      'content-type': 'application/json',
      accept: 'text/event-stream',
      ...authorization(target.apiKey),
    });
    this.connections = new Connections(target.url, target.keepAlive, () => onRead((this.readMs = now())));
  }

  /** Whether another request fits this machine's ports and memory. Only a deep overload fills them. */
  get hasRoom(): boolean {
    return this.open < MAX_OPEN && this.connections.unwrittenBytes < MAX_UNWRITTEN_BYTES;
  }

  /** Calls `onEnd` once the reply has ended, well or badly, or has been cut off by `close`. */
  send(record: RequestRecord, body: Buffer | undefined, onEnd: () => void): void {
    this.open++;
    const reply = new Reply(record, this.packing, (error) => {
      this.open--;
      record.error = error && this.presentable(error, record);
      onEnd();
    });
    this.attempt(record, reply, body ?? this.writer.write(record.plan), onEnd);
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
    this.connections.close();
  }

  private attempt(record: RequestRecord, reply: Reply, body: Buffer, onCut: () => void): void {
    const { plan } = record;
    const line = `POST ${this.path}${plan.text ? '/chat' : ''}/completions HTTP/1.1\r\n`;
    let refusal: { status: number; reason: string; body: string } | null = null;
    const refuse = () =>
      reply.fail(`HTTP ${refusal!.status}: ${errorMessage(refusal!.body) || refusal!.reason}`);
    const exchange: Exchange = {
      head(status, reason) {
        if (status !== 200) refusal = { status, reason, body: '' };
      },
      text: (text) => {
        if (!refusal) reply.feed(text, this.readMs);
        else if (refusal.body.length > MAX_ERROR_BODY_CHARACTERS) refuse();
        else refusal.body += text;
      },
      end: () => (refusal ? refuse() : reply.end()),
      broke: (error, stale) => {
        if (record.finished) return;
        if (this.closed) return onCut();
        if (refusal) return refuse();
        if (stale) {
          // Written anew, so that a request that waits for hours does not hold its prompt in memory.
          this.retried.add(record);
          return this.attempt(record, reply, this.writer.write(plan), onCut);
        }
        this.noteBreak(error);
        reply.fail(`the connection broke: ${error.message || error.code}`);
      },
    };
    record.sentMs ??= this.now();
    const head = line + this.headers + headerLines(this.writer.headers(plan));
    this.connections.send(head, body, exchange, this.retried.has(record));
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

  /** Messages are stored and printed, and a server may quote the key that it refused, or a user's text. */
  private presentable(message: string, { plan }: RequestRecord): string {
    if (plan.text) return withoutQuotes(message);
    const { apiKey } = this.target;
    const redacted = apiKey ? message.replaceAll(apiKey, '[redacted]') : message;
    return redacted
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .slice(0, MAX_MESSAGE_CHARACTERS);
  }
}

/** Our own words come before the first colon. Of the server's, only a known topic is kept. */
function withoutQuotes(message: string): string {
  if (!message.includes(':')) return message;
  const topic = /context (length|size)|chat template/i.exec(message)?.[0].toLowerCase();
  const about = topic ? ` about the ${topic}` : '';
  return `${message.split(':', 1)[0]} (the message${about} is left out, as it may quote the prompt)`;
}

function headerLines(headers: Record<string, string>): string {
  return Object.entries(headers)
    .map(([name, value]) => {
      validateHeaderValue(name, value);
      return `${name}: ${value}\r\n`;
    })
    .join('');
}
