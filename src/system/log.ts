import { destination, pino } from 'pino';

/** The process's log: JSON lines on stderr, as stdout is for results. */
export const log = pino({ level: process.env.REDLINE_LOG_LEVEL ?? 'info' }, destination(2));
