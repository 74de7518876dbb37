import { readFile, stat } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { modelShapeOf } from '../../spec/model-shape.js';
import type { Spec } from '../../spec/schema.js';
import type { Config } from '../../study/config.js';
import type { ModelShape } from '../../study/study.js';
import { InputError, messageOf } from '../../support/errors.js';
import { BUILT_IN_MODELS, builtInModel } from '../../twin/built-in-models.js';
import { findModel } from './model-files.js';

const MAX_CONFIG_BYTES = 16 * 2 ** 20;
const WITHOUT_SHAPE = "so layouts are not checked against the model's heads and experts; set model.config";

export interface ResolvedModel {
  shape: ModelShape | null;
  revision: string | null;
  notes: string[];
}

/** A model that is not found is no error: the engine may download it, or see it inside a container. */
export async function resolveModel(spec: Spec, baseline: Config): Promise<ResolvedModel> {
  const id = typeof baseline.args.model === 'string' ? baseline.args.model : spec.model.id;
  const notes: string[] = [];
  const files = await findModel(id, baseline.args, baseline.env).catch((error: unknown) => {
    notes.push(`The model's files cannot be read: ${messageOf(error)}.`);
    return null;
  });
  if (!files && isAbsolute(id) && notes.length === 0) notes.push(`The model ${id} is not on this host.`);
  const path = spec.model.config ?? (files?.folder ? join(files.folder, 'config.json') : null);
  const revision = files?.revision ?? null;
  const simulated = spec.engine.kind === 'sim' ? await simulatedShape(spec, baseline, path) : null;
  if (simulated) return { shape: simulated, revision, notes: [] };
  if (path === null) {
    // A GGUF file carries its own shape, and has no config.json to look for.
    if (!/gguf/i.test(id)) notes.push(`The model's config.json was not found, ${WITHOUT_SHAPE}.`);
    return { shape: null, revision, notes };
  }
  try {
    return { shape: await readShape(path), revision, notes };
  } catch (error) {
    const message = `${path}: ${messageOf(error)}`;
    if (spec.model.config) throw new InputError([{ key: 'model.config', message }]);
    return { shape: null, revision, notes: [...notes, `${message}, ${WITHOUT_SHAPE}.`] };
  }
}

/** The shape that the simulator serves where that is not the one at `path`. */
async function simulatedShape(spec: Spec, { args }: Config, path: string | null): Promise<ModelShape | null> {
  const [file, chosen] = [args['sim-model-config'], args['sim-model']];
  if (typeof file === 'string') return readShape(file).catch(() => null);
  if (spec.model.config || (path !== null && chosen == null)) return null;
  const name = BUILT_IN_MODELS.find((known) => known === (chosen ?? 'dense'));
  // It fits a built-in model's context to its memory.
  return name ? { ...builtInModel(name), max_context: null } : null;
}

async function readShape(path: string): Promise<ModelShape> {
  const status = await stat(path).catch(() => null);
  if (!status) throw new Error('no such file');
  if (!status.isFile() || status.size > MAX_CONFIG_BYTES) throw new Error("expected a model's config.json");
  const text = new TextDecoder().decode(await readFile(path));
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // JSON's own message would quote the file, whatever it is, into the study's history.
    throw new Error('not valid JSON');
  }
  const shape = modelShapeOf(json);
  if (!shape) throw new Error('it lacks num_hidden_layers, hidden_size, num_attention_heads or vocab_size');
  return shape;
}
