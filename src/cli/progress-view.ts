import { type AnySnapshot, narrate } from '../report/matrix-progress.js';
import { liveText, waitingText } from '../report/progress.js';
import { plain } from '../report/text.js';

export interface ProgressView {
  show(snapshot: AnySnapshot): void;
  /** Leaves the screen ready for what is printed next. */
  close(): void;
}

type Output = Pick<NodeJS.WriteStream, 'write' | 'isTTY' | 'columns' | 'rows'>;

export function progressView(output: Output = process.stderr): ProgressView {
  return output.isTTY && process.env.TERM !== 'dumb' ? new LiveTable(output) : new EventLines(output);
}

export function wantsColor(output: Output): boolean {
  return Boolean(output.isTTY) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
}

// With wrapping off, a line takes one row whatever its characters' widths, so the rows to erase can be counted.
const WRAP_OFF = '\x1b[?7l';
const WRAP_ON = '\x1b[?7h';

/** For a terminal: one table, redrawn in place. */
class LiveTable implements ProgressView {
  private rowsDrawn = 0;

  constructor(private readonly output: Output) {}

  show(snapshot: AnySnapshot): void {
    const lines = narrate(snapshot).lines(Math.max(1, (this.output.rows || 24) - 1));
    const fitted = lines.map((line) => `${[...line].slice(0, this.output.columns || 80).join('')}\n`);
    this.output.write(`${this.eraser()}${WRAP_OFF}${fitted.join('')}${WRAP_ON}`);
    this.rowsDrawn = lines.length;
  }

  close(): void {
    this.output.write(this.eraser());
    this.rowsDrawn = 0;
  }

  private eraser(): string {
    return this.rowsDrawn > 0 ? `\x1b[${this.rowsDrawn}F\x1b[J` : '';
  }
}

const LOG_LINE_EVERY_MS = 10_000;
const PROBE_EVERY_MS = 60_000;

/** For a pipe or a file: one line for each event, and now and then a sign of life. */
class EventLines implements ProgressView {
  private readonly shown = new Set<string>();
  private readonly latest = new Map<string, { text: string; atMs: number }>();

  constructor(private readonly output: Output) {}

  show(snapshot: AnySnapshot): void {
    const narration = narrate(snapshot);
    for (const { key, lines } of narration.events()) {
      if (!this.shown.has(key)) lines.forEach((line) => this.print(line));
      this.shown.add(key);
    }
    const { name, result, waitingFor, live } = snapshot;
    this.printChange('waiting', waitingFor ? `${name}: ${waitingText(waitingFor)}` : '');
    if (result?.status !== 'running') return;

    const ended = result.trials.filter(({ outcome }) => outcome !== null).length;
    this.printChange(
      `headline ${ended} ${'paused' in result && result.paused}`,
      narration.headline,
      Infinity,
    );
    for (const { id, phase, outcome } of result.trials) {
      if (outcome !== null || phase === null) continue;
      this.printChange(`phase ${id}`, `trial ${id}: ${phase}`);
      const detail = live[id];
      if (!detail) continue;
      const everyMs = 'last_line' in detail ? LOG_LINE_EVERY_MS : PROBE_EVERY_MS;
      this.printChange(`live ${id} ${phase}`, `trial ${id}:   ${liveText(detail)}`, everyMs);
    }
  }

  close(): void {}

  private printChange(topic: string, text: string, everyMs = 0): void {
    const last = this.latest.get(topic);
    if (last && (last.text === text || Date.now() - last.atMs < everyMs)) return;
    this.latest.set(topic, { text, atMs: Date.now() });
    if (text) this.print(text);
  }

  private print(line: string): void {
    this.output.write(`${plain(line)}\n`);
  }
}
