import { type AnyResult, isMatrixResult } from '../matrix/result.js';
import type { StudyResult } from '../study/result.js';
import { costSection, type Pricing } from './cost.js';
import { markdownOf, type Section } from './markdown.js';
import { matrixMarkdown } from './matrix.js';
import { studyAnswer, windowSection } from './study-sections.js';
import { plain } from './text.js';
import { configText, outcomeText, trialDetails } from './trial-text.js';

/** `report.md`. */
export function reportMarkdown(result: AnyResult, pricing: Pricing | null): string {
  const cost = pricing ? [costSection(result, pricing)] : [];
  if (isMatrixResult(result)) return [matrixMarkdown(result), ...cost.map(sectionMarkdown)].join('');
  const { word, lines, sections } = studyAnswer(result);
  const rest = [...cost, windowSection(result), trialsSection(result)];
  return [
    markdownOf(`${result.name}: ${word}`, lines, sections),
    result.best ? `\n## Launch\n\n${codeBlock(result.best.command)}\n` : '',
    ...rest.map(sectionMarkdown),
  ].join('');
}

function sectionMarkdown(section: Section): string {
  return markdownOf('', [], [section]).replace(/^#.*\n/, '');
}

/** Indented, as no text can close such a block. */
function codeBlock(text: string): string {
  return text
    .split('\n')
    .map((line) => `    ${plain(line)}`)
    .join('\n');
}

function trialsSection({ trials, study, simulated }: StudyResult): Section {
  return {
    title: 'Trials',
    table: [
      ['trial', 'GPUs', simulated ? 'result (simulated)' : 'result', 'config', 'reason', 'limited by'],
      ...trials.map((trial) => [
        ...[trial.id, trial.gpus].map(String),
        outcomeText(trial),
        configText(trial, study.baseline),
        trial.reason,
        trial.diagnosis?.bottleneck ?? '-',
      ]),
    ],
    lines: trials.flatMap((trial) => trialDetails(trial).map((line) => `Trial ${trial.id}: ${line}`)),
  };
}
