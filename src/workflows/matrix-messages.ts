import { defineQuery, defineUpdate } from '@temporalio/workflow';
import type { MatrixKind } from '../matrix/matrix.js';
import type { MatrixResult } from '../matrix/result.js';
import type { Spec } from '../spec/schema.js';

/** The optional second argument of the `compare` and `sweep` workflows. */
export interface MatrixOptions {
  /** Measure everything, also what an earlier run under this name has. */
  fresh?: boolean;
  /** Set by continue-as-new. */
  continued?: boolean;
}

export interface MatrixProgress {
  kind: MatrixKind;
  /** Null until every row is resolved. */
  result: MatrixResult | null;
  waiting_for: string | null;
}

export const matrixStatusQuery = defineQuery<MatrixProgress>('status');
/** The workflow's input, and a spec for each config that it would launch. */
export const inputQuery = defineQuery<{ input: unknown; specs: Spec[] }>('input');
export const cancelTrialUpdate = defineUpdate<string, [{ trial?: number } | undefined]>('cancelTrial');
