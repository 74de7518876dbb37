import type { Fields } from './fields.js';
import type { TraceFormat } from './formats/format.js';

/** How a file holds its records. */
export interface Layout {
  format: TraceFormat;
  /** Whether its first records have arrival times. */
  timed: boolean;
  /** Null where records are JSON objects that need not keep to their lines. */
  lines: {
    /** Titles and the header. */
    beforeRows: number;
    /** Whether the text opens a value that goes on in the next line, or closes such a value. */
    togglesQuote(text: string): boolean;
  } | null;
  /** Null where the text holds no request, which it reports unless that is harmless. */
  fields(text: string, report: (message: string) => void): Fields | null;
}
