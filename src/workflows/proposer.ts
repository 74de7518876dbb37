import type { Decision } from '../study/result.js';
import { nextTrialId } from '../study/state.js';
import type { TrafficSketch } from '../twin/sketch.js';
import { storedTrialFolder } from './names.js';
import { control, decide, onHost, rethrowIfCanceled, store } from './proxies.js';
import type { StudyRun } from './study-run.js';

const WAIT: Decision = { kind: 'wait' };

/** Asks the search for a study's next step. */
export class Proposer {
  private traffic: TrafficSketch[] | undefined;

  constructor(private readonly run: StudyRun) {}

  /** A second trial is proposed only for GPUs that would otherwise idle: waiting gives the search more to go on. */
  async next(): Promise<Decision> {
    const { trials, state } = this.run;
    if (trials.idle) return this.propose();
    const kind = state.study.hardware.gpu_kind;
    if (!trials.allLeased || !(await decide.hasRoom(kind, null))) return WAIT;
    const decision = await this.propose();
    return decision.kind === 'launch' && (await decide.hasRoom(kind, decision.plan)) ? decision : WAIT;
  }

  private async propose(): Promise<Decision> {
    this.traffic ??= await this.sketchTraffic();
    const traffic = this.traffic?.length ? this.traffic : undefined;
    const history = this.run.history();
    const decision = await control('propose the next config').propose({ ...history, traffic });
    const { llm, name } = history.study.spec;
    // When to stop, and what to confirm, stay with the built-in search.
    if (!llm || decision.kind !== 'launch' || decision.plan.purpose !== 'search') return decision;
    const { plan, transcript } = await control('ask the LLM').askLlm(llm, history, decision.plan);
    const path = `${storedTrialFolder(name, nextTrialId(history.trials))}/llm.json`;
    await store('save the prompt and the reply').writeChunk(path, transcript);
    return { kind: 'launch', plan };
  }

  /** With no host to ask, one proposal is made without the twin. */
  private async sketchTraffic(): Promise<TrafficSketch[] | undefined> {
    const { study } = this.run.state;
    const { spec, hardware } = study;
    if (spec.load) return [];
    const found = await control('choose a host').findHost({
      ...spec,
      hardware: { gpu_kind: hardware.gpu_kind },
    });
    if ('missing' in found) return undefined;
    return onHost(found.host, 'sketch the traffic for the twin')
      .sketchTraffic(study)
      .catch((error: unknown) => void rethrowIfCanceled(error));
  }
}
