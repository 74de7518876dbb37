import { runInKeptThread, runInThread } from '../system/thread.js';

const RUNNING_PAUSE_MS = 30_000;
/** After the end, files that come late arrive in bursts. */
const ENDED_PAUSE_MS = 1000;
/** The pause is at least this many times as long as a drawing, up to a limit. */
const REST_FACTOR = 20;
const LONGEST_PAUSE_MS = 120_000;

export type Draw = (name: string, inBackground: boolean, signal: AbortSignal) => Promise<void>;

interface Report {
  ended: boolean;
  tookMs: number;
  timer?: NodeJS.Timeout;
  drawing?: { abort: AbortController; done: Promise<void> };
}

/** Keeps each `report.html` and `report.md` current, off the event loop. A failure to draw is only logged. */
export class Reports {
  private readonly reports = new Map<string, Report>();

  constructor(
    dir: string,
    private readonly draw: Draw = (name, inBackground, signal) => {
      const job = { module: 'store/draw-reports.js', name: 'drawStored', input: { dir, name, inBackground } };
      // A thread that has lowered its priority cannot raise it again.
      return inBackground ? runInThread(job, { signal }) : runInKeptThread(job, signal);
    },
  ) {}

  /** Asks for a drawing soon. Leave `ended` out for a change to a trial's files. */
  changed(name: string, ended?: boolean): void {
    const report = this.reportOf(name);
    if (ended !== undefined && ended !== report.ended) {
      report.ended = ended;
      cancelTimer(report);
    }
    if (report.timer) return;
    const restMs = Math.min(LONGEST_PAUSE_MS, REST_FACTOR * report.tookMs);
    const pauseMs = report.ended ? ENDED_PAUSE_MS : Math.max(RUNNING_PAUSE_MS, restMs);
    report.timer = setTimeout(() => {
      cancelTimer(report);
      if (report.drawing) this.changed(name);
      else void this.drawNow(name);
    }, pauseMs);
    // A process stays for the last drawing, and for no other.
    if (!report.ended) report.timer.unref();
  }

  /** Takes the place of any drawing that is due or under way. Never rejects. */
  drawNow(name: string): Promise<void> {
    const report = this.reportOf(name);
    cancelTimer(report);
    const earlier = report.drawing;
    earlier?.abort.abort();
    const abort = new AbortController();
    const work = async (): Promise<void> => {
      await earlier?.done;
      const startMs = Date.now();
      try {
        await this.draw(name, !report.ended, abort.signal);
        report.tookMs = Date.now() - startMs;
      } catch (error) {
        if (!abort.signal.aborted) await warn(name, error);
      }
      if (report.drawing?.abort === abort) report.drawing = undefined;
    };
    report.drawing = { abort, done: work() };
    return report.drawing.done;
  }

  private reportOf(name: string): Report {
    if (!this.reports.has(name)) this.reports.set(name, { ended: false, tookMs: 0 });
    return this.reports.get(name)!;
  }
}

function cancelTimer(report: Report): void {
  clearTimeout(report.timer);
  report.timer = undefined;
}

async function warn(name: string, error: unknown): Promise<void> {
  // Every command loads the store, and few need the logger.
  const { log } = await import('../system/log.js');
  log.warn({ name, err: error }, 'could not draw the report; `redline report` tries again');
}
