import { spawnSync } from 'node:child_process';
import { rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Small file systems under the workers' stores, where this account may mount them. */
export class Disks {
  readonly folders: string[];
  private readonly full = new Set<string>();

  constructor(folders: string[]) {
    this.folders = folders.filter(
      (folder) => spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=32m', 'redline-bench', folder]).status === 0,
    );
  }

  withRoom(): string[] {
    return this.folders.filter((folder) => !this.full.has(folder));
  }

  async fill(folder: string, forMs: number): Promise<void> {
    const ballast = join(folder, '.ballast');
    const { blocks, bsize } = statfsSync(folder);
    this.full.add(folder);
    try {
      writeFileSync(ballast, Buffer.alloc((blocks + 1) * bsize));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    }
    await sleep(forMs);
    rmSync(ballast);
    this.full.delete(folder);
  }

  unmount(): void {
    for (const folder of this.folders) spawnSync('umount', ['--lazy', folder]);
  }
}
