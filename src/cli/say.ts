import { plainLines } from '../report/text.js';

/** Tells the user something that is not a result. */
export function say(text: string): void {
  process.stderr.write(`${plainLines(text)}\n`);
}

export function sayFetching(source: string): void {
  say(`Fetching the temporal program from ${source}, once.`);
}
