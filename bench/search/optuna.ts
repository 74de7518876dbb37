import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { FlagValue } from '../../src/spec/schema.js';
import type { Knob, Space } from '../../src/study/config.js';

type Knobs = Record<Knob, FlagValue>;

const HOW_TO_GET =
  'The TPE baseline needs Optuna: run `pip install optuna`, and set PYTHON if python3 is another one.';

/** Optuna's ask and tell, in a Python child that starts when it is first needed. */
export class Optuna {
  private child?: ChildProcessByStdio<Writable, Readable, null>;
  private lines?: AsyncIterator<string>;

  async optimize(
    job: { space: Space; first: Knobs; seed: number; draws: number },
    score: (knobs: Knobs) => number,
  ) {
    this.send(job);
    for (let draw = 0; draw < job.draws; draw++) {
      const line = await this.lines!.next();
      if (line.done) throw new Error(HOW_TO_GET);
      this.send(score(JSON.parse(line.value) as Knobs));
    }
  }

  close(): void {
    this.child?.stdin.end();
  }

  private send(message: unknown): void {
    if (!this.child) {
      const script = fileURLToPath(new URL('tpe.py', import.meta.url));
      this.child = spawn(process.env.PYTHON ?? 'python3', [script], { stdio: ['pipe', 'pipe', 'inherit'] });
      // A child that is missing or dead shows as the end of its output.
      for (const emitter of [this.child, this.child.stdin]) emitter.on('error', () => {});
      this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
    }
    this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }
}
