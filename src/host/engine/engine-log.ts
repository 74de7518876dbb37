import { stripVTControlCharacters } from 'node:util';
import type { EngineAdapter } from '../../engines/adapter.js';
import type { Args } from '../../spec/schema.js';
import type { Failure, FailureKind } from '../../study/trial.js';

const LINES_AROUND_CAUSE = 2;
const TAIL_LINES = 8;
const MAX_LINE_CHARS = 500;
const MAX_CHANGES = 8;

/** What a shell prints when a signal ends the program that it ran. */
const SHELL_REPORT = /^(\S+: line \d+: +\d+ )?(Killed|Aborted|Segmentation fault|Bus error)($| {2}| \(core)/;
/** The last line of a Python traceback. */
const EXCEPTION = /\b[A-Z]\w*(Error|Exception)(: |$)/;

/** A line, with those around it. */
interface Excerpt {
  line: string;
  lines: string[];
  linesToCome: number;
}

/** Reads an engine's output as it comes, and keeps only what explains a failure. */
export class EngineLog {
  kvCapacityTokens: number | null = null;
  /** The engine has said that it is dead. */
  announcedDeath = false;
  /** When the last line came, if it reports a fault. */
  endsInFaultSince: number | null = null;
  /** The settings that the engine has said it runs with. */
  readonly settings: Args = {};
  /** By the words that matched, as every rank repeats them. */
  readonly changes = new Map<string, string>();
  private readonly tail: string[] = [];
  private cause: (Excerpt & { kind: FailureKind }) | null = null;
  private exception: Excerpt | null = null;

  constructor(private readonly adapter: EngineAdapter) {}

  get namesFault(): boolean {
    return (this.cause ?? this.exception) !== null;
  }

  get lastLine(): string {
    return this.tail.at(-1) ?? '';
  }

  add(raw: string): void {
    const whole = stripVTControlCharacters(raw).trimEnd();
    if (whole === '') return;
    const line = whole.slice(0, MAX_LINE_CHARS);
    for (const excerpt of [this.cause, this.exception]) {
      if (excerpt && excerpt.linesToCome-- > 0) excerpt.lines.push(line);
    }
    const sign = this.cause
      ? undefined
      : this.adapter.failureSigns.find(({ pattern }) => pattern.test(whole));
    if (sign) this.cause = { kind: sign.kind, ...this.excerpt(line) };
    const isException = EXCEPTION.test(whole) && !/\b(INFO|WARNING)\b/.test(whole);
    if (isException) this.exception ??= this.excerpt(line);
    this.endsInFaultSince = sign || isException ? performance.now() : null;
    this.announcedDeath ||= this.adapter.deathSign.test(whole) || SHELL_REPORT.test(whole);
    this.kvCapacityTokens = this.adapter.kvCapacityTokens(whole) ?? this.kvCapacityTokens;
    this.noteSettings(whole);
    if (this.tail.push(line) > TAIL_LINES) this.tail.shift();
  }

  forgetCauses(): void {
    this.cause = this.exception = this.endsInFaultSince = null;
  }

  /**
   * The failure that the first cause in the log names: what follows a cause only wraps it.
   * With no known cause, it is of `kind`. `event` says what was seen from outside.
   */
  explain(kind: FailureKind, event: string): Failure {
    const excerpt = this.cause ?? this.exception;
    return {
      // An engine that is still loading has outlived whatever it logged.
      kind: kind === 'ready_timeout' ? kind : (this.cause?.kind ?? kind),
      message: excerpt ? `${event}: ${excerpt.line.trim()}` : event,
      log_lines: [...(excerpt?.lines ?? this.tail)],
    };
  }

  private noteSettings(line: string): void {
    const { readBack } = this.adapter;
    Object.assign(this.settings, readBack.inLog?.(line));
    const words = readBack.changeSign.exec(line)?.[0];
    if (words && !this.changes.has(words) && this.changes.size < MAX_CHANGES) {
      this.changes.set(words, line.slice(0, MAX_LINE_CHARS));
    }
  }

  private excerpt(line: string): Excerpt {
    return { line, lines: [...this.tail.slice(-LINES_AROUND_CAUSE), line], linesToCome: LINES_AROUND_CAUSE };
  }
}
