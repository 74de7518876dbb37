import { canonicalKnobs } from '../engines/config.js';
import { knobsOf, changesBetween, withKnobs, type Config } from '../study/config.js';
import type { History } from '../study/study.js';
import type { Trial, TrialPlan } from '../study/trial.js';
import { args } from '../spec/schema.js';
import { isMap, jsonOrUndefined } from '../support/plain-data.js';

const MAX_TRIALS_SHOWN = 40;
const MAX_MOVES_SHOWN = 30;
const MAX_REASON_CHARS = 200;

const INSTRUCTIONS = `You tune an LLM serving engine. The goal is the most requests per second per GPU within the SLO.
Each trial costs minutes of GPU time. From the trials so far, choose the one unmeasured config that is most likely to win.
Configs are written as changes to the baseline. Use only knobs and values from "space".
Answer with one JSON object and nothing else: {"changes": {"KNOB": VALUE}, "reason": "one sentence"}`;

export interface Message {
  role: 'system' | 'user';
  content: string;
}

/** What the model is told. It holds no command, path, log line, or flag outside the space. */
export function promptFor({ study, trials }: History, builtIn: TrialPlan, moves: Config[]): Message[] {
  const { spec, space, baseline, hardware, model, trace } = study;
  const changes = (config: Config): object =>
    Object.fromEntries(
      changesBetween(baseline, config).flatMap(({ knob, to }) => (knob in space ? [[knob, to]] : [])),
    );
  const shown = ({ id, config, gpus, outcome, score, below, diagnosis, failure }: Trial): object => ({
    id,
    changes: changes(config),
    gpus,
    outcome: outcome ?? 'running',
    request_rate_per_gpu: score?.request_rate_per_gpu,
    below: below ?? undefined,
    diagnosis: failure ? failure.kind : diagnosis,
  });
  const facts = {
    engine: spec.engine.kind,
    hardware,
    model,
    request_mode: spec.trace.request_mode,
    traffic: trace.windows,
    slo: spec.slo,
    baseline: Object.fromEntries(Object.entries(knobsOf(baseline)).filter(([knob]) => knob in space)),
    space,
    trials: trials.slice(-MAX_TRIALS_SHOWN).map(shown),
    legal_moves: moves.slice(0, MAX_MOVES_SHOWN).map(changes),
    built_in_choice: changes(builtIn.config),
  };
  return [
    { role: 'system', content: INSTRUCTIONS },
    { role: 'user', content: JSON.stringify(facts) },
  ];
}

/** The config in a reply, which can only set knobs of the space. Throws if there is none. */
export function readReply({ study }: History, reply: string): { config: Config; reason: string } {
  // Models think aloud and fence their JSON.
  const answer = reply.replace(/^.*<\/think>/s, '');
  const data = jsonOrUndefined(answer.slice(answer.indexOf('{'), answer.lastIndexOf('}') + 1));
  const { changes, reason } = isMap(data) ? data : {};
  const typed = args.safeParse(changes).data;
  if (!typed) throw new Error('its reply has no JSON map of "changes"');
  const knobs = canonicalKnobs(study.spec.engine.kind, typed);
  const foreign = Object.keys(knobs).find((knob) => !Object.hasOwn(study.space, knob));
  if (foreign !== undefined) throw new Error(`${foreign.slice(0, 60)} is not in the space`);
  const words =
    typeof reason === 'string' ? reason.replace(/\s+/g, ' ').slice(0, MAX_REASON_CHARS) : 'no reason given';
  return { config: withKnobs(study.baseline, knobs), reason: words };
}
