import { InvalidArgumentError } from 'commander';

export const EXIT = { done: 0, broke: 1, badInput: 2, no: 3, interrupted: 130 } as const;

/** Prints a command's result on stdout: as JSON for `--json`, otherwise as text. */
export function printResult(options: { json?: boolean }, result: unknown, render: () => string): void {
  process.stdout.write(`${options.json ? JSON.stringify(result, null, 2) : render()}\n`);
}

export function positiveNumber(text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new InvalidArgumentError('Expected a number above zero.');
  return value;
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

/** Gathers an option that may be repeated. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
