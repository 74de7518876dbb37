import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { builtFile } from '../../src/system/paths.js';

/** Starts a program and gathers its output. `ended` resolves with its exit code and all that it printed. */
export function start(program, args, { env = {}, cwd = undefined } = {}) {
  const child = spawn(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (output.stdout += chunk));
  child.stderr.on('data', (chunk) => (output.stderr += chunk));
  const ended = new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code) => resolve({ code, ...output }));
  });
  return { child, output, ended };
}

export function startRedline(args, options = {}) {
  return start(process.execPath, [builtFile('cli/main.js'), ...args], options);
}

/** Runs the built `redline` program to its end. */
export function redline(args, options = {}) {
  return startRedline(args, options).ended;
}

/** Polls until `check` gives something truthy, and returns that. */
export async function eventually(check, timeoutMs = 30_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Still false after ${timeoutMs} ms: ${check}`);
    await sleep(100);
  }
}
