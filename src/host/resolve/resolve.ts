import { GPU_VARIABLE } from '../../engines/command.js';
import { baselineOf, canonicalSpace, totalGpus } from '../../engines/config.js';
import { adapterFor } from '../../engines/index.js';
import { defaultSpaceOf } from '../../engines/roles.js';
import type { Spec } from '../../spec/schema.js';
import { type Config, knobsOf, parseKnob, type Space } from '../../study/config.js';
import type { Hardware, Study } from '../../study/study.js';
import { InputError, type Problem } from '../../support/errors.js';
import { describeTrace } from '../../trace/describe.js';
import { engineBuild } from '../engine/build.js';
import { imageId } from '../engine/container.js';
import { flagFileProblems } from '../engine/flag-files.js';
import { launchFilesDigest } from './launch-files.js';
import { resolveModel } from './model.js';
import { contextNotes, uncoveredPrompts } from './traffic.js';

/**
 * Freezes all that a spec leaves open, as this host sees it. Throws an InputError with every problem.
 * A baseline that cannot start is not one: the search may cure it.
 */
export async function resolveStudy(spec: Spec, host: Hardware): Promise<Study> {
  const [study, { image }] = [await draftStudy(spec, host), spec.engine];
  // A pull can take longer than the trial, and would hold its GPUs all the while.
  if (image && (await imageId(image)) === null) {
    const message = `docker does not find it on this host; run: docker pull ${image}`;
    throw new InputError([{ key: 'engine.image', message }]);
  }
  const files = await launchFilesDigest(spec, study.baseline);
  return { ...study, engine: { ...(await engineBuild(spec)), files } };
}

/** `resolveStudy` without the engine's build, so that it runs no program that the spec names. */
export async function draftStudy(spec: Spec, host: Hardware): Promise<Study> {
  const baseline = baselineOf(spec);
  const needed = totalGpus(spec.engine.kind, baseline, { hardware: host, model: null, spec });
  const problems = [
    ...modeProblems(spec),
    ...gpuProblems(spec, needed),
    ...(await flagFileProblems(spec, baseline)),
  ];
  const gather = (error: unknown): null => {
    if (!(error instanceof InputError)) throw error;
    problems.push(...error.problems);
    return null;
  };
  const model = await resolveModel(spec, baseline).catch(gather);
  const described = await describeTrace(spec.trace).catch(gather);
  if (described)
    problems.push(...(await uncoveredPrompts(spec, [...described.windows, ...described.held_out])));
  if (!model || !described || problems.length > 0) throw new InputError(problems);

  const { sha256, format, windows, held_out } = described;
  const study: Study = {
    spec,
    baseline,
    space: {},
    hardware: {
      gpu_kind: host.gpu_kind,
      gpu_memory_mib: host.gpu_memory_mib,
      gpus: spec.hardware.gpus ?? Math.max(host.gpus, needed),
      ...(host.gpus < (spec.hardware.gpus ?? 0) && { host_gpus: host.gpus }),
    },
    engine: { version: null, revision: null },
    model: model.shape,
    model_revision: model.revision,
    trace: { sha256, format, windows, held_out },
    notes: [],
  };
  const notes = [
    ...described.notes,
    ...model.notes,
    ...variableNotes(baseline),
    ...(await contextNotes(study)),
  ];
  return { ...study, space: spaceOf(study), notes };
}

function spaceOf(study: Study): Space {
  const { engine, search, load } = study.spec;
  if (load) return {};
  if (search.space) return canonicalSpace(engine.kind, search.space);
  return defaultSpaceOf(engine.kind, study.baseline, study, study.trace.windows[0]!);
}

function modeProblems({ engine, trace }: Spec): Problem[] {
  const modes = adapterFor(engine.kind).requestModes;
  if (modes.includes(trace.request_mode)) return [];
  const message = `redline cannot run ${trace.request_mode} on ${engine.kind}; use ${modes.join(' or ')}`;
  return [{ key: 'trace.request_mode', message }];
}

function gpuProblems({ hardware }: Spec, needed: number): Problem[] {
  if (hardware.gpus === undefined || needed <= hardware.gpus) return [];
  return [
    { key: 'hardware.gpus', message: `allows ${hardware.gpus}, but the baseline needs ${needed} GPUs` },
  ];
}

function variableNotes(baseline: Config): string[] {
  return Object.entries(knobsOf(baseline)).flatMap(([knob, value]) => {
    const { role, section, name } = parseKnob(knob);
    const key = `engine.${role ? 'roles.' : ''}${knob}`;
    if (section !== 'env') return [];
    if (GPU_VARIABLE.test(name))
      return [`${key} is ignored: each process sees the GPUs that are leased for it.`];
    if (typeof value !== 'string' || !/\$\{?[A-Z_]/.test(value)) return [];
    return [`${key} is passed as written: no shell expands its "$". See from_env.`];
  });
}
