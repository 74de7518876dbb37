import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { modelShapeOf } from '../spec/model-shape.js';
import type { ModelShape } from '../study/study.js';
import { messageOf } from '../support/errors.js';
import { BUILT_IN_MODELS, builtInModel } from '../twin/built-in-models.js';
import type { Flags } from './flags.js';
import { launchFailure } from './log.js';

/** The model to simulate: a `config.json` if one is given or found, else a built-in shape. */
export function chooseModel(flags: Flags, name: string): { model: ModelShape; builtIn: boolean } {
  const builtIn = flags.choice('sim-model', BUILT_IN_MODELS);
  const inFolder = join(name, 'config.json');
  const file = flags.text('sim-model-config') ?? (!builtIn && existsSync(inFolder) ? inFolder : undefined);
  if (file === undefined) return { model: builtInModel(builtIn ?? 'dense'), builtIn: true };
  try {
    const model = modelShapeOf(JSON.parse(new TextDecoder().decode(readFileSync(file))));
    if (!model) throw new Error('it does not describe a transformer language model');
    return { model, builtIn: false };
  } catch (error) {
    throw launchFailure(
      `OSError: Can't load the configuration of '${name}' from ${file}: ${messageOf(error)}`,
    );
  }
}
