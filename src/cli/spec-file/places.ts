import type { Problem } from '../../support/errors.js';

/** Where each key of a spec was written: a line of its file, or a `--set`. */
export class Places {
  private readonly overrides: string[] = [];

  constructor(
    private readonly file: string,
    private readonly lines: Map<string, number>,
  ) {}

  overridden(key: string): void {
    this.overrides.push(key);
  }

  /** The key of the last `--set` that wrote this key, or that made the map which it names. */
  overrideOf(key: string): string | undefined {
    const isWithin = (inner: string, outer: string): boolean => `${inner}.`.startsWith(`${outer}.`);
    return this.overrides.findLast(
      (set) => isWithin(key, set) || (isWithin(set, key) && !this.lines.has(key)),
    );
  }

  /** The problems with their places: the spec's first, from the top down, then the others as they came. */
  locate(problems: Problem[]): Problem[] {
    const rank = ({ file, line = 0 }: Problem): number =>
      file === this.file ? line : Number.MAX_SAFE_INTEGER;
    return problems.map((problem) => this.placed(problem)).sort((a, b) => rank(a) - rank(b));
  }

  private placed(problem: Problem): Problem {
    const { key, file, line, message } = problem;
    if (key === undefined || line !== undefined) return { ...problem, file: file ?? this.file };
    if (file !== undefined && !key.startsWith('trace.')) return problem;
    // A fault of a file as a whole is cured where the spec names it.
    const worded = { key, message: file === undefined ? message : `${file}: ${message}` };
    // Without its value, which may be a secret.
    const override = this.overrideOf(key);
    if (override) return { ...worded, file: `--set ${override}` };
    return { ...worded, file: this.file, line: this.lineOf(key) };
  }

  /** A missing key is placed at the nearest map around it. */
  private lineOf(key: string): number {
    if (key === '') return 1;
    return this.lines.get(key) ?? this.lineOf(key.slice(0, Math.max(0, key.lastIndexOf('.'))));
  }
}
