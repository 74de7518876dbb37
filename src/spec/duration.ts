import { z } from 'zod';

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600, d: 86_400 };
const PART = /(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d)\s*/g;

/** Seconds in `90`, `90s`, `1.5m` or `1h 30m`; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const spelled = text.trim().toLowerCase();
  if (/^\d+(\.\d+)?$/.test(spelled)) return Number(spelled);
  let seconds = 0;
  const rest = spelled.replace(PART, (_, amount: string, unit: string) => {
    seconds += Number(amount) * (UNIT_SECONDS[unit] ?? NaN);
    return '';
  });
  return spelled !== '' && rest === '' ? seconds : undefined;
}

const EXPECTED = 'expected a duration such as 600s, 10m or 2h';

/** A length of time, parsed to seconds. A bare number is seconds, so a parsed spec parses again unchanged. */
export const duration = z.union([z.number(), z.string()], EXPECTED).transform((value, context) => {
  const seconds = parseDuration(String(value));
  if (seconds === undefined) context.addIssue(`${EXPECTED}, not "${value}"`);
  return seconds ?? z.NEVER;
});

export const positiveDuration = duration.refine((seconds) => seconds > 0, 'must be longer than zero');
