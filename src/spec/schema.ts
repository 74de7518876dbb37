import { z } from 'zod';
import { engine, type args, type env, type flagValue } from './sections/engine.js';
import { llm } from './sections/llm.js';
import { count } from './sections/numbers.js';
import { quality } from './sections/quality.js';
import { search } from './sections/search.js';
import { load, slo, trace } from './sections/traffic.js';

export * from './sections/engine.js';
export * from './sections/search.js';
export * from './sections/traffic.js';

/** Study names become workflow ids and folder names. */
export const studyName = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.-]{0,99}$/,
    'use up to 100 letters, digits, ".", "_" and "-", starting with a letter or digit',
  );

export const specSchema = z.strictObject({
  name: studyName,
  model: z.strictObject({ id: z.string().min(1), config: z.string().min(1).optional() }),
  engine,
  hardware: z.strictObject({ gpus: count.optional(), gpu_kind: z.string().min(1).optional() }).prefault({}),
  trace,
  slo: slo.prefault({}),
  search: search.prefault({}),
  load: load.optional(),
  llm: llm.optional(),
  quality: quality.optional(),
  seed_from: z.string().min(1).optional(),
});

/** A spec with its defaults filled in and its durations in seconds. */
export type Spec = z.output<typeof specSchema>;
export type EngineKind = Spec['engine']['kind'];
export type TraceSpec = Spec['trace'];
export type RequestMode = TraceSpec['request_mode'];
export type Slo = Spec['slo'];
export type FlagValue = z.output<typeof flagValue>;
export type Args = z.output<typeof args>;
export type Env = z.output<typeof env>;
