// npm run bench:load [-- PART...], where a part is redline, vllm, guidellm, aiperf, limits, azure or mooncake.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { figure, table } from '../../src/report/text.js';
import { LARGE_TRACES, windowLargeTrace } from './large-trace.js';
import { measure } from './measure.js';
import { figureIn, PEERS, redline, TOKENIZER, type Tool, type Traffic } from './tools.js';

/** 5,000 tokens a second, so that no tool is short of CPU on two cores. */
const COMPARED = { perSecond: 25, inputTokens: 128, outputTokens: 200, stepMs: 20 };
const [SHORT_S, LONG_S] = [4, 20];
const LATE_MS = 5;
const STREAMS = 10_000;

const LIMITS: { name: string; traffic: Traffic; met: (lagMs: number, streams: number) => boolean }[] = [
  {
    name: `25,000 tokens/s: send lag p99 under ${LATE_MS} ms`,
    traffic: { perSecond: 250, seconds: 8, inputTokens: 128, outputTokens: 100, stepMs: 20 },
    met: (lagMs) => lagMs < LATE_MS,
  },
  {
    name: '10,000 open streams, none lost',
    traffic: { perSecond: 2300, seconds: 6, inputTokens: 128, outputTokens: 11, stepMs: 500 },
    met: (_, streams) => streams >= STREAMS,
  },
  {
    // Of fewer than 100 requests, p99 is the latest.
    name: `100,000-token prompts: no send ${LATE_MS} ms late`,
    traffic: { perSecond: 20, seconds: 4, inputTokens: 100_000, outputTokens: 20, stepMs: 20 },
    met: (lagMs) => lagMs < LATE_MS,
  },
];

const parts = process.argv.slice(2);
const isWanted = (part: string): boolean => parts.length === 0 || parts.includes(part);
const folder = mkdtempSync(join(tmpdir(), 'redline-bench-'));
const print = (rows: string[][]): void => console.log(`${table(rows).join('\n')}\n`);

function verdict(met: boolean): string {
  if (!met) process.exitCode = 1;
  return met ? 'met' : 'MISSED';
}

function canRun({ name, program }: Tool): boolean {
  if (!program) console.log(`${name} is missing: put it on PATH, or name it in BENCH_${name.toUpperCase()}.`);
  else if (!TOKENIZER) console.log(`${name} is left out: name a tokenizer in BENCH_TOKENIZER.`);
  return Boolean(program && TOKENIZER);
}

/** What the longer run costs over the shorter has no start-up in it. */
async function costOf(tool: Tool) {
  const short = await measure(tool, { ...COMPARED, seconds: SHORT_S }, folder);
  const long = await measure(tool, { ...COMPARED, seconds: LONG_S }, folder);
  const cpuUs = (1e6 * (long.cpuS - short.cpuS)) / (long.tokens - short.tokens);
  const errorMs = Math.abs(tool.ttftMs(long.dir) - long.ttftMs);
  const runs = [short, long].map(({ cpuS, tokens }) => `${figure(cpuS)} s, ${figure(tokens)} tokens`);
  return { cpuUs, errorMs, row: [tool.name, figure(cpuUs), figure(errorMs), ...runs] };
}

async function compare(): Promise<void> {
  const tools = [redline, ...PEERS].filter(
    (tool) => isWanted(tool.name) && (tool === redline || canRun(tool)),
  );
  if (tools.length === 0) return;
  const costs = [];
  for (const tool of tools) costs.push(await costOf(tool));
  print([['', 'CPU us/token', 'TTFT error ms', 'short run', 'long run'], ...costs.map(({ row }) => row)]);
  const [ours, ...peers] = costs;
  if (tools[0] !== redline || peers.length === 0) return;
  print([
    ["A third of the best peer's CPU", verdict(peers.every(({ cpuUs }) => ours!.cpuUs <= cpuUs / 3))],
    ['The smallest TTFT error', verdict(peers.every(({ errorMs }) => ours!.errorMs < errorMs))],
  ]);
}

async function limits(): Promise<void> {
  const rows = [['', 'requests', 'missed', 'streams', 'lag p50 ms', 'lag p99 ms', 'TTFT error ms', '']];
  for (const { name, traffic, met } of LIMITS) {
    const { dir, peakStreams, ttftMs } = await measure(redline, traffic, folder);
    const reported = (key: string): number => figureIn(join(dir, 'stdout'), key);
    const [missed, lagMs] = [reported('missed'), reported('send_lag_ms.p99')];
    const errorMs = Math.abs(redline.ttftMs(dir) - ttftMs);
    const figures = [reported('requests'), missed, peakStreams, reported('send_lag_ms.p50'), lagMs, errorMs];
    rows.push([name, ...figures.map(figure), verdict(missed === 0 && met(lagMs, peakStreams))]);
  }
  print(rows);
}

async function largeTraces(): Promise<void> {
  const rows = [['1 GB in 30 s and 300 MB', 'requests', 's', 'MB', '']];
  for (const [name, rowsOf] of Object.entries(LARGE_TRACES).filter(([name]) => isWanted(name))) {
    const { requests, seconds, megabytes } = await windowLargeTrace(rowsOf, folder);
    rows.push([
      name,
      ...[requests, seconds, megabytes].map(figure),
      verdict(seconds < 30 && megabytes < 300),
    ]);
  }
  if (rows.length > 1) print(rows);
}

await compare();
if (isWanted('limits')) await limits();
await largeTraces();
rmSync(folder, { recursive: true });
