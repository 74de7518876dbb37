import net from 'node:net';
import tls from 'node:tls';
import { addressOf } from './http.js';
import { type ResponseListener, ResponseReader } from './response.js';

const RESETS = ['ECONNRESET', 'EPIPE'];

export interface Exchange extends ResponseListener {
  /** `stale`: the server closed an idle connection just as it was reused, and so never saw the request. */
  broke(error: NodeJS.ErrnoException, stale: boolean): void;
}

interface Connection {
  socket: net.Socket;
  uses: number;
  current: { exchange: Exchange; reader: ResponseReader; heard: boolean; ended: boolean } | null;
}

/** The connections to one server. A request never waits for one: if none is idle, another is opened. */
export class Connections {
  /** Bytes of requests that the server has not taken yet. */
  unwrittenBytes = 0;

  private readonly all = new Set<Connection>();
  private readonly idle: Connection[] = [];
  /** Every socket reads into this, and is done with it before the next read. */
  private readonly buffer = Buffer.allocUnsafe(2 ** 16);
  private readonly address: ReturnType<typeof addressOf>;
  private secureContext: tls.SecureContext | undefined;

  /** `onRead` is called first thing on every read. */
  constructor(
    url: string,
    private readonly keepAlive: boolean,
    private readonly onRead: () => void,
  ) {
    this.address = addressOf(url);
  }

  send(head: string, body: Buffer, exchange: Exchange, fresh: boolean): void {
    const connection = (fresh ? undefined : this.idle.pop()) ?? this.open();
    const reader = new ResponseReader({
      head: (status, reason) => exchange.head(status, reason),
      text: (text) => exchange.text(text),
      end: () => (connection.current!.ended = true),
    });
    connection.current = { exchange, reader, heard: false, ended: false };
    connection.uses++;
    const { socket } = connection;
    const { length } = body;
    this.unwrittenBytes += length;
    socket.cork();
    socket.write(`${head}content-length: ${length}\r\n${this.keepAlive ? '' : 'connection: close\r\n'}\r\n`);
    socket.write(body, () => (this.unwrittenBytes -= length));
    socket.uncork();
  }

  /** Open exchanges break. */
  close(): void {
    for (const connection of this.all) this.drop(connection, new Error('closed'));
  }

  private open(): Connection {
    const { host, port, secure } = this.address;
    const callback = (length: number): boolean => {
      this.read(connection, length);
      return true;
    };
    const options = { host, port, onread: { buffer: this.buffer, callback } };
    const socket = secure
      ? tls.connect({
          ...options,
          servername: net.isIP(host) ? undefined : host,
          secureContext: (this.secureContext ??= tls.createSecureContext()),
        })
      : net.connect(options);
    const connection: Connection = { socket, uses: 0, current: null };
    socket.setNoDelay();
    socket.on('error', (error: Error) => this.drop(connection, error));
    socket.on('end', () => {
      connection.current?.reader.close();
      this.settle(connection);
      this.drop(connection, Object.assign(new Error('the server closed it'), { code: 'ECONNRESET' }));
    });
    this.all.add(connection);
    return connection;
  }

  private read(connection: Connection, length: number): void {
    const { current } = connection;
    if (!current) return this.drop(connection, new Error('the server spoke out of turn'));
    this.onRead();
    current.heard = true;
    try {
      current.reader.feed(this.buffer, length);
    } catch (error) {
      return this.drop(connection, error as Error);
    }
    this.settle(connection);
  }

  /** Frees the connection of a response that has ended, and only then says so, as the next turn may want it. */
  private settle(connection: Connection): void {
    const { current, socket } = connection;
    if (!current?.ended) return;
    connection.current = null;
    if (this.keepAlive && current.reader.reusable && socket.writableLength === 0) this.idle.push(connection);
    else this.drop(connection, new Error('closed'));
    current.exchange.end();
  }

  private drop(connection: Connection, error: NodeJS.ErrnoException): void {
    if (!this.all.delete(connection)) return;
    const { current, socket, uses } = connection;
    connection.current = null;
    socket.destroy();
    if (current)
      return current.exchange.broke(error, uses > 1 && !current.heard && RESETS.includes(error.code ?? ''));
    const at = this.idle.indexOf(connection);
    if (at >= 0) this.idle.splice(at, 1);
  }
}
