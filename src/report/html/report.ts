import { shellCommand } from '../../engines/command.js';
import { type AnyResult, isMatrixResult, type MatrixResult } from '../../matrix/result.js';
import type { Slo } from '../../spec/schema.js';
import type { StudyResult } from '../../study/result.js';
import type { Trial } from '../../study/trial.js';
import { compareSections } from '../compare.js';
import { costSection } from '../cost.js';
import { findingLines } from '../findings.js';
import type { Section } from '../markdown.js';
import { setupSections } from '../matrix-setup.js';
import { renderMatrix } from '../matrix.js';
import { studyAnswer, windowSection } from '../study-sections.js';
import { sweepSections } from '../sweep.js';
import { configText, outcomeText } from '../trial-text.js';
import type { Evidence } from './evidence.js';
import { BLUE, type Figure, figuresHtml, GREY, legendOf, ORANGE } from './figure.js';
import { loadFigures } from './load-plots.js';
import { commandHtml, type Content, markup, sectionHtml, titled } from './markup.js';
import { frontierFigure, windowsFigure } from './matrix-plots.js';
import { type Page, pageHtml } from './page.js';
import { progressFigure, twinFigure } from './search-plots.js';
import { trialFigures } from './trial-plots.js';
import { trialHtml, type TrialView } from './trials.js';

type Parts = Pick<Page, 'status' | 'lead' | 'body'>;
type TrialWords = Pick<TrialView, 'outcome' | 'label' | 'command' | 'findings'>;

/** `report.html`. */
export function reportHtml(result: AnyResult, evidence: Evidence): string {
  const { name, simulated } = result;
  const parts = isMatrixResult(result) ? matrixParts(result, evidence) : studyParts(result, evidence);
  const { drawnAt } = evidence;
  return pageHtml({ ...parts, name, simulated, drawnAt, workflowUrl: workflowUrl(evidence, name) });
}

function studyParts(result: StudyResult, evidence: Evidence): Parts {
  const { best, baseline, study, trials } = result;
  const { word, lines, sections } = studyAnswer(result);
  const legend = new Map(Object.entries({ best: BLUE, baseline: ORANGE, others: GREY }));
  const nameOf = ({ id, confirms = id, purpose }: Trial): string => {
    if (confirms === baseline?.trial || purpose === 'baseline') return 'baseline';
    return confirms === best?.trial ? 'best' : 'others';
  };
  const leading =
    trials.find(({ id }) => id === best?.trial) ?? trials.find(({ probes }) => probes.length > 0);
  return {
    status: word,
    lead: lines,
    body: [
      best && titled('Launch', commandHtml(best.command)),
      sections.map(sectionHtml),
      costHtml(result, evidence),
      plotsHtml(result, [
        progressFigure(result),
        ...loadFigures(trials, study.spec.slo, legend, nameOf),
        twinFigure(result),
        ...(leading ? ownFigures(result, leading, evidence) : []),
      ]),
      sectionHtml(windowSection(result)),
      trialsHtml(result, evidence, (trial) => ({
        outcome: outcomeText(trial),
        label: configText(trial, study.baseline) + (trial.id === best?.trial ? ' (best)' : ''),
        command: shellCommand(study.spec, trial.config),
        findings: findingLines(study.spec, trial),
      })),
    ],
  };
}

function matrixParts(result: MatrixResult, evidence: Evidence): Parts {
  const [lead = [], ...paragraphs] = renderMatrix(result)
    .split('\n\n')
    .map((paragraph) => paragraph.split('\n').map((line) => line.trim()));
  const own = result.kind === 'compare' ? compareSections(result) : sweepSections(result);
  const remarks: Section[] = paragraphs
    .map(([title = '', ...lines]) => ({ title, lines }))
    .filter(({ title }) => !own.some((section) => section.title === title));
  const answers = result.kind === 'compare' ? own.length : 1;
  const legend = legendOf(result.rows.map(({ name }) => name));
  const rows = new Map(result.trials.map(({ id, row }) => [id, row]));
  const rowOf = ({ id }: Trial): string => rows.get(id) ?? '';
  // Trials of earlier runs may have measured another config under the same name.
  const current = evidence.trials.filter(({ id }) => result.cells.some(({ trial }) => trial === id));
  return {
    status: result.status,
    lead,
    body: [
      [...own.slice(0, answers), ...remarks].map(sectionHtml),
      costHtml(result, evidence),
      plotsHtml(result, [
        result.kind === 'compare' ? windowsFigure(result, legend) : frontierFigure(result, legend),
        ...loadFigures(current, result.slo, legend, rowOf),
      ]),
      [...own.slice(answers), ...setupSections(result)].map(sectionHtml),
      trialsHtml(result, evidence, (trial) => {
        const row = current.includes(trial)
          ? result.rows.find(({ name }) => name === rowOf(trial))
          : undefined;
        // Its own score is that of its first cell alone.
        const outcome = trial.failure ? outcomeText(trial) : (trial.outcome ?? 'running');
        return { outcome, label: rowOf(trial), command: row?.command, findings: [] };
      }),
    ],
  };
}

function costHtml(result: AnyResult, { pricing }: Evidence): Content {
  return pricing && sectionHtml(costSection(result, pricing));
}

function plotsHtml({ simulated }: AnyResult, figures: (Figure | null)[]): Content {
  const plots = figuresHtml(figures, simulated);
  return plots && titled('Plots', plots);
}

function ownFigures(result: AnyResult, trial: Trial, { samples }: Evidence): (Figure | null)[] {
  const own = samples.get(trial.id);
  return own ? trialFigures(trial, own, sloOf(result)) : [];
}

function sloOf(result: AnyResult): Slo {
  return isMatrixResult(result) ? result.slo : result.study.spec.slo;
}

function trialsHtml(result: AnyResult, evidence: Evidence, wordsOf: (trial: Trial) => TrialWords): Content {
  const { name, simulated } = result;
  const plotsOf = (trial: Trial): Content =>
    evidence.samples.has(trial.id)
      ? figuresHtml(ownFigures(result, trial, evidence), simulated)
      : trial.probes.length > 0 &&
        !trial.origin &&
        markup`<p class="faint">For its plots: <code>redline report ${name} --trial ${trial.id}</code></p>`;
  const trials = evidence.trials.map((trial) =>
    trialHtml({
      trial,
      ...wordsOf(trial),
      plots: plotsOf(trial),
      workflowUrl: trial.origin ? null : workflowUrl(evidence, `${name}/trial-${trial.id}`),
    }),
  );
  return trials.length > 0 && titled(simulated ? 'Trials (simulated)' : 'Trials', trials);
}

function workflowUrl({ workflowsUrl }: Evidence, id: string): string | null {
  return workflowsUrl && `${workflowsUrl}/${encodeURIComponent(id)}`;
}
