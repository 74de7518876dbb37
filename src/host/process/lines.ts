export const MAX_LINE_CHARS = 16_384;

/** Cuts a program's output into non-empty lines of bounded length, with secrets hidden. */
export class LineSplitter {
  private line = '';
  private readonly secrets: RegExp | null;
  private readonly longestSecret: number;

  constructor(
    secrets: string[],
    private readonly onLine: (line: string) => void,
  ) {
    // A secret of several lines is hidden line by line. Longest first, as one may begin with another.
    const parts = secrets.flatMap((secret) => secret.split(/[\r\n]/)).map((part) => part.trim());
    const hidden = parts.filter(Boolean).sort((a, b) => b.length - a.length);
    this.secrets = hidden.length > 0 ? new RegExp(hidden.map(escapeRegExp).join('|'), 'g') : null;
    this.longestSecret = hidden[0]?.length ?? 0;
  }

  write(text: string): void {
    // Progress bars end their lines with carriage returns alone.
    text.split(/[\r\n]/).forEach((piece, i) => {
      if (i > 0) this.endLine();
      this.line += piece.slice(0, MAX_LINE_CHARS + 1 - this.line.length);
    });
  }

  endLine(): void {
    let line = this.secrets ? this.line.replace(this.secrets, '[redacted]') : this.line;
    // The cut may have left the start of a secret at the end.
    if (this.line.length > MAX_LINE_CHARS) line = `${line.slice(0, -this.longestSecret - 1)} [cut]`;
    this.line = '';
    if (line !== '') this.onLine(line);
  }
}

function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
