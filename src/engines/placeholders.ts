import type { Args, Env } from '../spec/schema.js';
import type { LaunchContext } from './adapter.js';
import { urlsOf } from './routers.js';

/** What `{name}` stands for in one process's command, flags, variables and counter files. */
export type Placeholders = Record<string, string>;

/** `port` is null where it is not chosen yet, and `{port}` then stays as it is. */
export function placeholdersOf(context: LaunchContext, replica: number): Placeholders {
  return {
    port: String(context.port ?? '{port}'),
    model: context.model,
    role: context.role,
    replica: String(replica),
    trial_dir: context.folder,
    server_urls: urlsOf(context, 'server').join(','),
    prefill_urls: urlsOf(context, 'prefill').join(','),
    decode_urls: urlsOf(context, 'decode').join(','),
  };
}

/** Other braces, such as JSON's and a shell's `${port}`, are left alone. */
export function filled(text: string, values: Placeholders): string {
  return text.replace(/(?<!\$)\{(\w+)\}/g, (whole, name: string) =>
    Object.hasOwn(values, name) ? values[name]! : whole,
  );
}

/** A word that is just `{decode_urls...}` becomes one word for each URL. */
export function filledWords(words: string[], values: Placeholders): string[] {
  return words.flatMap((word) => {
    const list = values[/^\{(\w+_urls)\.\.\.\}$/.exec(word)?.[1] ?? ''];
    return list === undefined ? filled(word, values) : list.split(',').filter(Boolean);
  });
}

/** Fills every text among the values, at any depth. */
export function filledValues<T extends Args | Env>(settings: T, values: Placeholders): T {
  const fill = (_: string, value: unknown): unknown =>
    typeof value === 'string' ? filled(value, values) : value;
  return JSON.parse(JSON.stringify(settings), fill) as T;
}
