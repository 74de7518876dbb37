import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { builtFile } from '../../src/system/paths.js';

const BYTES = 1e9;
const REPORT_PEAK = `process.on('exit', () => require('fs').writeFileSync(__filename + '.kib', String(process.resourceUsage().maxRSS)))`;

/** The rows of each minute of a trace. */
export const LARGE_TRACES: Record<string, (minute: number) => string> = {
  // As in the week-long Azure files: 25 million short rows.
  azure(minute) {
    const opening = new Date(Date.UTC(2024, 4, 10, 0, minute)).toISOString().slice(0, 17).replace('T', ' ');
    return (
      (minute === 0 ? 'TIMESTAMP,ContextTokens,GeneratedTokens\r\n' : '') +
      AZURE_MINUTE.replaceAll('@', opening)
    );
  },
  mooncake: (minute) =>
    lines(600, (i) => {
      const hash_ids = Array.from({ length: 24 }, (_, k) => k && (minute * 600 + i) * 24 + k);
      return `${JSON.stringify({ timestamp: minute * 60_000 + i * 99, input_length: 12_000, output_length: 1 + i, hash_ids })}\n`;
    }),
};

const AZURE_MINUTE = lines(
  2400,
  (i) => `@${(i * 0.024_991).toFixed(6).padStart(9, '0')}+00:00,${100 + i},${1 + (i % 300)}\r\n`,
);

function lines(count: number, line: (index: number) => string): string {
  return Array.from({ length: count }, (_, index) => line(index)).join('');
}

/** Writes a gigabyte, and runs `redline trace` on it with nothing cached: five windows after a check of every row. */
export async function windowLargeTrace(rowsOf: (minute: number) => string, folder: string) {
  const [path, preload] = [join(folder, 'large-trace'), join(folder, 'peak.cjs')];
  writeFileSync(preload, REPORT_PEAK);
  function* minutes(): Iterable<string> {
    for (let minute = 0, bytes = 0; bytes < BYTES; minute++) {
      const rows = rowsOf(minute);
      bytes += rows.length;
      yield rows;
    }
  }
  await writeFile(path, minutes());
  try {
    const startMs = performance.now();
    const args = ['--require', preload, builtFile('cli/main.js'), 'trace', path, '--json'];
    const output = execFileSync(process.execPath, args, { env: { ...process.env, XDG_CACHE_HOME: folder } });
    const seconds = (performance.now() - startMs) / 1000;
    const megabytes = (1024 * Number(readFileSync(`${preload}.kib`, 'utf8'))) / 1e6;
    return { requests: JSON.parse(String(output)).requests as number, seconds, megabytes };
  } finally {
    rmSync(path);
  }
}
