import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { EngineAdapter } from '../../engines/adapter.js';
import { adapterFor } from '../../engines/index.js';
import { SIM_PROGRAM } from '../../engines/sim.js';
import type { Spec } from '../../spec/schema.js';
import type { EngineBuild } from '../../study/study.js';
import { packageFile } from '../../system/paths.js';
import { supervise } from '../supervisor.js';
import { within } from '../within.js';
import { imageId } from './container.js';
import { findProgram, hostEnvironment } from './environment.js';

const VERSION_TIMEOUT_MS = 2000;
const MAX_VERSION_LINES = 200;
/** A wrapper that ignores the flag starts a server. It must not take a GPU meanwhile. */
const NO_GPUS = { CUDA_VISIBLE_DEVICES: '', HIP_VISIBLE_DEVICES: '', ROCR_VISIBLE_DEVICES: '' };

/** Which build of the engine this host would start. What cannot be told is null, never an error. */
export async function engineBuild({ engine }: Spec): Promise<EngineBuild> {
  const adapter = adapterFor(engine.kind);
  const command =
    (engine.roles?.decode ?? engine.roles?.server)?.command ?? engine.command ?? adapter.program;
  if (engine.image) return { version: null, revision: engine.revision ?? (await imageId(engine.image)) };
  if (command[0] === SIM_PROGRAM) {
    const { version } = JSON.parse(await text(createReadStream(packageFile('package.json')))) as {
      version: string;
    };
    return { version, revision: engine.revision ?? version };
  }
  const env: NodeJS.ProcessEnv = { ...hostEnvironment(engine.env), ...NO_GPUS };
  const file = await findProgram(command[0] ?? '', env);
  if (!file) return { version: null, revision: engine.revision ?? null };

  const head = await text(createReadStream(file, { end: 1023 })).catch(() => '');
  const build = adapter.version.read(await outputOf(versionCommand(adapter, command, head), env));
  // An interpreter or `docker` is a native program too, but says nothing of the engine that it runs.
  const isEngine = command.length === 1 || basename(file) === adapter.program[0];
  const hasDigest = isEngine && head.startsWith('\x7fELF');
  return {
    version: build?.version ?? null,
    revision: engine.revision ?? build?.commit ?? (hasDigest ? await digestOf(file) : null),
  };
}

function versionCommand(adapter: EngineAdapter, command: string[], fileHead: string): string[] {
  const { pythonPackage: name, program, version } = adapter;
  // A Python engine takes many seconds to import. Its entry point's own interpreter can read what is installed.
  const interpreter = name && pythonOf(name, command, fileHead);
  const installed = `(d.version for n in ("${name}", "${name}-cpu") for d in m.distributions(name=n))`;
  if (interpreter) return [interpreter, '-c', `import importlib.metadata as m; print(next${installed})`];
  // A subcommand such as `serve` does not know the flag.
  const endsInSubcommand = command.length > 1 && command.at(-1) === program[1];
  return [...(endsInSubcommand ? command.slice(0, -1) : command), ...version.argv];
}

function pythonOf(name: string, command: string[], fileHead: string): string | undefined {
  if (command[1] === '-m' && [name, 'dynamo'].includes(command[2]?.split('.')[0] ?? '')) return command[0];
  return fileHead.includes(`\nfrom ${name}.`) ? /^#!(\/\S*python[\d.]*)\n/.exec(fileHead)?.[1] : undefined;
}

/** What a command prints if it succeeds in time; else nothing. */
async function outputOf(argv: string[], env: NodeJS.ProcessEnv): Promise<string> {
  const lines: string[] = [];
  const program = supervise({
    argv,
    env,
    onLine: (line) => lines.length < MAX_VERSION_LINES && lines.push(line),
  });
  const inTime = await within(VERSION_TIMEOUT_MS, program.exited);
  await program.stop();
  return inTime && (await program.exited).code === 0 ? lines.join('\n') : '';
}

async function digestOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return `sha256:${hash.digest('hex').slice(0, 16)}`;
}
