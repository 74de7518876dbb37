import { counted, figure, plain, table } from '../../report/text.js';
import { passRateText } from '../../report/trial-text.js';
import type { Percentiles, ProbePlan } from '../../study/probe.js';
import type { ProbeResult } from './endpoint.js';

export function renderProbeResult(result: ProbeResult): string {
  const { verdict, reason, requests, passed, missed, estimated, errors } = result;
  const load = `${figure(result.request_rate)} req/s, ${loadText(result)}`;
  const lines = [
    ...searchLines(result),
    `${verdict} at ${load}${result.simulated ? ' (simulated)' : ''}${reason ? `: ${reason}` : ''}`,
    `${counted(requests, 'request')}: ${passed} passed, ${missed} missed`,
    `pass rate ${passRateText(result.pass_rate, result.pass_rate_interval)}`,
    '',
    ...table([
      ['ms', 'p50', 'p95', 'p99'],
      latencyRow('TTFT', result.ttft_ms),
      latencyRow('TPOT', result.tpot_ms),
      ...(result.e2e_ms ? [latencyRow('end to end', result.e2e_ms)] : []),
      ...(result.stall_ms ? [latencyRow('longest stall', result.stall_ms)] : []),
      latencyRow('send lag', result.send_lag_ms),
    ]),
    ...(result.deferred
      ? [`Not counted: ${counted(result.deferred, 'later turn')} that fell past the end.`]
      : []),
    ...errors.map(({ message, count }) => `${counted(count, 'error')}: ${message}`),
    ...(estimated > 0
      ? [`The lengths of ${estimated} replies are estimates: the server sent no usage.`]
      : []),
  ];
  return lines.map(plain).join('\n');
}

export function loadText({ sampling_u, concurrency }: ProbePlan): string {
  return concurrency === undefined ? `sampling_u ${figure(sampling_u)}` : `concurrency ${concurrency}`;
}

function searchLines({ search, verdict, simulated }: ProbeResult): string[] {
  if (!search) return [];
  const { score, gpus, probes } = search;
  const effort = `after ${counted(probes.length, 'probe')}`;
  if (!score) return [`${verdict === 'void' ? 'The search broke off' : 'No load passed'} ${effort}.`, ''];
  return [
    `Highest passing load${simulated ? ' (simulated)' : ''}, ${effort}: ${figure(score.request_rate)} req/s, ` +
      `or ${figure(score.request_rate_per_gpu)} req/s/GPU on the spec's ${counted(gpus, 'GPU')}.`,
    ...(score.at_least ? ['No higher load failed, so the engine may carry more.'] : []),
    ...(score.rough ? [`That is rough: it rests on ${counted(score.requests, 'request')}.`] : []),
    '',
  ];
}

function latencyRow(name: string, values: Percentiles | null): string[] {
  return [name, ...(values ? [values.p50, values.p95, values.p99].map(figure) : ['-', '-', '-'])];
}
