import { adapterFor } from '../engines/index.js';
import type { FlagValue } from '../spec/schema.js';
import { isMap } from '../support/plain-data.js';
import type { Entry } from './deployment.js';
import { canonicalFlags } from './flags.js';
import type { Launch } from './launch.js';
import type { ShellCommand } from './shell/script.js';
import { CannotPatch } from './text/text.js';
import { parseYaml } from './yaml/parse.js';

// An exported command writes the options that its engine takes only from a file: `printf %s JSON > FILE`.

export function writtenText({ words, output }: ShellCommand): string | undefined {
  const [program, format, text, more] = words.map(({ value }) => value);
  return output !== undefined && program === 'printf' && format === '%s' && more === undefined
    ? text
    : undefined;
}

/** The launch with the options of the file that it names, if one of the commands writes that file. */
export function withWrittenOptions(launch: Launch, commands: ShellCommand[]): Launch {
  const adapter = adapterFor(launch.engine);
  const named = launch.args.entries.findLast(({ name }) => name === adapter.fileFlag);
  const writer = named && commands.findLast(({ output }) => output === named.value);
  const text = writer && writtenText(writer);
  const options = text ? parseYaml(text, writer.output!)[0]?.data : undefined;
  if (!named || !isMap(options)) return launch;
  const refuse = (): never => {
    throw new CannotPatch('the script writes it to a file of options; export the command anew');
  };
  const entries = Object.entries(options)
    .flatMap(([key, value]) => canonicalFlags(adapter, key, value as FlagValue))
    .map(([name, value]): Entry => ({ name, value, offset: named.offset, replace: refuse, remove: refuse }));
  return {
    ...launch,
    args: {
      ...launch.args,
      entries: [...entries, ...launch.args.entries.filter((entry) => entry !== named)],
    },
  };
}
