import { StringDecoder } from 'node:string_decoder';

const MAX_HEAD_BYTES = 65_536;
const LF = 0x0a;

export interface ResponseListener {
  head(status: number, reason: string): void;
  text(text: string): void;
  end(): void;
}

/**
 * Reads one HTTP/1.1 response from a socket's bytes, split anywhere. Every token is a read of its own, and
 * `node:http` spends more on each than all the rest of a probe does.
 */
export class ResponseReader {
  /** It has ended, and the connection may carry another. */
  reusable = false;

  private state: 'head' | 'size' | 'extension' | 'body' | 'body_end' | 'trailer' | 'done' = 'head';
  private lines: string[] = [];
  private line = '';
  private headBytes = 0;
  private chunked = false;
  private keepsAlive = false;
  /** Of the chunk or the body. Infinity for a body that ends with its connection. */
  private bytesLeft = 0;
  private sizeDigits = 0;
  private decoder: StringDecoder | null = null;

  constructor(private readonly listener: ResponseListener) {}

  /** Throws if the bytes are no HTTP. It keeps no reference to them. */
  feed(bytes: Buffer, length: number): void {
    for (let at = 0; at < length;) {
      if (this.state === 'body') at = this.readBody(bytes, at, Math.min(length, at + this.bytesLeft));
      else if (this.state === 'size') this.readSize(bytes[at++]!);
      else if (this.state === 'head' || this.state === 'trailer') at = this.readLine(bytes, at, length);
      else if (this.state === 'done') return void (this.reusable = false);
      else if (bytes[at++] === LF) this.state = this.state === 'body_end' ? 'size' : this.chunkState();
    }
  }

  /** The server has closed the connection. */
  close(): void {
    if (this.state === 'body' && this.bytesLeft === Infinity) this.end();
  }

  private readBody(bytes: Buffer, from: number, to: number): number {
    // A decoder is needed only while a character may be split.
    if (bytes[to - 1]! >= 0x80) this.decoder ??= new StringDecoder();
    const text = this.decoder
      ? this.decoder.write(bytes.subarray(from, to))
      : bytes.toString('utf8', from, to);
    this.listener.text(text);
    this.bytesLeft -= to - from;
    if (this.bytesLeft > 0) return to;
    if (this.chunked) this.state = 'body_end';
    else this.end();
    return to;
  }

  private readSize(byte: number): void {
    const digit = hexDigit(byte);
    if (digit >= 0) {
      this.bytesLeft = this.bytesLeft * 16 + digit;
      this.sizeDigits++;
      return;
    }
    if (this.sizeDigits === 0) throw new Error('a chunk of the response has no size');
    this.sizeDigits = 0;
    this.state = byte === LF ? this.chunkState() : 'extension';
  }

  private chunkState(): 'body' | 'trailer' {
    return this.bytesLeft > 0 ? 'body' : 'trailer';
  }

  private readLine(bytes: Buffer, from: number, length: number): number {
    let to = from;
    while (to < length && bytes[to] !== LF) to++;
    this.line += bytes.toString('latin1', from, to);
    this.headBytes += to - from + 1;
    if (this.headBytes > MAX_HEAD_BYTES) throw new Error('the headers of the response are too large');
    if (to === length) return to;
    const line = this.line.trim();
    this.line = '';
    if (line !== '') this.lines.push(line);
    else if (this.state === 'head') this.readHead(this.lines.splice(0));
    else this.end();
    return to + 1;
  }

  private readHead([first = '', ...fields]: string[]): void {
    const [, minor, status, reason = ''] = /^HTTP\/1\.([01]) (\d{3}) ?(.*)$/.exec(first) ?? [];
    if (!status) throw new Error('the response is not HTTP/1.1');
    if (status.startsWith('1')) return;
    const headers = fields.join('\n');
    const length = /^content-length:\s*(\d+)$/im.exec(headers)?.[1];
    this.chunked = /^transfer-encoding:.*chunked$/im.test(headers);
    this.bytesLeft = this.chunked || status === '204' ? 0 : Number(length ?? Infinity);
    this.keepsAlive = minor === '1' && this.bytesLeft < Infinity && !/^connection:.*close/im.test(headers);
    this.state = this.chunked ? 'size' : 'body';
    this.listener.head(Number(status), reason);
    if (!this.chunked && this.bytesLeft === 0) this.end();
  }

  private end(): void {
    this.state = 'done';
    this.reusable = this.keepsAlive;
    this.listener.end();
  }
}

function hexDigit(byte: number): number {
  if (byte >= 0x30 && byte <= 0x39) return byte - 0x30;
  const lower = byte | 0x20;
  return lower >= 0x61 && lower <= 0x66 ? lower - 0x57 : -1;
}
