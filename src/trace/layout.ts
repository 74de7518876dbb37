import type { Fields } from './fields.js';
import type { TraceFormat } from './formats/format.js';

/** How the lines of one file hold its rows. */
export interface Layout {
  format: TraceFormat;
  /** Titles and the header. */
  linesBeforeRows: number;
  /** Whether the text opens a value that goes on in the next line, or closes such a value. */
  togglesQuote(text: string): boolean;
  /** Null where the text holds no request, which it reports unless that is harmless. */
  fields(text: string, report: (message: string) => void): Fields | null;
}
