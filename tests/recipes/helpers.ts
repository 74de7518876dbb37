import { readFileSync } from 'node:fs';
import { imported } from '../../src/recipes/import.js';
import { patchRecipe } from '../../src/recipes/patch.js';
import { readRecipe } from '../../src/recipes/read.js';

export const example = (name) => readFileSync(`examples/recipes/${name}`, 'utf8');

export function variantsOf(source, options = {}) {
  const recipe = readRecipe(source, 'file', options);
  return recipe.deployments.map((deployment) => imported(recipe, deployment));
}

export const read = (source, options = {}) => variantsOf(source, options)[0];

export function patch(source, changes, index = 0) {
  const recipe = readRecipe(source, 'file');
  const { recipe: patched, advice } = patchRecipe(recipe, [recipe.deployments[index]], changes);
  return { text: patched.source, advice };
}

/** A pod whose one container has these lines. */
export const pod = (lines) =>
  `apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: engine\n${lines.replace(/^/gm, '    ')}\n`;

/** A Compose file whose one service has these lines. */
export const service = (lines) =>
  `services:\n  llm:\n    image: vllm/vllm-openai\n${lines.replace(/^/gm, '    ')}\n`;

export const LEADER_AND_WORKERS = `apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
spec:
  leaderWorkerTemplate:
    size: 2
    leaderTemplate:
      spec:
        containers:
          - command: [sh, -c, 'sglang serve --model-path m --tp 16 --nnodes 2 --node-rank 0']
            resources: { limits: { nvidia.com/gpu: 8 } }
    workerTemplate:
      spec:
        containers:
          - command: [sh, -c, 'sglang serve --model-path m --tp 16 --nnodes 2 --node-rank $(LWS_WORKER_INDEX)']
            resources: { limits: { nvidia.com/gpu: 8 } }
`;
