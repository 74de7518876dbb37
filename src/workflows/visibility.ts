import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { MatrixState } from '../matrix/state.js';
import { asText } from '../report/markdown.js';
import { outcomeText } from '../report/trial-text.js';
import type { StudyResult } from '../study/result.js';

export const SEARCH_ATTRIBUTES = {
  study: defineSearchAttributeKey('RedlineStudy', 'KEYWORD'),
  status: defineSearchAttributeKey('RedlineStatus', 'KEYWORD'),
  model: defineSearchAttributeKey('RedlineModel', 'KEYWORD'),
  engine: defineSearchAttributeKey('RedlineEngine', 'KEYWORD'),
  bestRate: defineSearchAttributeKey('RedlineBestRatePerGpu', 'DOUBLE'),
};

export function studyAttributes({ name, status, paused, study, best }: StudyResult): SearchAttributePair[] {
  return [
    { key: SEARCH_ATTRIBUTES.study, value: name },
    { key: SEARCH_ATTRIBUTES.status, value: paused && status === 'running' ? 'paused' : status },
    { key: SEARCH_ATTRIBUTES.model, value: study.spec.model.id.slice(-200) },
    { key: SEARCH_ATTRIBUTES.engine, value: study.spec.engine.kind },
    { key: SEARCH_ATTRIBUTES.bestRate, value: best?.request_rate_per_gpu ?? 0 },
  ];
}

export function matrixAttributes({ name, status, rows: [first] }: MatrixState): SearchAttributePair[] {
  return [
    { key: SEARCH_ATTRIBUTES.study, value: name },
    { key: SEARCH_ATTRIBUTES.status, value: status },
    { key: SEARCH_ATTRIBUTES.model, value: first!.model.slice(-200) },
    { key: SEARCH_ATTRIBUTES.engine, value: first!.engine.kind },
  ];
}

export function matrixDetails(state: MatrixState | null, waitingFor: string | null): string {
  if (!state) return waitingFor ? `**Waiting for** ${asText(waitingFor)}` : '';
  const done = state.cells.filter((cell) => cell.state !== 'pending').length;
  const running = state.trials.filter(({ outcome }) => outcome === null);
  const lines = running.map(({ id, row, phase }) => `- ${asText(`Trial ${id}, ${row}: ${phase}`)}`);
  return [`**Done:** ${done} of ${state.cells.length}`, lines.join('\n')].join('\n\n');
}

/** A study for the Temporal UI, as a Markdown list: its tables run together. */
export function studyDetails(result: StudyResult | null, waitingFor: string | null): string {
  const lines = waitingFor ? [`**Waiting for** ${asText(waitingFor)}`] : [];
  if (result) {
    const { best, stop_reason, paused, simulated, trials } = result;
    const soFar = best ? `trial ${best.trial}, ${best.request_rate_per_gpu} req/s/GPU` : 'none yet';
    lines.push(`**Best${simulated ? ' (simulated)' : ''}:** ${soFar}`);
    if (paused) lines.push('**Paused**');
    if (stop_reason) lines.push(`**Stopped:** ${asText(stop_reason)}`);
    lines.push(
      trials
        .map((trial) => `- ${asText(`Trial ${trial.id}: ${outcomeText(trial)}; ${trial.reason}`)}`)
        .join('\n'),
    );
  }
  return lines.join('\n\n');
}
