import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { EXIT } from '../../src/cli/command.js';
import { builtFile } from '../../src/system/paths.js';
import { lightTrace } from '../support/light-trace.js';
import type { Running } from '../support/processes.js';
import type { Testbed } from '../support/testbed.js';

const WITNESS = fileURLToPath(new URL('witness.js', import.meta.url));
const AGAIN_AFTER_MS = 1500;

/** Plays the users: each runs `redline run` on a study, and runs it again until it gives an answer. */
export class Studies {
  readonly names: string[] = [];
  readonly commands = new Set<Running>();
  private readonly trace: string;
  private abandoned = false;

  constructor(
    private readonly bed: Testbed,
    private readonly search: { seed: number; max_trials: number },
  ) {
    this.trace = lightTrace(bed.dir, 2, 10);
  }

  /** One study after another, for as long as `wantsMore`. */
  async runWhile(wantsMore: () => boolean): Promise<void> {
    while (wantsMore()) {
      const name = `study-${this.names.length + 1}`;
      this.names.push(name);
      const file = join(this.bed.dir, `${name}.json`);
      writeFileSync(file, JSON.stringify(this.spec(name)));
      while (!this.abandoned && !(await this.run(name, file))) await sleep(AGAIN_AFTER_MS);
    }
  }

  abandon(): void {
    this.abandoned = true;
    for (const { child } of this.commands) child.kill('SIGKILL');
  }

  private async run(name: string, file: string): Promise<boolean> {
    const command = this.bed.redline(name, ['run', file, '--store', this.bed.folder('client')]);
    this.commands.add(command);
    const code = await command.ended;
    this.commands.delete(command);
    return code === EXIT.done || code === EXIT.no;
  }

  /** So few sequences at once that a few dozen requests a second overload the engine. */
  private spec(name: string): object {
    return {
      name,
      model: { id: `model-of-${name}` },
      engine: {
        kind: 'sim',
        command: [process.execPath, '--import', WITNESS, builtFile('sim/main.js')],
        args: { 'max-num-seqs': 1 },
        env: { WITNESS_FOLDER: this.bed.folder('witness') },
        ready_timeout: '30s',
      },
      trace: { path: this.trace, window: 'all' },
      slo: { ttft_ms: 400, pass_rate: 0.9 },
      search: {
        ...this.search,
        seed: this.search.seed + this.names.length,
        space: { 'max-num-seqs': [1, 2, 3], 'tensor-parallel-size': [1, 2] },
        sampling_u: [0, 8],
        max_probes: 3,
        confirm: false,
      },
    };
  }
}
