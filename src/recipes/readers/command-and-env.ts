import type { Reader } from '../deployment.js';
import { containerLaunches, scriptLaunches } from '../launch.js';
import { listWords } from '../shell/words.js';
import { mapVariables, pairVariables } from '../tables/variables.js';
import { countAt, deploymentsOf, otherKeys } from './services.js';

/** A `command`, as a list of words or as a shell's line, beside an `env` list or map. */
export const commandAndEnv: Reader = {
  kind: 'command and env',
  accepts: (tree) => tree.get(['command']) !== undefined,
  read([tree]) {
    const env = Array.isArray(tree.get(['env'])) ? pairVariables(tree, ['env']) : mapVariables(tree, ['env']);
    const words = ['command', 'args'].flatMap((key) => listWords(tree, [key], (text) => text));
    const launches = Array.isArray(tree.get(['command']))
      ? containerLaunches(words, env, undefined)
      : scriptLaunches(
          tree.text(['command']),
          new Map(env.entries.map(({ name, value }) => [name, value as string])),
        );
    const notCarried = otherKeys(tree, [], ['command', 'args', 'env', 'replicas'], 'the keys');
    const replicas = countAt(tree, ['replicas']) ?? 1;
    return deploymentsOf(
      launches.map((launch) => ({ name: 'command', launch, env, replicas, grant: null, notCarried })),
    );
  },
};
