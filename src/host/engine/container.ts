import { spawn } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { dirname, isAbsolute } from 'node:path';
import type { ProcessPlan } from '../../engines/command.js';
import { bind, fromHost, HOST_NAMESPACES, variables, withLinkedFiles } from '../../engines/container.js';
import { wordOf } from '../../engines/flags.js';
import { CPU_GPU_KIND, SIM_GPU_KIND, type Study } from '../../study/study.js';
import { builtFile } from '../../system/paths.js';
import { newLaunchId } from '../process/launch.js';
import { recordLaunch } from '../process/ledger.js';
import { findModel } from '../resolve/model-files.js';
import type { Site, SpawnOptions } from '../site.js';
import type { Supervised } from '../supervisor.js';
import { containerLedger, docker, LABEL, removeContainers, sweepContainers } from './docker.js';
import { hostEnvironment } from './environment.js';
import { EngineFailure } from './failure.js';

/** The digest of an image on this host. Null if it is not here, or docker does not answer. */
export async function imageId(image: string): Promise<string | null> {
  return (await docker(['image', 'inspect', '--format', '{{.Id}}', image]))?.trim() || null;
}

/**
 * Runs a plan through `docker run`. The supervisor can end only docker's client, so the container is removed by its
 * label: by this worker when the client is gone, by a reaper if this worker dies, and else by the next worker.
 */
export async function spawnInContainer(
  site: Site,
  study: Study,
  plan: ProcessPlan,
  options: Omit<SpawnOptions, 'argv' | 'env'>,
): Promise<Supervised> {
  await Promise.all([demandSameImage(study), sweepContainers()]);
  const id = newLaunchId();
  const argv = await dockerRun(study, plan, { id, gpus: options.gpus, folder: site.folder });
  const strikeOut = recordLaunch(containerLedger(), id);
  const reaper = spawn(process.execPath, [builtFile('host/engine/reaper-main.js')], {
    detached: true,
    env: { ...process.env, NODE_OPTIONS: undefined },
    stdio: ['pipe', 'ignore', 'ignore'],
  }).on('error', () => {});
  const cleanUp = async (): Promise<void> => {
    if (await removeContainers(id)) strikeOut();
    reaper.kill();
  };
  try {
    const client = site.spawn({ ...options, argv, env: hostEnvironment(fromHost(plan.env)) });
    const removed = client.exited.then(cleanUp);
    return { exited: client.exited, stop: () => client.stop().then(() => removed) };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}

/** A tag can be moved while a study runs. */
async function demandSameImage({ spec, engine }: Study): Promise<void> {
  const { image, revision } = spec.engine;
  const now = revision === undefined ? await imageId(image!) : null;
  if (now === null || now === engine.revision) return;
  const message = `${image} is now ${now}, and the study began with ${engine.revision}`;
  throw new EngineFailure({ kind: 'command_not_found', message, log_lines: [] }, false);
}

async function dockerRun(
  study: Study,
  plan: ProcessPlan,
  { id, gpus, folder }: { id: string; gpus: number[]; folder: string },
): Promise<string[]> {
  const { image = '', docker_args: own = [] } = study.spec.engine;
  const [program = '', ...words] = plan.argv;
  const hasGpus = gpus.length > 0 && ![CPU_GPU_KIND, SIM_GPU_KIND].includes(study.hardware.gpu_kind);
  const model = await modelMount(study, plan);
  return [
    ...['docker', 'run', '--rm', '--init', '--pull', 'never', '--label', `${LABEL}=${id}`],
    ...HOST_NAMESPACES,
    // CUDA images ask for every GPU, and get them where NVIDIA's runtime is docker's default.
    ...(hasGpus ? ['--gpus', `"device=${gpus.join(',')}"`] : ['--env', 'NVIDIA_VISIBLE_DEVICES=void']),
    ...bind(folder, false),
    ...model.words,
    ...(await filesNamedBy(plan)).filter((file) => file !== model.path).flatMap((file) => bind(file, true)),
    ...variables(plan.env),
    ...own,
    ...['--entrypoint', program, image, ...words],
  ];
}

async function modelMount(
  { spec }: Study,
  { args, env }: ProcessPlan,
): Promise<{ path?: string; words: string[] }> {
  const id = wordOf(args.model ?? args['model-path'] ?? spec.model.id);
  const files = await findModel(id, args, env).catch(() => null);
  if (!files) return { words: [] };
  const path = withLinkedFiles(files.folder ?? dirname(id));
  const cache = isAbsolute(id) ? [] : ['--env', `HF_HUB_CACHE=${dirname(path)}`];
  return { path, words: [...bind(path, isAbsolute(id)), ...cache] };
}

/** Such as a chat template, a file of flags or a router's script. */
async function filesNamedBy({ argv, options }: ProcessPlan): Promise<string[]> {
  const paths = [...new Set(argv.slice(1))].filter((word) => isAbsolute(word) && word !== options?.path);
  const statuses = await Promise.all(paths.map((path) => stat(path).catch(() => null)));
  return paths.filter((_, at) => statuses[at]?.isFile());
}
