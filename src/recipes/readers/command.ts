import type { Deployment, Grant } from '../deployment.js';
import { isContainerRun, scriptLaunches, type Launch } from '../launch.js';
import { fileText, Unreadable, type Text } from '../text/text.js';
import { deploymentOf, deploymentsOf, type Service } from './services.js';

/** What word processors and web pages put in place of a shell's own characters. */
const TYPOGRAPHY = /(?<=\s)[\u2010-\u2015\u2212]+(?=[a-z])|(?<=[\s=])[\u2018\u201c]/;

const QUOTES_AND_COMMENTS = /\\.|'[^']*'|"(?:[^"\\]|\\[^])*"|(?<!\S)#.*/g;

/** A launch command as it is pasted, or a shell script that holds one or more. */
export function readCommand(source: string): Deployment[] {
  const text = asForShell(source);
  const launches = scriptLaunches(text, new Map());
  if (launches.length === 0) return [];
  refuseDamage(text, launches);
  const services = launches.map((launch, index): Service => ({
    name: launches.length > 1 ? `command-${index + 1}` : 'command',
    launch,
    replicas: 1,
    grant: containerGpus(launch),
    notCarried: wrappers(launch),
  }));
  const deployments = deploymentsOf(services);
  // A script that starts one model several times starts replicas.
  const isOne = deployments.every(
    ({ engine, model }) => engine === deployments[0]!.engine && model === deployments[0]!.model,
  );
  const command = ownProgram(launches[0]!);
  return isOne ? [{ ...deploymentOf(services), name: 'command', command }] : deployments;
}

/** Blanks what pasting adds, keeping every offset: prompts, fences, carriage returns, spaces after a backslash. */
function asForShell(source: string): Text {
  const blank = (found: string): string => ' '.repeat(found.length);
  const cleaned = source
    .replace(/^\ufeff|\u00a0(?=[-\s\\])|(?<=\s)\u00a0/g, ' ')
    .replace(/^[ \t]*(```\w*|([\w.-]+@[\w.-]+:\S*[$#]|\$)(?= )|>(?= +-))/gm, blank)
    .replace(/\r\n/g, ' \n')
    .replace(/\r/g, '\n')
    .replace(/(?<!\\)\\([ \t]+)\n/g, (_, spaces: string) => `${spaces}\\\n`);
  // What stands in single quotes is data, whatever it looks like.
  const value = cleaned.replace(QUOTES_AND_COMMENTS, (found: string, at: number) =>
    found.startsWith("'") ? source.slice(at, at + found.length) : found,
  );
  return { ...fileText(source), value };
}

/** A shell would run these as something other than what was meant. */
function refuseDamage({ value }: Text, launches: Launch[]): void {
  const stranded = launches[0]!.others.find((program) => program.startsWith('-'));
  if (stranded) {
    const name = stranded.split('=')[0]!;
    throw new Unreadable(
      value.lastIndexOf(name),
      `${name} starts a command of its own; end the line before it with a backslash`,
    );
  }
  const unquoted = value.replace(QUOTES_AND_COMMENTS, (found) => ' '.repeat(found.length));
  const fancy = unquoted.search(TYPOGRAPHY);
  if (fancy >= 0)
    throw new Unreadable(fancy, `a typographic ${value[fancy]} stands where a plain dash or quote is needed`);
}

function containerGpus({ lead }: Launch): Grant | null {
  const at = lead.findIndex(({ value }) => /^--gpus(=|$)/.test(value));
  if (at < 0 || !isContainerRun(lead)) return null;
  const wanted =
    lead[at]!.value === '--gpus' ? (lead[at + 1]?.value ?? '') : lead[at]!.value.slice('--gpus='.length);
  const gpus = /^\d+$/.test(wanted)
    ? Number(wanted)
    : /device=([\w,-]+)/.exec(wanted)?.[1]!.split(',').length;
  return gpus === undefined ? null : { gpus, offset: lead[at]!.offset, key: '--gpus' };
}

function ownProgram({ lead, programAt }: Launch): string[] | undefined {
  const program = lead.slice(programAt).map(({ value }) => value);
  return /^[./]/.test(program[0] ?? '') && !isContainerRun(lead) ? program : undefined;
}

function wrappers({ lead, programAt }: Launch): string[] {
  if (isContainerRun(lead))
    return ['the container and its options: redline starts the engine that is installed on the host'];
  const first = programAt > 0 ? lead[0]!.value : 'env';
  return /^(env|exec|nohup)$|python[\d.]*$/.test(first)
    ? []
    : [`${first}, which wraps the engine; name it in engine.command`];
}
