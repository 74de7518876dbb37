import { mkdir, readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Target } from '../load/target.js';
import { scoreAtKey, scoreInLine } from '../quality/read-score.js';
import type { EvaluationSpec } from '../spec/sections/quality.js';
import { holdsSecret } from '../spec/secrets.js';
import { InputError } from '../support/errors.js';
import { jsonOrUndefined } from '../support/plain-data.js';
import { hostEnvironment, missingVariables } from './engine/environment.js';
import type { Site } from './site.js';

const MAX_RESULT_BYTES = 64 * 2 ** 20;

/** Runs an evaluation's command against the engine, under its lease, and returns the score that it gives. */
export async function runEvaluation(
  spec: EvaluationSpec,
  endpoint: Target,
  site: Site,
  hooks: { signal: AbortSignal; onLine(line: string): void },
): Promise<number> {
  const fail = (what: string): never => {
    throw new InputError([{ message: `the evaluation ${spec.name} ${what}` }]);
  };
  const missing = missingVariables(spec.env);
  if (missing.length > 0) fail(`needs ${missing.join(', ')}, which this host does not set`);
  // Emptied, so that an earlier attempt's result is never read.
  const outputDir = join(site.folder, `.evaluation-${spec.name}`);
  await rm(outputDir, { recursive: true, force: true });
  await mkdir(outputDir, { recursive: true });

  const values: Record<string, string> = { url: endpoint.url, model: endpoint.model, output_dir: outputDir };
  const fill = (text: string): string =>
    text.replace(/\{(url|model|output_dir)\}/g, (_, name: string) => values[name]!);
  const declared = Object.entries(spec.env).map(([name, value]) => [
    name,
    typeof value === 'string' ? fill(value) : value,
  ]);
  // The host's own OpenAI key is never what this engine wants.
  const env = hostEnvironment({
    OPENAI_API_KEY: endpoint.apiKey ?? 'none',
    ...Object.fromEntries(declared),
  } as EvaluationSpec['env']);
  const isSecret = (name: string): boolean =>
    holdsSecret(name, env[name]) || typeof spec.env[name] === 'object';

  const read = lineReader(spec.score);
  let printed: number | undefined;
  let lastLine = '';
  const program = site.spawn({
    argv: spec.command.map(fill),
    env,
    cwd: spec.cwd,
    gpus: [],
    logPath: join(site.folder, `evaluation-${spec.name}.log`),
    redact: Object.entries(env).flatMap(([name, value = '']) =>
      isSecret(name) && value.length > 4 ? value : [],
    ),
    onLine(line) {
      printed = read(line) ?? printed;
      hooks.onLine((lastLine = line.trim() || lastLine));
    },
  });
  const timeout = AbortSignal.timeout(spec.timeout * 1000);
  const over = AbortSignal.any([hooks.signal, timeout]);
  if (over.aborted) await program.stop();
  over.addEventListener('abort', () => void program.stop());
  const { code, spawnError } = await program.exited;
  await program.stop();

  hooks.signal.throwIfAborted();
  if (spawnError) fail(`could not start: ${spawnError}`);
  if (code !== 0)
    fail(timeout.aborted ? `took over ${spec.timeout} s` : `exited with code ${code}: ${lastLine}`);
  const written = 'key' in spec.score ? await scoreInFiles(outputDir, spec.score.key) : undefined;
  return written ?? printed ?? fail(`gave no score for ${JSON.stringify(spec.score)}`);
}

function lineReader(score: EvaluationSpec['score']): (line: string) => number | undefined {
  if ('key' in score) return (line) => scoreAtKey(parsed(line), score.key);
  const pattern = new RegExp(score.pattern);
  return (line) => scoreInLine(line, pattern);
}

async function scoreInFiles(folder: string, key: string): Promise<number | undefined> {
  const names = (await readdir(folder, { recursive: true })).filter((name) => name.endsWith('.json'));
  // Tools put the time in their files' names, so the last is the newest.
  for (const name of names.sort().reverse()) {
    const path = join(folder, name);
    const facts = await stat(path);
    if (!facts.isFile() || facts.size > MAX_RESULT_BYTES) continue;
    const score = scoreAtKey(parsed(await readFile(path, 'utf8')), key);
    if (score !== undefined) return score;
  }
  return undefined;
}

/** Python writes NaN and Infinity, which JSON lacks. */
function parsed(text: string): unknown {
  return jsonOrUndefined(text.replace(/(?<=[:,[]\s?)-?(NaN|Infinity)(?=\s*[,\]}])/g, 'null'));
}
