import { UNCHECKED } from '../quality/gate.js';
import type { Winner } from '../recipes/export.js';
import { findStudy } from './observe.js';
import { Session } from './session.js';

export interface FoundWinner {
  winner: Winner | null;
  /** What a reader must know before deploying it, one line each. */
  label: string[];
  simulated: boolean;
}

/** A study's best config as it stands. */
export async function findWinner(name: string, store: string): Promise<FoundWinner> {
  const { result } = await Session.with(store, (session) => findStudy(session, name));
  if (!result?.best)
    return {
      winner: null,
      label: [`${name} has no winner; see \`redline status ${name}\`.`],
      simulated: false,
    };
  const { study, best, status, simulated, doubts } = result;
  const label = [
    `${status === 'completed' ? 'The winner' : `The best so far (${status})`} of the redline study ${name}: trial ${best.trial}.`,
    ...doubts.filter((doubt) => doubt === UNCHECKED),
    ...(simulated
      ? ['SIMULATED: this config was chosen on a simulated engine, and measured on no real GPU.']
      : []),
  ];
  const winner = {
    spec: study.spec,
    config: best.config,
    baseline: study.baseline,
    searched: Object.keys(study.space),
  };
  return { winner, label, simulated };
}
