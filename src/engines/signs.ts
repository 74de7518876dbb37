import type { FailureSign } from './adapter.js';

/** In the words of Hugging Face's libraries, which the Python engines load models with. */
export const MODEL_NOT_FOUND: FailureSign = {
  kind: 'model_not_found',
  pattern:
    /Invalid repository ID or local directory|is not a local folder and is not a valid model|RepositoryNotFoundError|GatedRepoError|LocalEntryNotFoundError|Can't load the configuration of/,
};

/** In the words of Python's argparse. */
export const BAD_FLAG: FailureSign = {
  kind: 'bad_flag',
  pattern: /unrecognized arguments|invalid choice|ambiguous option|: error: argument /,
};

export const PORT_IN_USE: FailureSign = {
  kind: 'port_in_use',
  pattern: /address already in use(?!.*Retrying)/i,
};
