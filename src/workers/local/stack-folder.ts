import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { WorkerOptions } from '../start.js';
import { isAlive, type ProcessIdentity } from './process-identity.js';

export const LOCAL_NAMESPACE = 'default';

export interface StackOptions extends Pick<WorkerOptions, 'metricsAddress'> {
  hosts: NonNullable<WorkerOptions['hosts']>;
}

export interface Ports {
  server: number;
  ui: number;
}

/** `stack.json`: what the process that owns the stack says of it. */
export interface Publication {
  owner: ProcessIdentity;
  options: StackOptions;
  /** Kept for the next start, so that bookmarks and scripts go on working. */
  ports: Ports;
  /** Null while the stack starts or stops. */
  serving: { address: string; ui_url: string | null } | null;
}

export type ServingStack = Publication & { serving: NonNullable<Publication['serving']> };

/**
 * `<store>/.stack/`, through which the stack and the commands that use it find each other.
 *
 * The stack runs while a live process holds it. Each `run` is a holder; a background stack holds itself.
 */
export class StackFolder {
  readonly storeDir: string;
  readonly dir: string;
  readonly logPath: string;
  private readonly publicationPath: string;
  private readonly holdersDir: string;

  constructor(storeDir: string) {
    this.storeDir = resolve(storeDir);
    this.dir = join(this.storeDir, '.stack');
    this.logPath = join(this.dir, 'stack.log');
    this.publicationPath = join(this.dir, 'stack.json');
    this.holdersDir = join(this.dir, 'holders');
  }

  create(): void {
    mkdirSync(this.holdersDir, { recursive: true });
    chmodSync(this.dir, 0o700);
  }

  publish(publication: Publication): void {
    writeFileAtomic.sync(this.publicationPath, JSON.stringify(publication, null, 2));
  }

  /** What the last owner published, even if it has ended. */
  lastPublication(): Publication | null {
    try {
      return JSON.parse(readFileSync(this.publicationPath, 'utf8')) as Publication;
    } catch {
      return null;
    }
  }

  /** What the owner published, if it is still alive. */
  publication(): Publication | null {
    const last = this.lastPublication();
    return last?.owner && isAlive(last.owner) ? last : null;
  }

  hold(holder: ProcessIdentity): void {
    this.create();
    writeFileSync(this.holderPath(holder), '');
  }

  release(holder: ProcessIdentity): void {
    rmSync(this.holderPath(holder), { force: true });
  }

  isHeldBy(holder: ProcessIdentity): boolean {
    return existsSync(this.holderPath(holder));
  }

  /** The live holders. Those that were killed are forgotten on the way. */
  holders(): ProcessIdentity[] {
    const names = existsSync(this.holdersDir) ? readdirSync(this.holdersDir) : [];
    return names.flatMap((name) => {
      const [pid, born = null] = name.split('@');
      const holder = { pid: Number(pid), born };
      if (isAlive(holder)) return [holder];
      this.release(holder);
      return [];
    });
  }

  private holderPath({ pid, born }: ProcessIdentity): string {
    return join(this.holdersDir, `${pid}@${born}`);
  }
}
