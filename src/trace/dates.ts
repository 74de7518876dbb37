const MAX_LENGTH = 64;
const DATE_TIME =
  /^(.+?)[T ,]+(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?$/di;
const SECONDS = /^[0-5]\d(\.\d{1,9})?$/;
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /;
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

/** Seconds since 1970, or why the text is no time. */
export type ParsedTime = number | 'ambiguous' | 'invalid';

/** Thousands of rows in a row differ only in their seconds: what stands around those, and that minute's start. */
let lastMinute = { before: '\0', after: '', startS: NaN };

/** Reads a date and time, as UTC unless it names an offset. `Date.parse` would guess, and take local time. */
export function parseDateTime(text: string): ParsedTime {
  const { before, after, startS } = lastMinute;
  if (text.slice(0, before.length) === before && text.endsWith(after)) {
    const seconds = text.slice(before.length, text.length - after.length);
    if (SECONDS.test(seconds)) return startS + Number(seconds);
  }
  const match = text.length <= MAX_LENGTH ? DATE_TIME.exec(text) : null;
  if (!match) return 'invalid';
  const [, day = '', hour, minute, second = '0', half, sign, zoneHours = 0, zoneMinutes = 0] = match;
  const dayS = parseDay(day);
  if (typeof dayS !== 'number') return dayS;

  const [hours, minutes, seconds] = [Number(hour), Number(minute), Number(second.replace(',', '.'))];
  if (hours > (half ? 12 : 23) || minutes > 59 || seconds >= 61) return 'invalid';
  const hourOfDay = half ? (hours % 12) + (half.toUpperCase() === 'PM' ? 12 : 0) : hours;
  const offsetMinutes = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  const minuteS = dayS + (hourOfDay * 60 + minutes - offsetMinutes) * 60;
  const place = match.indices![4];
  if (place) lastMinute = { before: text.slice(0, place[0]), after: text.slice(place[1]), startS: minuteS };
  return minuteS + seconds;
}

function parseDay(text: string): ParsedTime {
  const parts = text
    .toLowerCase()
    .replace(WEEKDAY, '')
    .split(/[-/., ]+/);
  if (parts.length !== 3) return 'invalid';
  const [first, second, third] = parts as [string, string, string];
  if (/^\d{4}$/.test(first)) return dayStart(first, second, third);
  const dayFirst = dayStart(third, second, first);
  // Nobody puts the month first between dots.
  const monthFirst = /^\d+\./.test(text) ? 'invalid' : dayStart(third, first, second);
  if (dayFirst === 'invalid') return monthFirst;
  return monthFirst === 'invalid' || monthFirst === dayFirst ? dayFirst : 'ambiguous';
}

function dayStart(year: string, month: string, day: string): ParsedTime {
  if (!/^(\d\d){1,2}$/.test(year) || !/^\d\d?$/.test(day)) return 'invalid';
  const monthIndex = /^\d\d?$/.test(month) ? Number(month) - 1 : MONTHS.indexOf(month.slice(0, 3));
  const date = new Date(Date.UTC(Number(year.padStart(4, '20')), monthIndex, Number(day)));
  return date.getUTCMonth() === monthIndex ? date.getTime() / 1000 : 'invalid';
}
