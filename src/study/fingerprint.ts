import type { Concept } from '../engines/adapter.js';
import { canonicalArgs, totalGpus } from '../engines/config.js';
import { adapterFor } from '../engines/index.js';
import { programsOf } from '../engines/roles.js';
import type { Args, Spec } from '../spec/schema.js';
import { canonicalJson } from '../support/plain-data.js';
import { lengthScales } from '../workload/settings.js';
import { rolesOf, type Config } from './config.js';
import type { Study } from './study.js';

/** Everything that can change a trial's result: the canonical text of each field, named like a spec key. */
export type Fingerprint = Record<string, string>;

type Fields = Record<string, unknown>;

export function fingerprintOf(study: Study, config: Config): Fingerprint {
  const { spec } = study;
  const gpus = totalGpus(spec.engine.kind, config, study);
  const fields: Fields = {
    'engine.kind': spec.engine.kind,
    'engine.command': spec.engine.command ?? adapterFor(spec.engine.kind).program,
    ...programsOf({ engine: spec.engine }),
    'engine.version': study.engine.version,
    'engine.revision': study.engine.revision,
    'engine.files': study.engine.files,
    ...configFields(study, config),
    'model.id': spec.model.id,
    'model.revision': study.model_revision,
    'model.config': study.model,
    'hardware.gpu_kind': study.hardware.gpu_kind,
    'hardware.gpus': gpus,
    'hardware.gpus_per_host': gpus > (study.hardware.host_gpus ?? Infinity) ? study.hardware.host_gpus : null,
    ...traceFields(study),
    ...loadFields(spec),
    ...under('slo', spec.slo),
  };
  return Object.fromEntries(
    Object.entries(fields)
      .filter(([, value]) => value !== null && value !== undefined)
      .map(([field, value]) => [field, typeof value === 'string' ? value : canonicalJson(value)]),
  );
}

/** The fields that differ or that only one side has, sorted. */
export function differingFields(a: Fingerprint, b: Fingerprint): string[] {
  return Object.keys({ ...a, ...b })
    .filter((field) => a[field] !== b[field])
    .sort();
}

function under(prefix: string, values: Fields): Fields {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [`${prefix}.${name}`, value]));
}

function configFields(study: Study, config: Config): Fields {
  const fields: Fields = {};
  for (const { name, replicas, args, env } of rolesOf(config)) {
    const prefix = name === 'server' ? 'engine' : `engine.roles.${name}`;
    Object.assign(fields, under(`${prefix}.args`, flagMeanings(study, args)), under(`${prefix}.env`, env));
    fields[`${prefix}.replicas`] = replicas;
  }
  return fields;
}

/** No build of an engine splits a model unasked. Other defaults vary by build, so stating one is a difference. */
const UNSPLIT: Partial<Record<Concept, number | boolean>> = {
  tensor_parallel: 1,
  data_parallel: 1,
  pipeline_parallel: 1,
  expert_parallel: false,
};

function flagMeanings({ spec }: Study, args: Args): Args {
  const meanings = canonicalArgs(spec.engine.kind, args);
  for (const [concept, flag] of Object.entries(adapterFor(spec.engine.kind).flags)) {
    if (meanings[flag] === UNSPLIT[concept as Concept]) delete meanings[flag];
  }
  return meanings;
}

/** Every key counts, also one added later, except where the trace lies and how its windows are spelled. */
function traceFields({ spec, trace }: Study): Fields {
  return under('trace', {
    ...spec.trace,
    path: null,
    windows: null,
    sha256: trace.sha256,
    window: trace.windows.map(({ start_s, duration_s }) => ({ start: start_s, duration: duration_s })),
    length_scale: lengthScales(spec.trace),
  });
}

function loadFields({ load, search }: Spec): Fields {
  const { seed, sampling_u, concurrency, max_probes } = search;
  return load
    ? { 'search.seed': seed, ...under('load', load) }
    : under('search', { seed, sampling_u, concurrency, max_probes });
}
