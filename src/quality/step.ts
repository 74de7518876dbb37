import { propose } from '../search/propose.js';
import type { Decision } from '../study/result.js';
import type { History } from '../study/study.js';
import { gatedStep } from './gate.js';

/** Apart from the gate, whose answers are worked out in workflow code, which must not load the twin. */
export function nextStep(history: History): Decision {
  return gatedStep(history, propose);
}
