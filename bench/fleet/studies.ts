import type { StudyResult } from '../../src/study/result.js';
import { WORKFLOW_QUEUE } from '../../src/workflows/names.js';
import type { Testbed } from '../support/testbed.js';

/** Runs `count` simulated studies at once, each with a model of its own so that none reuses another's baseline. */
export async function runAtOnce(
  bed: Testbed,
  prefix: string,
  count: number,
  spec: object,
): Promise<{ seconds: number; results: StudyResult[] }> {
  const startMs = performance.now();
  const results = await Promise.all(
    Array.from({ length: count }, (_, index) => {
      const name = `${prefix}-${index + 1}`;
      const args = [{ ...spec, name, model: { id: name } }];
      return bed.client.workflow.execute('study', { workflowId: name, taskQueue: WORKFLOW_QUEUE, args });
    }),
  );
  return { seconds: (performance.now() - startMs) / 1000, results };
}

export function isMeasured({ status, best }: StudyResult): boolean {
  return status === 'completed' && best !== null;
}
