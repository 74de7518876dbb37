import type { Args, FlagValue } from '../spec/schema.js';
import type { EngineAdapter } from './adapter.js';
import { asBoolean, asSize, wordOf } from './flags.js';
import { secretFlagVariable } from './secrets.js';

/** Values that ask the engine to choose. */
const OPEN = ['auto', '-1'];

/** The flags that an engine reports with another value than it was given. One that it does not report is not judged. */
export function alteredFlags(
  adapter: EngineAdapter,
  given: Args,
  reported: Args,
): { flag: string; asked: FlagValue; effective: FlagValue }[] {
  return Object.entries(given).flatMap(([flag, asked]) => {
    const effective = Object.hasOwn(reported, flag) ? reported[flag] : undefined;
    if (effective === undefined || secretFlagVariable(adapter, flag) || !differs(asked, effective)) return [];
    return [{ flag, asked, effective }];
  });
}

/** Lists, maps and values with units come back in a shape of the engine's own, so they are not compared. */
function differs(asked: FlagValue, effective: FlagValue): boolean {
  if (typeof asked === 'object' || OPEN.includes(wordOf(asked))) return false;
  if (effective === null) return asked !== false && asked !== 0;
  if (typeof asked === 'boolean') return asBoolean(effective) === !asked;
  const [wanted, got] = [asSize(asked), asSize(effective)];
  if (typeof wanted === 'number') return typeof got === 'number' && wanted !== 0 && wanted !== got;
  return (
    typeof got === 'string' && /^[\w-]+$/.test(got) && got.toLowerCase() !== wordOf(wanted).toLowerCase()
  );
}
