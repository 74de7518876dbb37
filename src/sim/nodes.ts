import { connect, createServer, isIP, type Socket } from 'node:net';
import { type Flags, usageError } from './flags.js';
import { die, engineDeath, Fatal, log } from './log.js';

const REDIAL_MS = 100;
/** A rank misses another only when a collective has waited for it. */
const NOTICE_MS = 2000;

/** An engine on several hosts. Node 0 simulates all of it; the others only have to be there. */
export class Nodes {
  readonly isHead: boolean;
  private readonly count: number;
  private readonly master: { host: string; port: number };

  /** It listens on `host` and dials from there, so that only `--host` takes it beyond loopback. */
  constructor(
    flags: Flags,
    private readonly host: string,
  ) {
    this.count = flags.count('nnodes') ?? 1;
    const rank = flags.count('node-rank', 0) ?? 0;
    this.isHead = rank === 0;
    if (rank >= this.count) throw usageError('argument --node-rank: must be below --nnodes');
    if ((flags.isOn('headless') ?? false) === this.isHead)
      throw usageError('argument --headless: is for every node but the first');
    this.master = {
      host: flags.text('master-addr') ?? '127.0.0.1',
      port: flags.count('master-port') ?? 29501,
    };
    if (isIP(this.master.host) === 0) throw usageError('argument --master-addr: give an IP address');
  }

  /** On the head: calls back once every other node has joined. */
  gather(then: () => void): void {
    let missing = this.count - 1;
    if (missing === 0) return then();
    createServer((socket) => {
      dieWith(socket);
      if (--missing === 0) then();
    })
      .on('error', (error) => die(new Fatal([`OSError: ${error.message}`])))
      .listen({ host: this.host, port: this.master.port });
  }

  /** On any other node: dials the head until it answers. */
  join(): void {
    const redial = (): void => void setTimeout(() => this.join(), REDIAL_MS);
    const socket = connect({ ...this.master, localAddress: this.host }, () => {
      dieWith(socket.off('error', redial));
      log(`Joined node 0 at ${this.master.host}`);
    }).on('error', redial);
  }
}

function dieWith(socket: Socket): void {
  const fail = (): void => die(engineDeath('RuntimeError: NCCL error: remote process exited'));
  socket
    .on('error', () => {})
    .on('close', () => setTimeout(fail, NOTICE_MS))
    .resume();
}
