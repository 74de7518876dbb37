import type { Percentiles } from '../../study/probe.js';
import type { Trial } from '../../study/trial.js';
import { counted, figure, timeSpan } from '../text.js';
import { passRateText, trialDetails } from '../trial-text.js';
import { commandHtml, type Content, type Html, listHtml, markup, tableHtml } from './markup.js';

export interface TrialView {
  trial: Trial;
  outcome: string;
  label: string;
  command: string | undefined;
  findings: string[];
  plots: Content;
  workflowUrl: string | null;
}

/** A line that opens to all that is known of the trial. */
export function trialHtml({ trial, outcome, label, command, findings, plots, workflowUrl }: TrialView): Html {
  const { id, reason, diagnosis, disqualified, gpus, gpu_seconds } = trial;
  const details = trialDetails(trial);
  const part = (title: string, content: Content): Content => content && markup`<h3>${title}</h3>${content}`;
  const body = [
    part('Reason', markup`<p>${reason}</p>`),
    part('Cannot win', disqualified && markup`<p>${disqualified}</p>`),
    part(
      trial.failure ? 'Failure' : 'Origin',
      details.length > 0 && markup`<pre>${details.join('\n')}</pre>`,
    ),
    part('Command', command && commandHtml(command)),
    part(`Diagnosis: ${diagnosis?.bottleneck}`, diagnosis && (listHtml(diagnosis.evidence) || ' ')),
    part('As launched', listHtml(findings)),
    part('Probes', tableHtml(probeTable(trial))),
    markup`<p class="faint">${counted(gpus, 'GPU')}, ${timeSpan(gpu_seconds)} of GPU time. ${
      workflowUrl && markup`<a href="${workflowUrl}">Open in the Temporal UI</a>`
    }</p>`,
    plots,
  ];
  const summary = markup`<summary><b>Trial ${id}</b> <span>${outcome}</span> ${label}</summary>`;
  return markup`<details id="trial-${id}">${summary}<div>${body}</div></details>\n`;
}

function probeTable({ probes }: Trial): string[][] {
  const p95 = (latency: Percentiles | null): string => (latency ? `${figure(latency.p95)} ms` : '-');
  return [
    ['#', 'req/s', 'requests decided', 'pass rate', 'TTFT p95', 'TPOT p95', 'verdict'],
    ...probes.map((probe) => [
      String(probe.number),
      figure(probe.request_rate),
      figure(probe.passed + probe.missed),
      passRateText(probe.pass_rate, probe.pass_rate_interval),
      p95(probe.ttft_ms),
      p95(probe.tpot_ms),
      probe.reason ? `${probe.verdict}: ${probe.reason}` : probe.verdict,
    ]),
  ];
}
