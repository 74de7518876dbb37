import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import { adapterOwning } from '../engines/index.js';
import { InputError, RedlineError } from '../support/errors.js';
import { authorization, connectionFault, readBody, transportFor } from './http.js';

/** An OpenAI-style endpoint, and what its requests must carry. */
export interface Target {
  /** What comes before `/v1/completions`. */
  url: string;
  model: string;
  apiKey: string | null;
  keepAlive: boolean;
  vocabSize: number | null;
  /** Request fields that only this server needs. Others may refuse fields that they do not know. */
  extraFields?: Record<string, unknown>;
}

const MODELS_TIMEOUT_MS = 10_000;
const MAX_MODELS_CHARACTERS = 4_000_000;

const modelList = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      owned_by: z.string().nullish(),
      /** Set for an adapter on another model. */
      parent: z.string().nullish(),
      meta: z.object({ n_vocab: z.number().int().positive().nullish() }).nullish(),
    }),
  ),
});
type ServedModel = z.output<typeof modelList>['data'][number];

/** Completes what is known of an endpoint from its `/v1/models`, if it has one. */
export async function discoverTarget(url: string, known: Omit<Target, 'url'>): Promise<Target> {
  const base = baseUrl(url);
  const fault = await connectionFault(base);
  if (fault !== null) {
    throw new RedlineError(
      `Cannot reach ${base} (${fault}).`,
      'Check the URL, and that the engine is running.',
    );
  }
  const served = chooseModel(await listModels(base, known.apiKey), known.model);
  const engine = adapterOwning(served?.owned_by ?? '');
  return {
    ...known,
    url: base,
    model: served?.id ?? known.model,
    vocabSize: served?.meta?.n_vocab ?? known.vocabSize,
    ...(engine && { keepAlive: engine.keepAlive, extraFields: engine.requestFields }),
  };
}

/** People give the server's root, the API's root or the endpoint itself. */
function baseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new InputError([
      { message: 'the URL must start with http:// or https://, as in http://localhost:8000' },
    ]);
  }
  if (url.username || url.password || url.search) {
    throw new InputError([{ message: 'the URL must hold neither credentials nor a query' }]);
  }
  return url.origin + url.pathname.replace(/(\/v1(\/chat)?(\/completions)?)?\/*$/, '');
}

async function listModels(base: string, apiKey: string | null): Promise<ServedModel[]> {
  try {
    const options = {
      agent: false,
      headers: authorization(apiKey),
      signal: AbortSignal.timeout(MODELS_TIMEOUT_MS),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      transportFor(base).request(`${base}/v1/models`, options, resolve).on('error', reject).end();
    });
    return modelList.parse(JSON.parse(await readBody(response, MAX_MODELS_CHARACTERS))).data;
  } catch {
    // The list is optional. Whatever else is wrong, the first completion will name.
    return [];
  }
}

/** Among several models, none is guessed: the request then carries the given name, for the server to judge. */
function chooseModel(models: ServedModel[], name: string): ServedModel | undefined {
  const bases = models.filter((model) => !model.parent);
  return models.find((model) => model.id === name) ?? (bases.length === 1 ? bases[0] : undefined);
}
