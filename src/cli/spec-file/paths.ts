import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { isSpelledRelative } from '../../spec/rules.js';
import { studyName } from '../../spec/schema.js';
import type { Problem } from '../../support/errors.js';
import { isMap, type Path } from '../../support/plain-data.js';
import { sectionOf } from './literals.js';

/** Makes every relative path absolute. `foldersFor` gives the folders that a key's path may start from. */
export function absolutePaths(
  data: unknown,
  foldersFor: (key: string) => [string, ...string[]],
): { data: unknown; problems: Problem[] } {
  const problems: Problem[] = [];
  const settle = (value: unknown, path: Path): unknown => {
    if (Array.isArray(value)) return value.map((item, at) => settle(item, [...path, String(at)]));
    if (isMap(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, child]) => [name, settle(child, [...path, name])]),
      );
    }
    if (typeof value !== 'string' || value === '' || isAbsolute(value) || value.startsWith('{trial_dir}'))
      return value;
    const key = path.join('.');
    const places = foldersFor(key).map((folder) => from(folder, value));
    const found = [...new Set(places.filter((place) => existsSync(place)))];
    if (!isPath(value, asShared(path), found[0])) return value;
    if (found.length > 1)
      problems.push({ key, message: `could be ${found.join(' or ')}; give an absolute path` });
    return found[0] ?? places[0];
  };
  return { data: settle(data, []), problems };
}

function from(folder: string, path: string): string {
  return /^~(\/|$)/.test(path) ? resolve(homedir(), `.${path.slice(1)}`) : resolve(folder, path);
}

/** The command, flags and variables of a role or an evaluation are read like the engine's. */
function asShared(path: Path): Path {
  if (path[0] === 'quality' && path[2] !== 'cwd') return ['engine', ...path.slice(2)];
  return path[0] === 'engine' && path[1] === 'roles' ? ['engine', ...path.slice(3)] : path;
}

/** `found` is what the text names on disk, if anything. */
function isPath(text: string, path: Path, found: string | undefined): boolean {
  const key = path.join('.');
  if (key === 'trace.path' || key === 'model.config' || /^engine\.counters\.\d+\.file$/.test(key))
    return true;
  if (/^quality\.\d+\.cwd$/.test(key)) return true;
  if (key === 'model.id') return isSpelledRelative(text) || found !== undefined || text.endsWith('.gguf');
  if (key === 'seed_from') return !studyName.safeParse(text).success || existsSync(`${found}/summary.json`);
  if (key === 'engine.command.0' && text.includes('/')) return true;
  const section = key.startsWith('engine.command.') ? 'command' : sectionOf(path);
  if (section === undefined) return false;
  // `serve.py` is a file if there is one, but the `serve` of `vllm serve` never is.
  const namesFile = found !== undefined && /[./]/.test(text) && statSync(found).isFile();
  const isSpelled = isSpelledRelative(text) && (section === 'command' || text.includes('/'));
  return isSpelled || (namesFile && section !== 'env' && !/name|alias/.test(key));
}
